package estimate

import (
	"cmp"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Allocation is one run of a container, a pod or a Slurm job, from its start.
type Allocation struct {
	record.Allocation // Its last record.

	Held         []Step  // If empty, it held its resources throughout.
	Used         [][]Use // What the agents measured on each node, oldest first.
	DeviceMemory int64   // The memory of one of its GPUs, or zero if that is unknown.
}

// Step is what was held or needed from one time until another.
type Step struct {
	From, To time.Time
	Amounts  resource.Vector
}

// Use is what an agent measured in a quarter-hour: the mean of CPU and GPU, which
// work can wait for, and the peak of memory, without the page cache.
type Use struct {
	From     time.Time
	Observed time.Duration
	Amounts  resource.Vector
}

// wellObserved is the share of a run that agents must see for their figures to stand alone.
const wellObserved = 0.8

func (a *Allocation) duration() time.Duration { return a.Ended.Sub(a.Started) }

func (a *Allocation) nodes() int64 { return int64(max(len(a.Nodes), 1)) }

func (a *Allocation) held() []Step {
	if len(a.Held) == 0 {
		return []Step{{a.Started, a.Ended, a.Resources}}
	}
	return a.Held
}

func (a *Allocation) heldSeconds(name resource.Name) (total float64) {
	for _, step := range a.held() {
		total += float64(step.Amounts[name]) * step.To.Sub(step.From).Seconds()
	}
	return total
}

// asked returns the most that the allocation held, for each of its nodes.
func (a *Allocation) asked() resource.Vector {
	most := resource.Vector{}
	for _, step := range a.held() {
		raise(most, a.perNode(step.Amounts))
	}
	for _, share := range a.PerNode {
		raise(most, share.Resources)
	}
	return most
}

func (a *Allocation) perNode(total resource.Vector) resource.Vector {
	each := make(resource.Vector, len(total))
	for name, amount := range total {
		each[name] = divideUp(amount, a.nodes())
	}
	return each
}

// observed reports whether the agents measured a resource for most of the run.
func (a *Allocation) observed(name resource.Name) bool {
	var seconds float64
	for _, series := range a.Used {
		for _, u := range series {
			if _, ok := u.Amounts[name]; ok {
				seconds += u.Observed.Seconds()
			}
		}
	}
	return seconds > 0 && seconds >= wellObserved*a.duration().Seconds()*float64(a.nodes())
}

// use returns the highest mean and the peak on the busiest node. The scheduler's
// figures, which may count the page cache, stand in where the agents saw too little.
func (a *Allocation) use() (mean, peak resource.Vector) {
	mean, peak, seen := a.onBusiestNode(a.MeanUse), a.onBusiestNode(a.PeakUse), resource.Vector{}
	if a.Labels[record.PartialPeakLabel] != "" {
		delete(peak, resource.Memory)
	}
	for _, series := range a.Used {
		for _, u := range series {
			raise(seen, u.Amounts)
		}
	}
	for name, amount := range seen {
		figures := mean
		if name.InBytes() {
			figures = peak
		}
		if a.observed(name) {
			figures[name] = amount
		} else if reported, ok := figures[name]; ok {
			figures[name] = max(amount, reported)
		}
	}
	return mean, peak
}

// onBusiestNode bounds one node's part of a total, which need not have been shared evenly.
func (a *Allocation) onBusiestNode(total resource.Vector) resource.Vector {
	most := a.perNode(total)
	if a.nodes() > 1 {
		asked := a.asked()
		for name, amount := range total {
			most[name] = max(most[name], min(amount, cmp.Or(asked[name], amount)))
		}
	}
	return most
}

// used returns the measured skyline of a resource, or nothing if too little of it was seen.
func (a *Allocation) used(name resource.Name) (steps []Step) {
	if !a.observed(name) {
		return nil
	}
	for _, series := range a.Used {
		// Each reading lasts until the next, so that a gap is not taken for idleness.
		first := len(steps)
		for _, u := range series {
			if _, ok := u.Amounts[name]; !ok {
				continue
			}
			from := a.Started
			if len(steps) > first {
				from, steps[len(steps)-1].To = u.From, u.From
			}
			steps = append(steps, Step{from, a.Ended, u.Amounts})
		}
	}
	return steps
}

// raise lifts each amount of v to that of other.
func raise(v, other resource.Vector) {
	for name, amount := range other {
		v[name] = max(v[name], amount)
	}
}
