package sizing

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
)

// candidate is a layout, and how well it would do.
type candidate struct {
	Layout
	met        Vector  // The share of each dimension's demand that it meets, up to 1.
	fulfilment float64 // Their mean.
	cost       float64 // Of changing to it and keeping it.
}

const (
	epsilon = 1e-9
	// How long a stateless node and its replacement both run.
	replacementTime = 5 * time.Minute
)

// smallest is the least that a node is cut to.
var smallest = Vector{load.CPU: 0.5, load.Memory: 4, load.Disk: 10}

func (c *candidate) fulfilled() bool { return c.fulfilment > 1-100*epsilon }

// compare puts the candidate that meets more demand first, and then the cheaper.
func (c *candidate) compare(other *candidate) int {
	if d := other.fulfilment - c.fulfilment; d >= epsilon || d <= -epsilon {
		return cmp.Compare(d, 0)
	}
	return cmp.Compare(c.cost, other.cost)
}

// starves reports whether c meets less of some demand than other. No gain elsewhere makes up for that.
func (c *candidate) starves(other *candidate) bool {
	for d := range c.met {
		if c.met[d] < other.met[d]-epsilon {
			return true
		}
	}
	return false
}

// search returns the best layout of each flavor within limits, the best first.
func (m *model) search(limits Limits) []candidate {
	now := m.judge(m.Layout)
	var found []candidate
	for _, flavor := range limits.Flavors {
		if a, b := flavor.GPUModel, m.Flavor.GPUModel; a != b && a != "" && b != "" {
			continue // Load on one model of GPU says nothing of load on another.
		}
		var best *candidate
		for nodes, groups := range limits.counts(m.Layout.Nodes) {
			layout := Layout{nodes, groups, flavor}
			if !m.cutToMeasure(&layout, limits) {
				continue
			}
			if c := m.judge(layout); !c.starves(&now) && (best == nil || c.compare(best) < 0) {
				best = new(c)
			}
		}
		if best != nil {
			found = append(found, *best)
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return a.compare(&b) })
	return found
}

// demand returns what each node of a layout needs, relative to the nodes there are.
func (m *model) demand(l *Layout) Vector {
	demand := m.loadWith(l.Nodes, l.Groups)
	for d, a := range m.adjustment {
		relief := demand[d] / m.redundancy[d]
		// A node that is cut well down gets no headroom: its size can be put back in place.
		if a < 1 && (!l.Flavor.Shared || 1-a*relief < m.ShrinkHeadroom) {
			a = min(1, a*(1+m.ShrinkHeadroom))
		}
		demand[d] = a * relief
	}
	return demand
}

// cutToMeasure sizes what can be sized of a layout's nodes, and reports whether they are then possible.
func (m *model) cutToMeasure(l *Layout, limits Limits) bool {
	host := l.Flavor
	if !host.Shared && !host.RemoteDisk {
		return limits.AllowSize(host.Size)
	}
	size, wanted := host.Size, m.demand(l).times(m.Flavor.usable()).plus(1, host.Overhead)
	for d := range load.GPU {
		wanted[d] = max(wanted[d], smallest[d])
	}
	if host.Shared {
		wanted[load.Disk] = max(wanted[load.Disk], m.DiskPerMemory*wanted[load.Memory])
		wanted = limits.clamp(wanted)
		copy(size[:load.GPU], wanted[:])
	} else {
		size[load.Disk] = min(limits.clamp(wanted)[load.Disk], size[load.Disk])
	}
	l.Flavor = host.cut(size)
	return limits.AllowSize(size) && host.satisfies(&l.Flavor)
}

func (m *model) judge(l Layout) candidate {
	c := candidate{Layout: l}
	was, is := m.Flavor.usable(), l.Flavor.usable()
	for d, needs := range m.demand(&l) {
		has := 1.0 // A size that is not stated is taken to stay the same.
		if was[d] > 0 {
			has = max(is[d], 0) / was[d]
		}
		if load.Dimension(d) == load.GPUMemory && was[d] > 0 && m.Kind == Stateless {
			has = min(has, is.perDevice()/was.perDevice()) // For a whole copy, two small devices are not one large.
		}
		if c.met[d] = 1; has < needs {
			c.met[d] = has / needs
		}
		c.fulfilment += c.met[d] / float64(load.Dimensions)
	}
	c.cost = l.price()*max(m.Events.holdingTime(), m.Window).Hours() + m.changeCost(&l)
	return c
}

// changeCost is the price of the nodes that run on while they are drained.
func (m *model) changeCost(to *Layout) float64 {
	switch replaced := m.replaces(to); {
	case m.Kind == Sharded && replaced:
		return m.price() * m.scaling.Hours()
	case m.Kind == Sharded:
		return m.Flavor.price() * m.scaling.Hours() * float64(max(m.Layout.Nodes-to.Nodes, 0))
	case replaced:
		return m.price() * replacementTime.Hours()
	default:
		return 0
	}
}

// replaces reports whether a change takes new nodes in place of those there are.
func (m *model) replaces(to *Layout) bool {
	if !to.Flavor.Shared {
		return !m.Flavor.compatible(&to.Flavor)
	}
	// Shards that shrank in place would be too small until the new nodes had taken their data.
	squeezed := m.Kind == Sharded && to.Nodes > m.Layout.Nodes && !to.Flavor.satisfies(&m.Flavor)
	return squeezed || to.Groups != m.Layout.Groups || to.Nodes < m.Layout.Nodes
}
