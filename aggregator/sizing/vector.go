package sizing

import (
	"fmt"
	"math"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Vector has a number for each dimension: a load, a factor, or a size in cores,
// GiB of memory, GB of disk, devices and GiB over all devices.
type Vector [load.Dimensions]float64

var units = Vector{resource.Milli, 1 << 30, 1e9, resource.Milli, 1 << 30}

// SizeOf returns the size of some resources. What is unknown is 0.
func SizeOf(v resource.Vector) Vector {
	var size Vector
	for d := range load.Dimensions {
		size[d] = float64(v[d.Resource()]) / units[d]
	}
	return size
}

// Resources is the reverse of SizeOf.
func (v Vector) Resources() resource.Vector {
	resources := resource.Vector{}
	for d := range load.Dimensions {
		if v[d] > 0 {
			resources[d.Resource()] = int64(math.Round(v[d] * units[d]))
		}
	}
	return resources
}

// plus returns v with a multiple of other added.
func (v Vector) plus(times float64, other Vector) Vector {
	for d := range v {
		v[d] += times * other[d]
	}
	return v
}

func (v Vector) times(other Vector) Vector {
	for d := range v {
		v[d] *= other[d]
	}
	return v
}

// over divides v by other. Nothing over nothing is 0.
func (v Vector) over(other Vector) (Vector, error) {
	for d := range load.Dimensions {
		switch {
		case other[d] != 0:
			v[d] /= other[d]
		case v[d] != 0:
			return Vector{}, fmt.Errorf("%s: cannot divide %g by 0", d.Resource(), v[d])
		}
	}
	return v, nil
}

func (v Vector) perDevice() float64 {
	if v[load.GPU] == 0 {
		return v[load.GPUMemory]
	}
	return v[load.GPUMemory] / v[load.GPU]
}

// vectorOf has 0 where the load is unknown.
func vectorOf(l load.Load) (v Vector) {
	for d := range load.Dimensions {
		v[d], _ = l.Get(d)
	}
	return v
}

// gap is the difference between two amounts, relative to their mean.
func gap(a, b float64) float64 {
	if a == b {
		return 0
	}
	return math.Abs(a-b) / ((a + b) / 2)
}
