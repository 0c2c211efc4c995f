package ledger

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Amounts is a resource vector in the form that is quick to add up. None is negative.
type Amounts struct {
	Known    Dimensions
	Standard [load.Dimensions]int64
	Custom   []Amount // By name.
}

// Amount is how much there is of a custom resource.
type Amount struct {
	Name  resource.Name
	Value int64
}

// Dimensions is a set of the standard resources.
type Dimensions uint8

// Has reports whether a dimension is in the set.
func (s Dimensions) Has(d load.Dimension) bool { return s&(1<<d) != 0 }

// dimensionOf returns load.Dimensions for a custom resource.
func dimensionOf(name resource.Name) (d load.Dimension) {
	for d < load.Dimensions && d.Resource() != name {
		d++
	}
	return d
}

// AmountsOf converts a vector.
func AmountsOf(v resource.Vector) (a Amounts) {
	for name, amount := range v {
		if d := dimensionOf(name); d < load.Dimensions {
			a.Set(d, amount)
		} else {
			a.Custom = append(a.Custom, Amount{name, amount})
		}
	}
	slices.SortFunc(a.Custom, func(x, y Amount) int { return cmp.Compare(x.Name, y.Name) })
	return a
}

// Set makes an amount known.
func (a *Amounts) Set(d load.Dimension, amount int64) { a.Standard[d], a.Known = amount, a.Known|1<<d }

// Vector is the inverse of AmountsOf.
func (a Amounts) Vector() resource.Vector {
	var t Totals
	t.Add(&a, 1)
	return t.Vector()
}

func (a *Amounts) equal(other *Amounts) bool {
	return a.Standard == other.Standard && slices.Equal(a.Custom, other.Custom)
}

// Wide is a 128-bit integer. Byte-milliseconds pass 64 bits within a day on one large node.
type Wide struct {
	High int64
	Low  uint64
}

// AddProduct adds amount × times, for an amount that is not negative.
func (w *Wide) AddProduct(amount, times int64) {
	high, low := bits.Mul64(uint64(amount), uint64(times))
	w.Add(Wide{int64(high) - amount&(times>>63), low})
}

// Add adds other to w.
func (w *Wide) Add(other Wide) {
	low, carry := bits.Add64(w.Low, other.Low, 0)
	*w = Wide{w.High + other.High + int64(carry), low}
}

// Beyond returns how much w exceeds other by, or 0.
func (w Wide) Beyond(other Wide) Wide {
	low, borrow := bits.Sub64(w.Low, other.Low, 0)
	if high := w.High - other.High - int64(borrow); high >= 0 {
		return Wide{high, low}
	}
	return Wide{}
}

// Big returns w exactly.
func (w Wide) Big() *big.Int {
	n := big.NewInt(w.High)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(w.Low))
}

// Float returns the nearest float.
func (w Wide) Float() float64 { return float64(w.High)*0x1p64 + float64(w.Low) }

// clamp returns the nearest int64 to a sum that is not negative.
func (w Wide) clamp() int64 {
	if w.High != 0 || w.Low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(w.Low)
}

// Totals is a sum of amounts, each times a count or a number of milliseconds.
type Totals struct {
	Known    Dimensions
	Standard [load.Dimensions]Wide
	Custom   map[resource.Name]Wide // Without zeros.
}

// Add adds amounts × times.
func (t *Totals) Add(a *Amounts, times int64) {
	t.Known |= a.Known
	for known := uint8(a.Known); known != 0; known &= known - 1 {
		d := bits.TrailingZeros8(known)
		t.Standard[d].AddProduct(a.Standard[d], times)
	}
	for _, custom := range a.Custom {
		var product Wide
		product.AddProduct(custom.Value, times)
		t.addCustom(custom.Name, product)
	}
}

// AddOne adds amount × times of one resource.
func (t *Totals) AddOne(d load.Dimension, amount, times int64) {
	t.Known |= 1 << d
	t.Standard[d].AddProduct(amount, times)
}

// Merge adds other to t.
func (t *Totals) Merge(other *Totals) {
	t.Known |= other.Known
	for d := range load.Dimensions {
		t.Standard[d].Add(other.Standard[d])
	}
	for name, sum := range other.Custom {
		t.addCustom(name, sum)
	}
}

func (t *Totals) addCustom(name resource.Name, more Wide) {
	if more.Add(t.Custom[name]); more == (Wide{}) {
		delete(t.Custom, name)
	} else if t.Custom == nil {
		t.Custom = map[resource.Name]Wide{name: more}
	} else {
		t.Custom[name] = more
	}
}

// All yields each resource that has been added, with its total.
func (t *Totals) All(yield func(resource.Name, Wide) bool) {
	for d := range load.Dimensions {
		if t.Known.Has(d) && !yield(d.Resource(), t.Standard[d]) {
			return
		}
	}
	for name, sum := range t.Custom {
		if !yield(name, sum) {
			return
		}
	}
}

// Vector returns totals of amounts times counts.
func (t *Totals) Vector() resource.Vector {
	v := make(resource.Vector, load.Dimensions)
	for name, sum := range t.All {
		v[name] = sum.clamp()
	}
	return v
}

// Mean returns totals of amounts × milliseconds, as the mean amounts over a length of time. It leaves out zeros.
func (t *Totals) Mean(millis int64) resource.Vector {
	v := resource.Vector{}
	for name, sum := range t.All {
		if sum != (Wide{}) {
			v[name] = int64(min(math.Round(sum.Float()/float64(millis)), 0x1p62))
		}
	}
	return v
}

// NonZero is Vector without zeros, which may be all that is left of what was added and taken away. With nothing else it is nil.
func (t *Totals) NonZero() resource.Vector {
	if t.Standard == [load.Dimensions]Wide{} && len(t.Custom) == 0 {
		return nil
	}
	v := resource.Vector{}
	t.AddTo(v)
	return v
}

// AddTo adds totals of amounts times counts to a vector, leaving out zeros.
func (t *Totals) AddTo(v resource.Vector) {
	for name, sum := range t.All {
		if sum != (Wide{}) {
			v[name] = resource.Sum(v[name], sum.clamp())
		}
	}
}

// Of returns one total of amounts times counts.
func (t *Totals) Of(name resource.Name) int64 {
	if d := dimensionOf(name); d < load.Dimensions {
		return t.Standard[d].clamp()
	}
	return t.Custom[name].clamp()
}
