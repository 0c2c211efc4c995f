package sizing

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// Limits bound the layouts that may be advised.
type Limits struct {
	Nodes, Groups, GroupSize Range
	Flavors                  []Flavor
	Least, Most              Vector // For each node. In Most, 0 is no limit.
}

// Range includes both its ends. A Max of 0 is no limit.
type Range struct {
	Min int `yaml:"min"`
	Max int `yaml:"max"`
}

func (r Range) has(n int) bool { return r.Min <= n && (r.Max == 0 || n <= r.Max) }

func (r Range) String() string {
	if r.Max == 0 {
		return fmt.Sprintf("%d or more", max(r.Min, 1))
	}
	return fmt.Sprintf("%d to %d", max(r.Min, 1), r.Max)
}

func (r Range) fixed() bool { return r.Max != 0 && r.Min == r.Max }

func (l Limits) allow(layout Layout) bool {
	listed := slices.ContainsFunc(l.Flavors, func(f Flavor) bool { return f.Name == layout.Flavor.Name })
	return listed && l.Nodes.has(layout.Nodes) && l.Groups.has(layout.Groups) &&
		l.GroupSize.has(layout.groupSize()) && l.AllowSize(layout.Flavor.Size)
}

// AllowSize reports whether a node may have a size.
func (l Limits) AllowSize(size Vector) bool { return l.clamp(size) == size }

func (l Limits) clamp(size Vector) Vector {
	for d := range size {
		if size[d] = max(size[d], l.Least[d]); l.Most[d] > 0 {
			size[d] = min(size[d], l.Most[d])
		}
	}
	return size
}

// Without a limit, the search goes up to this many nodes, or ten times those there are.
const openNodes = 150

// counts yields the numbers of nodes and groups within limits. One node has no
// redundancy, and is tried only if there can be no more.
func (l Limits) counts(nodes int) iter.Seq2[int, int] {
	most := cmp.Or(l.Nodes.Max, max(openNodes, 10*nodes, 2*l.Nodes.Min))
	least := max(l.Nodes.Min, min(2, most))
	return func(yield func(nodes, groups int) bool) {
		for groups := max(l.Groups.Min, 1); groups <= min(cmp.Or(l.Groups.Max, most), most); groups++ {
			for size := (least + groups - 1) / groups; size*groups <= most; size++ {
				if l.GroupSize.has(size) && !yield(size*groups, groups) {
					return
				}
			}
		}
	}
}

// Possible reports whether any number of nodes and groups is within the limits.
func (l Limits) Possible() bool {
	for range l.counts(max(l.Groups.Min, l.GroupSize.Min)) {
		return true
	}
	return false
}

// fixed reports whether the limits leave nothing to choose.
func (l Limits) fixed() bool {
	oneSize := len(l.Flavors) == 1 && !l.Flavors[0].Shared && !l.Flavors[0].RemoteDisk || l.Most != Vector{} && l.Least == l.Most
	return l.Nodes.fixed() && l.Groups.fixed() && oneSize
}
