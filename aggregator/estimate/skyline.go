package estimate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate/solver"
	"github.com/fleetload/fleetload/shared/resource"
)

// Skylines returns what a finished run held, and what it used as far as that was
// measured. They are in slots of the given length, unless that is zero or far too short.
func (r *Run) Skylines(slot time.Duration) (held, used []Step) {
	if r.Outcome == Unfinished {
		return nil, nil
	}
	if slot == 0 || r.span()/slot > solver.MaxSlots {
		slot = suitableSlot(r.span())
	}
	heldBy, usedBy := map[resource.Name][]int64{}, map[resource.Name][]int64{}
	for _, name := range Planned {
		if r.Asked[name] > 0 {
			heldBy[name] = r.held(name, slot)
		}
		if amounts := r.used(name, slot); amounts != nil {
			usedBy[name] = amounts
		}
	}
	return stepsOf(heldBy, r.Started, slot), stepsOf(usedBy, r.Started, slot)
}

// stepsOf joins the slots in which nothing changes. Every resource has as many as the others.
func stepsOf(slots map[resource.Name][]int64, start time.Time, slot time.Duration) (steps []Step) {
	var count int
	for _, amounts := range slots {
		count = len(amounts)
	}
	amounts := resource.Vector{}
	for k := range count {
		for name := range slots {
			amounts[name] = slots[name][k]
		}
		from := start.Add(time.Duration(k) * slot)
		if k == 0 || !maps.Equal(amounts, steps[len(steps)-1].Amounts) {
			steps = append(steps, Step{From: from, Amounts: maps.Clone(amounts)})
		}
		steps[len(steps)-1].To = from.Add(slot)
	}
	return steps
}

// held returns the most of a resource that the run held in each slot from its start.
func (r *Run) held(name resource.Name, slot time.Duration) []int64 {
	return r.skyline(name, slot, (*Allocation).held)
}

// used is held for what the agents measured, or nil if they saw too little.
// The allocations that they missed are taken to have used all that they held.
func (r *Run) used(name resource.Name, slot time.Duration) []int64 {
	if !slices.ContainsFunc(r.parts, func(a *Allocation) bool { return a.observed(name) }) {
		return nil
	}
	return r.skyline(name, slot, func(a *Allocation) []Step {
		if used := a.used(name); used != nil {
			return used
		}
		return a.held()
	})
}

func (r *Run) span() time.Duration { return r.Ended.Sub(r.Started) }

// skyline adds up the steps of the run's allocations, and takes the highest sum in each slot.
func (r *Run) skyline(name resource.Name, slot time.Duration, steps func(*Allocation) []Step) []int64 {
	type change struct {
		at time.Duration
		by int64
	}
	offset := func(t time.Time) time.Duration { return min(max(t.Sub(r.Started), 0), r.span()) }
	var changes []change
	for _, a := range r.parts {
		for _, s := range steps(a) {
			changes = append(changes, change{offset(s.From), s.Amounts[name]}, change{offset(s.To), -s.Amounts[name]})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.by, b.by)) })

	highest := make([]int64, divideUp(r.span(), slot))
	var level int64
	var since time.Duration
	for _, c := range changes {
		if c.at > since {
			for k := since / slot; k < divideUp(c.at, slot); k++ {
				highest[k] = max(highest[k], level)
			}
		}
		level, since = resource.Sum(level, c.by), c.at
	}
	return highest
}
