package estimate

import (
	"math"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// Request is what to ask a scheduler for.
type Request struct {
	Nodes     int
	Resources resource.Vector // For each node or pod.
	GPUModel  string          // If the runs all had one, since their times and memory say nothing of another.
	TimeLimit time.Duration
	Basis     map[resource.Name]Basis // For each of the resources.
	TimeBasis Basis
}

// Basis is what a figure of a request rests on.
type Basis string

// The bases.
const (
	Measured Basis = "measured"
	Raised   Basis = "raised" // A run ran out of it, so the need is unknown and above that.
	AsAsked  Basis = "asked"  // Too few runs were measured, so it is what the newest asked for.
)

const (
	mib = 1 << 20

	// A request exceeds the highest need by the largest of three margins: this
	// share, the mean gap between the needs seen, and a fixed amount.
	marginShare  = 0.05
	memoryMargin = 128 * mib
	timeMargin   = 5 * time.Minute

	raiseFactor = 1.5 // Over a limit that a run hit.
)

// recommend makes a request from runs that count, in the order that they ended.
func recommend(runs []*Run, minRuns int) (Request, error) {
	done := completed(runs)
	if len(done) < minRuns {
		return Request{}, TooFewRuns{len(done), minRuns}
	}
	newest := done[len(done)-1]
	q := Request{Nodes: newest.Nodes, Resources: resource.Vector{}, Basis: map[resource.Name]Basis{}, TimeBasis: Measured}
	size := func(name resource.Name, need func(*Run) (int64, bool), cover func([]int64) int64) {
		var needs []int64
		for _, r := range done {
			if amount, ok := need(r); ok {
				needs = append(needs, amount)
			}
		}
		if len(needs) >= minRuns {
			q.Resources[name], q.Basis[name] = cover(needs), Measured
		} else if asked := newest.Asked[name]; asked > 0 {
			q.Resources[name], q.Basis[name] = asked, AsAsked
		}
	}
	size(resource.CPU, (*Run).cpuNeed, slices.Max)
	size(resource.GPU, (*Run).gpuNeed, slices.Max)
	for _, name := range []resource.Name{resource.Memory, resource.GPUMemory} {
		size(name, func(r *Run) (int64, bool) { return r.peak(name) }, func(needs []int64) int64 { return tidyBytes(withMargin(needs, memoryMargin)) })
	}
	if q.Resources[resource.GPU] == 0 {
		delete(q.Resources, resource.GPUMemory)
		delete(q.Basis, resource.GPUMemory)
	} else if !slices.ContainsFunc(done, func(r *Run) bool { return r.parts[0].GPUModel != newest.parts[0].GPUModel }) {
		q.GPUModel = newest.parts[0].GPUModel
	}

	durations := make([]time.Duration, len(done))
	for i, r := range done {
		durations[i] = r.durationWith(q)
	}
	q.TimeLimit = withMargin(durations, timeMargin)
	for _, r := range runs {
		if r.Outcome != Completed {
			q.exceed(r)
		}
	}
	q.TimeLimit = roundUp(q.TimeLimit, time.Minute)
	return q, nil
}

// exceed raises the request above what was too little for a run. The run's other figures are lower bounds too.
func (q *Request) exceed(r *Run) {
	memory, duration := r.Peak[resource.Memory], r.durationWith(*q)
	if r.Outcome == OutOfMemory {
		memory = scale(r.memoryBound(), raiseFactor)
	} else {
		duration = scale(max(duration, r.TimeLimit), raiseFactor)
	}
	if memory > q.Resources[resource.Memory] {
		q.Resources[resource.Memory], q.Basis[resource.Memory] = tidyBytes(memory), Raised
	}
	if duration > q.TimeLimit {
		q.TimeLimit, q.TimeBasis = duration, Raised
	}
}

// withMargin returns an amount that the next need is unlikely to pass. The mean
// gap is about how far a new highest value lands beyond the old one, and it
// shrinks as runs accumulate.
func withMargin[N ~int64](needs []N, least N) N {
	highest := slices.Max(needs)
	gap := (highest - slices.Min(needs)) / N(len(needs))
	return min(highest, largest) + max(scale(highest, marginShare), gap, least)
}

// largest keeps absurd records from overflowing.
const largest = 1 << 61

func scale[N ~int64](n N, factor float64) N { return N(min(math.Ceil(float64(n)*factor), largest)) }

// tidyBytes rounds up to a size that is easy to read, by less than a sixtieth of a large one.
func tidyBytes(bytes int64) int64 {
	if bytes > 64*1024*mib {
		return roundUp(bytes, 1024*mib)
	}
	return roundUp(bytes, 16*mib)
}
