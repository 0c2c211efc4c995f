package solver

import (
	"context"
	"slices"
)

// optimize is the network simplex method, with pivots that cross as many tiers as pay.
func (n *network) optimize(ctx context.Context) error {
	for ctx.Err() == nil {
		n.price()
		entering := n.entering()
		if entering.gain == 0 {
			return nil
		}
		n.pivot(entering)
	}
	return context.Cause(ctx)
}

// candidate is a direction along an arc outside the tree, and what a unit of flow would save.
type candidate struct {
	from, to int
	gain     int64
}

// runsPerSearch is how many runs are compared before the best arc so far is taken.
const runsPerSearch = 4

// entering returns an arc that lowers the cost, or no gain if the flow is optimal.
func (n *network) entering() (best candidate) {
	consider := func(from, to int, gain int64) {
		if gain > best.gain {
			best = candidate{from, to, gain}
		}
	}
	for k := range n.slots {
		if s := &n.slots[k]; !s.inTree {
			planned := n.potential[k] - n.potential[k+1]
			consider(k, k+1, planned-s.tiers[s.tier+1].containers)
			consider(k+1, k, s.tiers[s.tier].containers-planned)
		}
	}
	for searched := range len(n.work) {
		if searched >= runsPerSearch && best.gain > 0 {
			break
		}
		node := n.root() + 1 + n.nextRun
		boundary, backlog := worstBacklog(n.work[n.nextRun], n.potential)
		consider(node, boundary, backlog+n.potential[node])
		n.nextRun = (n.nextRun + 1) % len(n.work)
	}
	return best
}

// worstBacklog finds the boundary from which a run has the most work beyond the plan.
func worstBacklog(work, planned []int64) (boundary int, backlog int64) {
	boundary, planned = len(work)-1, planned[:len(work)]
	for k, left := range work {
		if left-planned[k] > backlog {
			boundary, backlog = k, left-planned[k]
		}
	}
	return boundary, backlog
}

// leg is an arc of a pivot's cycle.
type leg struct {
	child     int   // The end further from the root, or none for the entering arc.
	direction int   // 1 if the pivot raises the arc's flow, or -1.
	slot      *slot // Nil for a run's arc.
	flow      *int64
}

const none = -1

// pivot sends flow around the cycle that an arc closes, for as long as that
// lowers the cost. The arc at which it stops leaves the tree.
func (n *network) pivot(c candidate) {
	var entered int64
	enteringAt := n.trace(c, &entered)
	if s := n.cycle[enteringAt].slot; s != nil {
		s.inTree = true
		if c.from < c.to {
			s.tier++
		}
	}
	leavingAt, amount := n.advance(c.gain)
	for _, l := range n.cycle {
		*l.flow += int64(l.direction) * amount
	}
	leaving := n.cycle[leavingAt]
	if s := leaving.slot; s != nil {
		s.inTree = false
		if leaving.direction < 0 {
			s.tier--
		}
	}
	switch {
	case leavingAt < enteringAt:
		n.rehang(c.to, leaving.child, link{c.from, entered})
	case leavingAt > enteringAt:
		n.rehang(c.from, leaving.child, link{c.to, entered})
	}
}

// trace lists the cycle against the direction of its flow, from the node nearest
// the root, and returns the position of the entering arc.
//
// Ties go to the earliest leg in that order. This keeps the tree strongly
// feasible (Cunningham, 1976), so no tree comes twice and the method ends.
func (n *network) trace(c candidate, entered *int64) (enteringAt int) {
	n.visit++
	for node := c.from; node != n.root(); node = n.tree[node].parent {
		n.visited[node] = n.visit
	}
	n.cycle = n.cycle[:0]
	apex := c.to
	for ; apex != n.root() && n.visited[apex] != n.visit; apex = n.tree[apex].parent {
		n.addLeg(apex, apex, n.tree[apex].parent, &n.tree[apex].flow)
	}
	slices.Reverse(n.cycle)
	enteringAt = len(n.cycle)
	n.addLeg(none, c.from, c.to, entered)
	for node := c.from; node != apex; node = n.tree[node].parent {
		n.addLeg(node, n.tree[node].parent, node, &n.tree[node].flow)
	}
	return enteringAt
}

func (n *network) addLeg(child, from, to int, runFlow *int64) {
	l := leg{child: child, direction: 1, flow: runFlow}
	if n.isRun(to) || !n.isRun(from) && to < from {
		l.direction = -1
	}
	if !n.isRun(from) && !n.isRun(to) {
		l.slot = &n.slots[min(from, to)]
		l.flow = &l.slot.flow
	}
	n.cycle = append(n.cycle, l)
}

// advance moves the cycle's slots through their tiers until the gain is used up
// or a run's arc is empty. It returns that leg, and the flow that gets there.
func (n *network) advance(gain int64) (leavingAt int, amount int64) {
	n.kinks = n.kinks[:0]
	for i, l := range n.cycle {
		if room := l.room(); room != unbounded {
			n.kinks = append(n.kinks, kink{room, i})
		}
	}
	n.kinks.order()
	for {
		next := &n.kinks[0]
		l := n.cycle[next.leg]
		if l.slot == nil {
			return next.leg, next.amount
		}
		s := l.slot
		if gain -= int64(l.direction) * (s.tiers[s.tier+l.direction].containers - s.tiers[s.tier].containers); gain <= 0 {
			return next.leg, next.amount
		}
		s.tier += l.direction
		next.amount = l.room()
		n.kinks.sink(0)
	}
}

// room returns how much flow the pivot can send before the leg's unit cost changes.
func (l leg) room() int64 {
	switch s := l.slot; {
	case s == nil && l.direction < 0:
		return *l.flow
	case s != nil && l.direction < 0 && s.tier > 0:
		return s.flow - s.tiers[s.tier-1].top
	case s != nil && l.direction > 0 && s.tier < len(s.tiers)-1:
		return s.tiers[s.tier].top - s.flow
	default:
		return unbounded
	}
}

// rehang makes node the top of the subtree that was beneath top, and hangs it by a new link.
func (n *network) rehang(node, top int, by link) {
	for {
		old := n.tree[node]
		n.tree[node] = by
		if node == top {
			return
		}
		node, by = old.parent, link{node, old.flow}
	}
}
