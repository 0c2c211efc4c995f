package estimate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate/solver"
	"github.com/fleetload/fleetload/shared/resource"
)

// Planned are the resources that have a plan.
var Planned = []resource.Name{resource.CPU, resource.Memory, resource.GPU}

// Plan is how many containers to reserve in each slot of the next run. Each
// resource is planned apart, in containers of its own size.
type Plan struct {
	Slot      time.Duration
	Container resource.Vector
	Solutions map[resource.Name]solver.Solution // For the resources that any run needed.
	Runs      []*Run                            // Those that it was made from.
}

// Plan solves for the completed runs: for what they used where that was measured, and else for what they held.
func (p *Pipeline) Plan(ctx context.Context, s Settings) (*Plan, error) {
	runs := completed(last(p.evidence(), s.LastRuns))
	if len(runs) < s.MinRuns {
		return nil, TooFewRuns{len(runs), s.MinRuns}
	}
	longest := slices.MaxFunc(runs, func(a, b *Run) int { return cmp.Compare(a.span(), b.span()) }).span()
	plan := &Plan{
		Slot: cmp.Or(s.Slot, suitableSlot(longest)), Container: runs[len(runs)-1].container(),
		Solutions: map[resource.Name]solver.Solution{}, Runs: runs,
	}
	maps.Copy(plan.Container, s.Container)
	if err := solver.CheckSize(len(runs), int(divideUp(longest, plan.Slot))); err != nil {
		return nil, err
	}
	for _, name := range Planned {
		demands, needed := plan.demands(name)
		if !needed {
			continue
		}
		solution, err := solver.Solve(ctx, demands, s.Prices)
		if err != nil {
			return nil, fmt.Errorf("plan %s: %w", name, err)
		}
		plan.Solutions[name] = solution
	}
	return plan, nil
}

// demands returns each run's containers in each slot. Part of a container counts as one.
func (p *Plan) demands(name resource.Name) (demands [][]int64, needed bool) {
	for _, r := range p.Runs {
		amounts := r.used(name, p.Slot)
		if amounts == nil {
			amounts = r.held(name, p.Slot)
		}
		for k, amount := range amounts {
			amounts[k], needed = divideUp(amount, p.Container[name]), needed || amount > 0
		}
		demands = append(demands, amounts)
	}
	return demands, needed
}

// suitableSlot returns Hadoop's five seconds, or the shortest round length that keeps a plan to 720 slots.
func suitableSlot(span time.Duration) time.Duration {
	const slots = 720
	for _, slot := range []time.Duration{5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute} {
		if span <= slots*slot {
			return slot
		}
	}
	return divideUp(span, slots*time.Hour) * time.Hour
}

// container returns the size of the run's commonest allocation, if it has several, or else single units.
func (r *Run) container() resource.Vector {
	size := resource.Vector{resource.CPU: resource.Milli, resource.Memory: 1024 * mib, resource.GPU: resource.Milli}
	if len(r.parts) == 1 {
		return size
	}
	var commonest [3]int64
	counts := map[[3]int64]int{}
	for _, a := range r.parts {
		var shape [3]int64
		for i, name := range Planned {
			shape[i] = a.Resources[name]
		}
		if counts[shape]++; counts[shape] >= counts[commonest] {
			commonest = shape
		}
	}
	for i, name := range Planned {
		size[name] = cmp.Or(commonest[i], size[name])
	}
	return size
}

// Steps returns what the plan reserves for a run that starts at some time.
func (p *Plan) Steps(start time.Time) []Step {
	amounts := map[resource.Name][]int64{}
	for name, s := range p.Solutions {
		for _, containers := range s.Plan {
			amounts[name] = append(amounts[name], containers*p.Container[name])
		}
	}
	return stepsOf(amounts, start, p.Slot)
}
