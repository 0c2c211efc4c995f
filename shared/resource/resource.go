// Package resource is exact arithmetic on amounts of CPU, memory, disk and GPU.
package resource

import (
	"maps"
	"math"
	"slices"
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

// Unit returns the amount of one base unit: a byte, a core or a device.
func (n Name) Unit() int64 {
	if n.InBytes() {
		return 1
	}
	return Milli
}

// Vector holds an amount for each resource that is known.
type Vector map[Name]int64

// Names returns the vector's resources, sorted.
func (v Vector) Names() []Name { return slices.Sorted(maps.Keys(v)) }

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
