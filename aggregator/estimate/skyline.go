package estimate

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// Held returns the most of a resource that the run held in each slot from its start.
func (r *Run) Held(name resource.Name, slot time.Duration) []int64 {
	return r.skyline(name, slot, (*Allocation).held)
}

// Used is Held for what the agents measured, or nil if they saw too little.
// The allocations that they missed are taken to have used all that they held.
func (r *Run) Used(name resource.Name, slot time.Duration) []int64 {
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
