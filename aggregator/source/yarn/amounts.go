package yarn

import (
	"cmp"
	"math"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// amounts are resources in the ledger's units, or those times seconds, which pass the range of an int64.
type amounts map[resource.Name]float64

var standardNames = map[string]resource.Name{"memory-mb": resource.Memory, "vcores": resource.CPU, "yarn.io/gpu": resource.GPU}

// scale returns YARN's unit in the ledger's. A custom resource is a plain count of
// whatever unit it was declared with, since most replies do not name that.
func scale(name resource.Name) float64 {
	if name == resource.Memory {
		return 1 << 20
	}
	return float64(name.Unit())
}

// set takes YARN's name and unit.
func (a amounts) set(yarnName string, amount float64) {
	if name, err := resource.ParseName(cmp.Or(string(standardNames[yarnName]), yarnName)); err == nil {
		a[name] = amount * scale(name)
	}
}

// add adds a multiple of other.
func (a amounts) add(other amounts, times float64) {
	for name, amount := range other {
		a[name] += amount * times
	}
}

// hold adds what is held for some seconds.
func (a amounts) hold(held resource.Vector, seconds float64) {
	for name, amount := range held {
		a[name] += float64(amount) * seconds
	}
}

// vector returns a multiple of the amounts, without those that round to nothing or less.
func (a amounts) vector(times float64) resource.Vector {
	v := make(resource.Vector, len(a))
	for name, amount := range a {
		if amount = math.Round(amount * times); amount > 0 {
			v[name] = int64(min(amount, record.MaxAmount))
		}
	}
	return v
}

// fieldAmounts reads memory and cores from two fields, and custom resources from a map if there is one.
func fieldAmounts(v value, memory, cores, custom string) amounts {
	a := amounts{}
	for _, entry := range v.get(custom).list("entry") {
		a.set(entry.text("key"), entry.count("value"))
	}
	if n, ok := v.number(memory); ok {
		a.set("memory-mb", n)
	}
	if n, ok := v.number(cores); ok {
		a.set("vcores", n)
	}
	return a
}

// objectAmounts reads one of YARN's resource objects.
func objectAmounts(v value) amounts {
	a := fieldAmounts(v, "memory", "vCores", "")
	for _, info := range v.get("resourceInformations").list("resourceInformation") {
		if n, ok := info.number("value"); ok {
			a.set(info.text("name"), n)
		}
	}
	return a
}

// limit is the amounts as a queue's limit, in which 0 counts. The largest Java int or long means none.
func (a amounts) limit() resource.Vector {
	v := resource.Vector{}
	for name, amount := range a {
		if amount >= 0 && amount <= record.MaxAmount && amount != math.MaxInt32*scale(name) {
			v[name] = int64(math.Round(amount))
		}
	}
	return v
}
