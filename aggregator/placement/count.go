package placement

import (
	"cmp"
	"slices"
)

// The reasons for a member to leave.
const (
	reasonDown     = "the node is down"
	reasonUnwanted = "the node is not selected"
	reasonFlagged  = "the node is flagged to retire"
	reasonShared   = "another owner is on the node"
	reasonSize     = "it has another size"
	reasonSurplus  = "it is no longer needed"
)

var stateReasons = map[State]string{Down: reasonDown, Unwanted: reasonUnwanted, Flagged: reasonFlagged}

// leaver is a member with a reason to leave.
type leaver struct {
	Member
	reason string
	usable bool // It can meet the request if nothing else does.
}

// placeCount fills the groups with, in this order: their own members, members
// of groups that are gone, new members, and members that would rather leave.
func (p *planner) placeCount() {
	seats := seats{groups: p.groups(), size: p.Count / p.groups(), open: p.Count, filled: map[int]int{}}
	var movers []Member
	var leavers []leaver
	inPlace, down := p.mayResizeInPlace(), 0
	for _, m := range p.members {
		switch l := p.judge(m, inPlace); {
		case l.reason != "":
			if leavers = append(leavers, l); l.reason == reasonDown && !m.Retired {
				down++
			}
		case m.Group >= p.groups():
			movers = append(movers, m)
		case seats.short(m.Group):
			p.keep(m, seats.take(m.Group), "")
		default:
			leavers = append(leavers, leaver{m, reasonSurplus, true})
		}
	}
	for _, h := range p.choose(seats.open-len(movers), down) {
		p.add(h, seats.takeAny())
	}
	for _, m := range movers {
		if seats.open > 0 {
			p.keep(m, seats.takeAny(), "")
		} else {
			p.retire(m, reasonSurplus)
		}
	}
	p.settle(leavers, &seats)
}

// judge says whether a member has a reason to leave.
func (p *planner) judge(m Member, inPlace bool) leaver {
	h, matches := p.homes[m.Host], p.matches(m)
	switch {
	case h.State == Down || h.State == Unwanted:
		return leaver{m, stateReasons[h.State], false}
	case p.barred(h):
		return leaver{m, reasonShared, false}
	case !matches && !p.canResize(m, h):
		return leaver{m, cmp.Or(stateReasons[h.State], reasonSize), false}
	case h.State == Flagged:
		return leaver{m, reasonFlagged, !m.Retired}
	case !matches && !inPlace:
		return leaver{m, reasonSize, true}
	default:
		return leaver{Member: m}
	}
}

func (p *planner) canResize(m Member, h *Host) bool {
	return !p.NoResize && (covers(m.Resources, p.Resources) || h.State == Open && p.shape.fits(h))
}

// mayResizeInPlace reports whether resizing members is better than replacing
// them. It is not while they also take over load or data from others.
func (p *planner) mayResizeInPlace() bool {
	serving, groups, shrinks := 0, map[int]bool{}, false
	for _, m := range p.members {
		if !m.Retired {
			serving, groups[m.Group], shrinks = serving+1, true, shrinks || !covers(p.Resources, m.Resources)
		}
	}
	handsOver := p.Drain && p.Count > serving && shrinks
	return !p.Exclusive && len(groups) == p.groups() && p.Count >= serving && !handsOver
}

// settle retires the leavers that have been replaced. The rest stay on, and
// those of them that do not meet the request are a deficit.
func (p *planner) settle(leavers []leaver, seats *seats) {
	slices.SortStableFunc(leavers, func(a, b leaver) int {
		return cmp.Or(falseFirst(b.usable, a.usable), falseFirst(a.reason == reasonDown, b.reason == reasonDown),
			falseFirst(a.reason == reasonFlagged, b.reason == reasonFlagged))
	})
	stopgaps, retiring := 0, 0
	for _, l := range leavers {
		switch {
		case l.usable && seats.open > 0 && l.reason == reasonFlagged:
			p.keep(l.Member, seats.takeNear(l.Group), l.reason)
		case l.usable && seats.open > 0:
			p.keep(l.Member, seats.takeNear(l.Group), "")
		case stopgaps < seats.open && !l.Retired:
			p.leave(l.Member, l.reason)
			if stopgaps++; l.reason != reasonDown {
				retiring++
			}
		default:
			p.retire(l.Member, l.reason)
		}
	}
	p.fallShort(seats.open, retiring)
}

// seats counts the places in equal groups.
type seats struct {
	groups, size, open int
	filled             map[int]int
	firstShort         int
}

func (s *seats) short(group int) bool { return group < s.groups && s.filled[group] < s.size }

func (s *seats) take(group int) int {
	s.filled[group]++
	s.open--
	return group
}

// takeAny takes a place in the first group that is short.
func (s *seats) takeAny() int {
	for !s.short(s.firstShort) {
		s.firstShort++
	}
	return s.take(s.firstShort)
}

// takeNear takes a place in the given group if it has one.
func (s *seats) takeNear(group int) int {
	if s.short(group) {
		return s.take(group)
	}
	return s.takeAny()
}
