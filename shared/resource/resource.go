// Package resource is exact arithmetic on amounts of CPU, memory, disk and GPU.
package resource

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Name names a resource.
type Name string

// The resources that every node may have.
const (
	CPU       Name = "cpu"
	Memory    Name = "memory"
	Disk      Name = "disk"
	GPU       Name = "gpu"
	GPUMemory Name = "gpu_memory"
)

// Milli is the amount of one whole core or device.
const Milli = 1000

// InBytes reports whether the resource counts bytes. All others count thousandths.
func (n Name) InBytes() bool { return n == Memory || n == Disk || n == GPUMemory }

// Format writes an amount as an exact decimal in the base unit: bytes, cores or devices.
func (n Name) Format(amount int64) string {
	if n.InBytes() {
		return strconv.FormatInt(amount, 10)
	}
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(amount, Milli).FloatString(3), "0"), ".")
}

// Vector holds an amount for each resource that is known.
type Vector map[Name]int64

// Add adds other to v. Sums stop at the limits of int64 instead of wrapping.
func (v Vector) Add(other Vector) {
	for name, amount := range other {
		v[name] = Sum(v[name], amount)
	}
}

// Over returns a copy of v with a zero for each resource of capacity that it lacks.
func (v Vector) Over(capacity Vector) Vector {
	filled := make(Vector, len(capacity))
	for name := range capacity {
		filled[name] = 0
	}
	filled.Add(v)
	return filled
}

// Less returns what is left of each of v's resources once taken is removed.
// An overcommitted resource is negative.
func (v Vector) Less(taken Vector) Vector {
	left := make(Vector, len(v))
	for name, amount := range v {
		left[name] = Sum(amount, -taken[name])
	}
	return left
}

// Sum returns a + b, or the nearest int64 if that overflows.
func Sum(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}

// MarshalJSON writes plain numbers in base units.
func (v Vector) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	numbers := make(map[Name]json.Number, len(v))
	for name, amount := range v {
		numbers[name] = json.Number(name.Format(amount))
	}
	return json.Marshal(numbers)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Vector) UnmarshalJSON(data []byte) error {
	var numbers map[Name]json.Number
	if err := json.Unmarshal(data, &numbers); err != nil || numbers == nil {
		return err
	}
	*v = make(Vector, len(numbers))
	for name, number := range numbers {
		digits, fraction, _ := strings.Cut(string(number), ".")
		places := 3
		if name.InBytes() {
			places = 0
		}
		amount, err := strconv.ParseInt(digits+fraction+strings.Repeat("0", max(0, places-len(fraction))), 10, 64)
		if err != nil || len(fraction) > places {
			return fmt.Errorf("%s: %s is not a decimal with at most %d places", name, number, places)
		}
		(*v)[name] = amount
	}
	return nil
}
