package solver

import (
	"cmp"
	"math"
	"slices"
)

// network is the dual of the program: a minimum-cost flow.
//
// With K slots, nodes 0 to K are the boundaries between them, and the rest are
// the runs. Each run supplies the price of its backlog, and all flow ends at
// node K, the root. A run's flow may enter at any boundary k, where each unit
// earns the run's work from k on. From there it follows the slots' arcs, k to
// k+1, whose unit costs rise in tiers.
//
// At the optimum, the potential of boundary k is the sum of the plan from slot
// k on, and that of a run is minus its final backlog.
type network struct {
	work  [][]int64 // By run, then boundary.
	slots []slot
	tree  []link // By node.

	potential []int64 // By node: the cost of sending a unit along the tree to the root.
	nextRun   int     // Where the search for an entering arc goes on.

	// Scratch space.
	visited []int
	visit   int
	path    []int
	cycle   []leg
	kinks   kinks
}

// slot is the arc from one boundary to the next.
type slot struct {
	tiers  []tier
	tier   int // Out of the tree, the flow is at the top of this tier.
	flow   int64
	inTree bool
}

// tier is a range of flows with one unit cost, which is the plan that those flows imply.
type tier struct{ containers, top int64 }

const unbounded = math.MaxInt64

// link is the tree's arc between a node and its parent.
type link struct {
	parent int
	flow   int64 // Of a run's arc. A slot keeps its own, in the tree or not.
}

// newNetwork starts from the flow in which every run goes straight to the root.
func newNetwork(work [][]int64, p Prices) *network {
	root := len(work[0]) - 1
	nodes := root + 1 + len(work)
	n := &network{
		work: work, slots: make([]slot, root), tree: make([]link, nodes),
		potential: make([]int64, nodes), visited: make([]int, nodes),
	}
	// Flows are prices, as integers so that every comparison is exact. Their sum stays below 2^62.
	flow := func(price float64) int64 { return int64(math.Ceil(price / float64(len(work)) * (1 << 60))) }
	shortfall := make([]int64, len(work))
	for i, left := range work {
		shortfall[i] = flow(p.Beta / float64(left[0]))
		n.tree[root+1+i] = link{parent: root, flow: flow(1 - p.Alpha)}
	}
	demands := make([]demand, len(work))
	for k := range n.slots {
		for i, left := range work {
			demands[i] = demand{left[k] - left[k+1], shortfall[i]}
		}
		n.slots[k] = slot{tiers: tiers(demands, flow(p.Alpha)), inTree: true}
		n.tree[k].parent = k + 1
	}
	return n
}

// demand is what a run needs in a slot, with the price of each container that it lacks.
type demand struct{ containers, shortfall int64 }

// tiers turns the cost of a slot's plan, which is convex, on its side: each
// demand is a tier, whose top is the cost of planning one container more.
//
// No flow is negative, so the tiers below zero are left out. The last has no
// top, because a container beyond the highest demand is as useful a slot earlier.
func tiers(demands []demand, waste int64) []tier {
	slices.SortFunc(demands, func(a, b demand) int { return cmp.Compare(a.containers, b.containers) })
	var slope, floor int64
	for _, d := range demands {
		slope -= d.shortfall
	}
	var all []tier
	for i, d := range demands[:len(demands)-1] {
		if slope += waste + d.shortfall; slope > floor && d.containers < demands[i+1].containers {
			all, floor = append(all, tier{d.containers, slope}), slope
		}
	}
	return append(all, tier{demands[len(demands)-1].containers, unbounded})
}

func (n *network) root() int { return len(n.slots) }

func (n *network) isRun(node int) bool { return node > n.root() }

// unitCost returns the cost of sending one more unit from a node to its neighbor in the tree.
func (n *network) unitCost(from, to int) int64 {
	switch {
	case n.isRun(from):
		return -n.work[from-n.root()-1][to]
	case n.isRun(to) || to < from:
		return -n.unitCost(to, from)
	default:
		s := &n.slots[from]
		return s.tiers[s.tier].containers
	}
}

// price works out every potential afresh. A pivot changes tiers all around its
// cycle, so there is no small part of the tree to which it could be confined.
func (n *network) price() {
	n.visit++
	n.visited[n.root()] = n.visit
	for node := n.root(); node >= 0; node-- {
		n.priceFrom(node)
	}
	for node := n.root() + 1; node < len(n.tree); node++ {
		n.priceFrom(node)
	}
}

func (n *network) priceFrom(node int) {
	path := n.path[:0]
	for ; n.visited[node] != n.visit; node = n.tree[node].parent {
		path = append(path, node)
	}
	for _, child := range slices.Backward(path) {
		n.potential[child], n.visited[child] = n.potential[node]+n.unitCost(child, node), n.visit
		node = child
	}
	n.path = path
}

func (n *network) plan() []int64 {
	plan := make([]int64, len(n.slots))
	for k := range plan {
		plan[k] = n.potential[k] - n.potential[k+1]
	}
	return plan
}
