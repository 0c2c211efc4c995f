// Package load is the five-dimension load of a node, after Vespa's, and how it
// follows from snapshots. The dimensions are never folded into one another, and
// one that was not measured is unknown, not zero.
package load

import (
	"encoding/json"
	"strconv"

	"github.com/fleetload/fleetload/shared/resource"
)

// Dimension is one of the five ways in which a node can be full.
type Dimension uint8

// The dimensions.
const (
	CPU Dimension = iota
	Memory
	Disk
	GPU
	GPUMemory
	Dimensions // How many there are.
)

var resources = [Dimensions]resource.Name{resource.CPU, resource.Memory, resource.Disk, resource.GPU, resource.GPUMemory}

// Resource returns the resource that the dimension measures.
func (d Dimension) Resource() resource.Name { return resources[d] }

// Load holds a ratio for each known dimension, where 1 is full.
type Load struct {
	ratios [Dimensions]float64
	known  [Dimensions]bool
}

// Get returns a dimension's ratio and whether it is known.
func (l Load) Get(d Dimension) (float64, bool) { return l.ratios[d], l.known[d] }

// Set makes a dimension known.
func (l *Load) Set(d Dimension, ratio float64) { l.ratios[d], l.known[d] = ratio, true }

// Or returns l with its unknown dimensions taken from other.
func (l Load) Or(other Load) Load {
	for d := range Dimensions {
		if !l.known[d] {
			l.ratios[d], l.known[d] = other.ratios[d], other.known[d]
		}
	}
	return l
}

// MarshalJSON writes every dimension, with null for the unknown.
func (l Load) MarshalJSON() ([]byte, error) {
	data := make([]byte, 0, 96)
	for d := range Dimensions {
		data = append(append(append(data, `,"`...), d.Resource()...), `":`...)
		if l.known[d] {
			data = strconv.AppendFloat(data, l.ratios[d], 'f', -1, 64)
		} else {
			data = append(data, "null"...)
		}
	}
	data[0] = '{'
	return append(data, '}'), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (l *Load) UnmarshalJSON(data []byte) error {
	var ratios map[resource.Name]*float64
	if err := json.Unmarshal(data, &ratios); err != nil {
		return err
	}
	*l = Load{}
	for d := range Dimensions {
		if ratio := ratios[d.Resource()]; ratio != nil {
			l.Set(d, *ratio)
		}
	}
	return nil
}

// Mean averages each dimension over whatever reported it. The mean of the
// nodes' own peaks is the peak load of a pool.
type Mean struct{ sums, weights [Dimensions]float64 }

// Add counts one load.
func (m *Mean) Add(l Load) {
	for d := range Dimensions {
		if l.known[d] {
			m.sums[d] += l.ratios[d]
			m.weights[d]++
		}
	}
}

// AddSample counts a node towards the load of a fleet: once for CPU, memory and
// disk, and once for each device in the GPU dimensions.
func (m *Mean) AddSample(s Sample) {
	for d := range Dimensions {
		m.sums[d] += Ratio(s[d].Sum)
		m.weights[d] += float64(s[d].Count)
	}
}

// Load returns the mean so far.
func (m *Mean) Load() Load {
	var l Load
	for d := range Dimensions {
		if m.weights[d] > 0 {
			l.Set(d, m.sums[d]/m.weights[d])
		}
	}
	return l
}
