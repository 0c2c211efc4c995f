package workload

import (
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// activity is what a workload's CPU time says of the last interval.
type activity uint8

const (
	unknown activity = iota
	idle
	active
)

// count updates a workload's counters.
func (w *workload) count(f *files) activity {
	before := w.cpuMicros
	w.cpuMicros.update(f, cpuMicros.read)
	a := unknown
	if before.known && w.cpuMicros.known {
		if w.cpuMicros.sum == before.sum {
			return idle // A process must run to be throttled, or to die.
		}
		a = active
	}
	w.throttledPeriods.update(f, throttledPeriods.read)
	w.throttledMicros.update(f, throttledMicros.read)
	w.oomKills.update(f, oomKills.read)
	return a
}

// measure returns a workload's columns, with its counters as of the last count.
// Figures that share a file are read in turn, so that the file is read once.
func (w *workload) measure(f *files) frame.Readings {
	var r frame.Readings
	r.Set(snapshot.WorkloadInstance, w.instance)
	setCount := func(column frame.Column, t *tally) {
		if t.known {
			r.Set(column, t.count)
		}
	}
	setMemory := func(column frame.Column, amount gauge) {
		if n, ok := w.sources[memory].net(f, amount); ok {
			r.Set(column, n)
		}
	}
	setLimit := func(column frame.Column, l limit) {
		if l.known {
			r.Set(column, l.amount)
		}
	}

	setCount(snapshot.WorkloadCPUMicros, &w.cpuMicros)
	setCount(snapshot.WorkloadThrottledPeriods, &w.throttledPeriods)
	setCount(snapshot.WorkloadThrottledMicros, &w.throttledMicros)
	setLimit(snapshot.WorkloadCPULimit, w.cpuLimit(f))

	setMemory(snapshot.WorkloadMemoryBytes, workingSetBytes)
	setMemory(snapshot.WorkloadAnonymousBytes, anonymousBytes.read)
	setMemory(snapshot.WorkloadSharedBytes, sharedBytes.read)
	// Peaks fall at different times, so they can be neither added nor subtracted.
	if len(w.sources[memory].cgroups) == 1 && !w.hasNested {
		setMemory(snapshot.WorkloadPeakMemoryBytes, peakBytes.read)
	}
	setLimit(snapshot.WorkloadMemoryLimitBytes, w.limit(f, memory))
	setCount(snapshot.WorkloadOOMKills, &w.oomKills)
	return r
}

// net sums an amount over the source's cgroups, less the nested ones. Whatever
// cannot be read of a nested workload stays with the outer one.
func (s *source) net(f *files, amount gauge) (sum int64, known bool) {
	for _, g := range s.cgroups {
		if n, ok := amount(f, g); ok {
			sum, known = sum+n, true
		}
	}
	for _, g := range s.nested {
		if n, ok := amount(f, g); ok {
			sum -= n
		}
	}
	return max(sum, 0), known
}
