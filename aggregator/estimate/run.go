package estimate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Outcome is how a run went.
type Outcome string

// The outcomes.
const (
	Completed   Outcome = "completed"
	OutOfMemory Outcome = record.OutOfMemory
	OutOfTime   Outcome = record.OutOfTime
	Failed      Outcome = "failed" // Or killed or preempted, for any other reason.
	Empty       Outcome = "empty"  // It completed, but held nothing or took no time.
	Unfinished  Outcome = "unfinished"
)

// Run is one run of a pipeline: the allocations of one job.
//
// Its amounts are for one node or pod, and are the highest of any in the run,
// because that is what people ask a scheduler for.
type Run struct {
	ID                        string // Its job, and its start too if the job has several runs.
	Job                       string
	Outcome                   Outcome
	Excluded                  bool
	Submitted, Started, Ended time.Time

	Nodes     int           // Of its widest allocation.
	Duration  time.Duration // Of its longest.
	TimeLimit time.Duration // Zero if it had none.

	Asked resource.Vector
	Mean  resource.Vector // Over its busiest quarter-hour, or over all of it.
	Peak  resource.Vector

	parts []*Allocation
}

func (r *Run) exactID() string { return r.Job + "@" + r.Started.UTC().Format(time.RFC3339) }

// StartedAt reports whether the run's start is as an ID spells it.
func (r *Run) StartedAt(text string) bool { return r.exactID() == r.Job+"@"+text }

// Counts reports whether the run is evidence of need. The others are set aside.
func (r *Run) Counts() bool {
	return !r.Excluded && (r.Outcome == Completed || r.Outcome == OutOfMemory || r.Outcome == OutOfTime)
}

// LongestPause is how long a job can have nothing running and still be the same
// run. It is well above the six minutes that Kubernetes waits to retry a pod.
const LongestPause = 15 * time.Minute

// splitRuns divides a job's allocations, which are sorted by their start. A job
// starts a new run when it is requeued, or when its name is used again later.
func splitRuns(parts []*Allocation) (runs []*Run) {
	var first int
	var busyUntil time.Time
	unfinished, ids := false, map[string]bool{}
	for i, a := range parts {
		if i > 0 && !unfinished && (ids[a.ID] && !a.Started.Before(busyUntil) || a.Started.Sub(busyUntil) > LongestPause) {
			runs, first = append(runs, newRun(parts[first:i])), i
			clear(ids)
		}
		ids[a.ID], unfinished, busyUntil = true, unfinished || !a.State.Ended(), later(busyUntil, a.Ended)
	}
	return append(runs, newRun(parts[first:]))
}

func newRun(parts []*Allocation) *Run {
	r := &Run{
		Job: parts[0].Job, Outcome: outcome(parts), Started: parts[0].Started,
		Submitted: cmp.Or(parts[0].Submitted, parts[0].Started), Asked: resource.Vector{}, parts: parts,
	}
	for _, a := range parts {
		r.Nodes, r.TimeLimit = max(r.Nodes, int(a.nodes())), max(r.TimeLimit, time.Duration(a.TimeLimit))
		if r.Outcome != Unfinished {
			r.Ended, r.Duration = later(r.Ended, a.Ended), max(r.Duration, a.duration())
		}
		raise(r.Asked, a.asked())
	}
	r.measure()
	return r
}

func (r *Run) measure() {
	r.Mean, r.Peak = r.parts[0].use()
	for _, a := range r.parts[1:] {
		mean, peak := a.use()
		raiseKnown(r.Mean, mean)
		raiseKnown(r.Peak, peak)
	}
	something := func(name resource.Name) bool { return r.Asked[name] > 0 || r.Mean[name] > 0 || r.Peak[name] > 0 }
	switch empty := r.Duration <= 0 || !slices.ContainsFunc(Planned, something); {
	case empty && r.Outcome == Completed:
		r.Outcome = Empty
	case !empty && r.Outcome == Empty:
		r.Outcome = Completed
	}
}

// raiseKnown is raise, except that what other lacks becomes unknown: the part
// of a run that nobody measured may have been its largest.
func raiseKnown(v, other resource.Vector) {
	maps.DeleteFunc(v, func(name resource.Name, _ int64) bool {
		_, ok := other[name]
		return !ok
	})
	for name, amount := range v {
		v[name] = max(amount, other[name])
	}
}

// outcome goes by the allocation that ended last, since jobs retry and kill their own parts.
func outcome(parts []*Allocation) Outcome {
	ranOut := func(reason string) bool {
		return slices.ContainsFunc(parts, func(a *Allocation) bool { return a.Reason == reason })
	}
	final := slices.MaxFunc(parts, func(a, b *Allocation) int { return a.Ended.Compare(b.Ended) })
	switch {
	case slices.ContainsFunc(parts, func(a *Allocation) bool { return !a.State.Ended() }):
		return Unfinished
	case ranOut(record.OutOfMemory):
		return OutOfMemory
	case ranOut(record.OutOfTime):
		return OutOfTime
	case final.State == record.Completed:
		return Completed
	default:
		return Failed
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
