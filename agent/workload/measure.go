package workload

import (
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// measure reads a workload's columns. Figures that share a file are read one
// after another, so that the file is read once.
func (w *workload) measure(f *files, limits *limits) frame.Readings {
	var r frame.Readings
	r.Set(snapshot.WorkloadInstance, w.instance)
	setCount := func(column frame.Column, t *tally, counter gauge) {
		if n, ok := t.read(f, counter); ok {
			r.Set(column, n)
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

	setCount(snapshot.WorkloadCPUMicros, &w.cpuMicros, cpuMicros.read)
	setCount(snapshot.WorkloadThrottledPeriods, &w.throttledPeriods, throttledPeriods.read)
	setCount(snapshot.WorkloadThrottledMicros, &w.throttledMicros, throttledMicros.read)
	setLimit(snapshot.WorkloadCPULimit, limits.cpu(w))

	setMemory(snapshot.WorkloadMemoryBytes, workingSetBytes)
	setMemory(snapshot.WorkloadAnonymousBytes, anonymousBytes.read)
	setMemory(snapshot.WorkloadSharedBytes, sharedBytes.read)
	// Peaks fall at different times, so they can be neither added nor subtracted.
	if len(w.sources[memory].cgroups) == 1 && !w.hasNested {
		setMemory(snapshot.WorkloadPeakMemoryBytes, peakBytes.read)
	}
	setLimit(snapshot.WorkloadMemoryLimitBytes, limits.of(w, memory))
	setCount(snapshot.WorkloadOOMKills, &w.oomKills, oomKills.read)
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
