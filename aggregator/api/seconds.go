package api

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

// Seconds is time × amount for each resource: core-seconds, byte-seconds, GPU-seconds.
type Seconds map[resource.Name]Decimal

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return resource.JSONObject(s, func(_ resource.Name, text []byte, d Decimal) []byte { return append(text, cmp.Or(d, "null")...) }), nil
}

// Decimal is an exact JSON number, or null if it is empty. Byte-seconds do not fit a float.
type Decimal string

// MarshalJSON implements json.Marshaler.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(d, "null")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Decimal) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*json.Number)(d)) }

// Float returns the nearest float, or 0 for null.
func (d Decimal) Float() float64 {
	f, _ := strconv.ParseFloat(string(d), 64)
	return f
}

// decimalOf turns an amount × milliseconds, which is not negative, into seconds of the resource's base unit.
func decimalOf(name resource.Name, sum ledger.Wide) Decimal {
	digits, places := strconv.FormatUint(sum.Low, 10), 6
	if sum.High != 0 {
		digits = sum.Big().String()
	}
	if name.InBytes() {
		places = 3
	}
	digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
	whole, fraction := digits[:len(digits)-places], strings.TrimRight(digits[len(digits)-places:], "0")
	if fraction == "" {
		return Decimal(whole)
	}
	return Decimal(whole + "." + fraction)
}

// secondsOf returns the totals that are not zero, and a zero for each of the names that has none.
func secondsOf(t *ledger.Totals, names ...resource.Name) Seconds {
	out := make(Seconds, len(names))
	for _, name := range names {
		out[name] = "0"
	}
	for name, sum := range t.All {
		if sum != (ledger.Wide{}) {
			out[name] = decimalOf(name, sum)
		}
	}
	return out
}

// usual returns the resources that every total shows, even as zero.
func usual() resource.Vector {
	return resource.Vector{resource.CPU: 0, resource.Memory: 0, resource.GPU: 0}
}
