package advisor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetload/fleetload/aggregator/sizing"
)

// layout has as many groups as the nodes name, or else the fewest that the limits allow.
func (p *Pool) layout(nodes, namedGroups int, flavor sizing.Flavor) sizing.Layout {
	groups := namedGroups
	if p.Groups.Max == 1 {
		groups = 1
	} else if namedGroups <= 1 {
		size := cmp.Or(p.GroupSize.Max, max(nodes, 1))
		groups = max(min(p.Groups.Min, nodes), (nodes+size-1)/size, 1)
	}
	return sizing.Layout{Nodes: nodes, Groups: groups, Flavor: flavor}
}

// identify returns the pool's layout, and anything that had to be assumed about it.
// If the nodes have none of the flavors, their own hardware is the pool's only one.
func (m *members) identify() (l sizing.Layout, assumptions []string) {
	if len(m.nodes) == 0 {
		return m.layout(0, 0, cmp.Or(m.Flavors...)), nil
	}
	type kind struct {
		sizing.Hardware
		label string
	}
	groups, kinds, counts := map[string]bool{}, map[kind]sizing.Flavor{}, map[string]int{}
	var usual sizing.Flavor
	for _, n := range m.nodes {
		groups[n.Labels[groupLabel]] = true
		k := kind{n.Hardware, n.Labels[flavorLabel]}
		f, known := kinds[k]
		if !known {
			f = m.flavorOf(n)
			kinds[k] = f
		}
		if counts[f.Name]++; counts[f.Name] > counts[usual.Name] {
			usual = f
		}
	}
	if len(counts) > 1 {
		assumptions = append(assumptions, fmt.Sprintf("The nodes are of %d kinds, and all are taken to be %s.", len(counts), usual.Name))
	}
	switch _, listed := named(m.Catalog, usual.Name); {
	case listed && len(m.Flavors) > 0:
	case len(m.Flavors) == 1:
		assumptions = append(assumptions, fmt.Sprintf("The nodes measure %s, and are taken to be %s.", usual.Name, m.Flavors[0].Name))
		usual = m.Flavors[0]
	default:
		if len(m.Flavors) > 0 {
			assumptions = append(assumptions, "The nodes match none of the pool's flavors, so only their number is advised.")
		}
		m.Flavors, m.Least, m.Most = []sizing.Flavor{usual}, sizing.Vector{}, sizing.Vector{}
		if !listed {
			m.Catalog = m.Flavors
		}
	}
	return m.layout(len(m.nodes), len(groups), usual), assumptions
}

func (m *members) flavorOf(n *Node) sizing.Flavor {
	choices := slices.Concat(m.Flavors, m.Catalog)
	labeled, hasLabel := named(choices, n.Labels[flavorLabel])
	if hasLabel {
		choices = []sizing.Flavor{labeled}
	}
	if f, ok := n.Flavor(choices); ok {
		return f
	} else if hasLabel {
		return labeled
	}
	return sizing.Flavor{Name: n.PoolName(""), Size: n.Size, GPUModel: n.GPUModel}
}

// generations returns the oldest and newest that any node reports.
func (m *members) generations() (oldest, newest int64) {
	var reported []int64
	for _, n := range m.nodes {
		if n.Service.HasGeneration {
			reported = append(reported, n.Service.Generation)
		}
	}
	if len(reported) == 0 {
		return 0, 0
	}
	return slices.Min(reported), slices.Max(reported)
}

// changing reports whether enough nodes are on their way out to move the others' load.
func (m *members) changing() bool {
	with := sizing.Plan{Nodes: len(m.nodes)}
	for _, n := range m.absent {
		if !n.Silent {
			with.Nodes++
		}
	}
	return !with.Like(sizing.Plan{Nodes: len(m.nodes)})
}
