package sizing

import (
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Flavor is a type of node.
type Flavor struct {
	Name     string
	Size     Vector
	Overhead Vector // The part of its size that work cannot use.
	GPUModel string
	Price    float64 // Per hour. If 0, a notional one follows from its size.

	Shared     bool // Nodes are cut to measure from hosts, and Size is the largest.
	RemoteDisk bool // The disk alone is cut to measure.
}

// notional is a price per hour for each unit of size.
var notional = Vector{load.CPU: 0.11, load.Memory: 0.011, load.Disk: 0.0004, load.GPUMemory: 0.075}

func notionalPrice(size Vector) (price float64) {
	for _, part := range size.times(notional) {
		price += part
	}
	return price
}

func (f *Flavor) price() float64 {
	if f.Price > 0 {
		return f.Price
	}
	return notionalPrice(f.Size)
}

// cut returns the flavor at another size, with its price in proportion.
func (f Flavor) cut(size Vector) Flavor {
	if size != f.Size {
		f.Price *= notionalPrice(size) / notionalPrice(f.Size)
		f.Size = size
	}
	return f
}

func (f *Flavor) usable() Vector { return f.Size.plus(-1, f.Overhead) }

// satisfies reports whether f has all that other has, on the same model of GPU.
func (f *Flavor) satisfies(other *Flavor) bool {
	for d := range load.GPUMemory {
		if f.Size[d] < other.Size[d] {
			return false
		}
	}
	return f.GPUModel == other.GPUModel && f.Size.perDevice() >= other.Size.perDevice()
}

// compatible reports whether a node of this flavor can stand for one of other as it is.
func (f *Flavor) compatible(other *Flavor) bool {
	size := f.Size
	if f.RemoteDisk {
		size[load.Disk] = min(size[load.Disk], other.Size[load.Disk])
	}
	return size == other.Size && f.GPUModel == other.GPUModel
}

// Layout is a number of like nodes, in groups of equal size.
type Layout struct {
	Nodes, Groups int
	Flavor        Flavor
}

func (l *Layout) groupSize() int { return (l.Nodes + l.Groups - 1) / l.Groups }

func (l *Layout) price() float64 { return float64(l.Nodes) * l.Flavor.price() }

// The least changes that are worth the trouble, as gaps.
const (
	worthwhileSize  = 0.03
	worthwhilePrice = 0.1
)

func worthwhile(from, to *Layout) bool {
	was, is := from.Flavor.usable(), to.Flavor.usable()
	for d := range was {
		if a, b := float64(from.Nodes)*was[d], float64(to.Nodes)*is[d]; b > a && gap(a, b) >= worthwhileSize {
			return true
		}
	}
	return gap(from.price(), to.price()) >= worthwhilePrice
}

// Plan is a layout as it is shown and stored.
type Plan struct {
	Nodes     int             `json:"nodes"`
	Groups    int             `json:"groups"`
	Flavor    string          `json:"flavor"`
	Resources resource.Vector `json:"resources"` // Of each node.
	Price     *float64        `json:"price"`     // Of them all, per hour, if the flavor has one.
}

// Plan describes the layout.
func (l *Layout) Plan() Plan {
	p := Plan{Nodes: l.Nodes, Groups: l.Groups, Flavor: l.Flavor.Name, Resources: l.Flavor.Size.Resources()}
	if l.Flavor.Price > 0 {
		p.Price = new(rounded(l.price()))
	}
	return p
}

// Like reports whether two plans put much the same load on each node. In a
// large pool, a few nodes more or less make no difference.
func (p Plan) Like(other Plan) bool {
	a, b := SizeOf(p.Resources), SizeOf(other.Resources)
	for d := range load.Dimensions {
		if d != load.Disk && gap(a[d], b[d]) >= worthwhileSize { // Filesystems come and go.
			return false
		}
	}
	return p.Groups == other.Groups && gap(float64(p.Nodes), float64(other.Nodes)) < worthwhileSize
}
