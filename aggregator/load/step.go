package load

import (
	"math/bits"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// ReachMillis is the longest that a snapshot can speak for, and the longest gap
// over which a counter still gives a rate.
const ReachMillis = 2 * int64(snapshot.MaxInterval/1e6)

var (
	stampKey = frame.Key{Kind: snapshot.Stamp}
	hostKey  = frame.Key{Kind: snapshot.Host}
)

// Step is a node's snapshot together with the one before it.
type Step struct {
	After   frame.Frame
	before  frame.Frame
	elapsed int64 // Milliseconds by the node's monotonic clock. 0 if before is no baseline.
}

// Between pairs two snapshots. If the first is empty, long ago or from another
// boot, rates are unknown and levels are still known.
func Between(before, after frame.Frame) Step {
	was, is := before.Find(stampKey), after.Find(stampKey)
	elapsed, ok := growth(was, is, snapshot.StampUptimeMillis)
	if !ok || elapsed > ReachMillis || !same(was, is, snapshot.StampBoot) {
		return Step{After: after}
	}
	return Step{After: after, before: before, elapsed: elapsed}
}

// Change is one part's readings at both ends of a step.
type Change struct {
	frame.Readings // At the end.
	before         frame.Readings
	elapsed        int64
}

// Part returns the change in the i'th part of the later snapshot.
func (s Step) Part(i int) Change {
	c := Change{Readings: s.After.At(i), elapsed: s.elapsed}
	if s.before.SharesParts(s.After) {
		c.before = s.before.At(i)
	} else {
		c.before = s.before.Find(s.After.Parts[i].Key)
	}
	return c
}

// Host returns the change in the host's readings.
func (s Step) Host() Change {
	if i, ok := s.After.Index(hostKey); ok {
		return s.Part(i)
	}
	return Change{}
}

// Rate returns a counter's growth per second. It is unknown across a reset.
func (c Change) Rate(counter frame.Column) (int64, bool) {
	grown, ok := growth(c.before, c.Readings, counter)
	if !ok || c.elapsed == 0 {
		return 0, false
	}
	return scale(grown, 1000, c.elapsed)
}

// RateWhile is Rate for a counter that starts afresh whenever the identity column changes.
func (c Change) RateWhile(counter, identity frame.Column) (int64, bool) {
	if !same(c.before, c.Readings, identity) {
		return 0, false
	}
	return c.Rate(counter)
}

// CPUShares divides a host's CPU time, in millionths.
type CPUShares struct{ Busy, IOWait, Steal int64 }

// CPU returns how the host's processors spent the step, unless the counters are impossible.
func (c Change) CPU() (CPUShares, bool) {
	cpus, ok := c.Get(snapshot.HostCPUs)
	if !ok || c.elapsed == 0 || !same(c.before, c.Readings, snapshot.HostCPUs) {
		return CPUShares{}, false
	}
	// Ticks are hundredths of a second. Allow double, and a little for readings not taken quite on time.
	possible := min(cpus, 1<<20) * (c.elapsed/5 + 10)

	var busy, iowait, steal, total int64
	for column := snapshot.HostCPUUser; column <= snapshot.HostCPUSteal; column++ {
		was, _ := c.before.Get(column)
		is, known := c.Get(column)
		ticks := is - was
		if !known || !c.before.Columns().Has(column) || ticks > possible {
			return CPUShares{}, false
		}
		switch column {
		case snapshot.HostCPUSteal: // Leaps either way on virtual machines.
			steal = max(ticks, 0)
		case snapshot.HostCPUIOWait, snapshot.HostCPUIdle: // The kernel moves a little from one to the other.
			if ticks < -possible {
				return CPUShares{}, false
			}
			if column == snapshot.HostCPUIOWait {
				iowait = max(ticks, 0)
			}
		default:
			if ticks < 0 {
				return CPUShares{}, false
			}
			busy += ticks
		}
		total += max(ticks, 0)
	}
	if total == 0 || total > possible {
		return CPUShares{}, false
	}
	const whole = snapshot.Whole
	return CPUShares{Busy: busy * whole / total, IOWait: iowait * whole / total, Steal: steal * whole / total}, true
}

func growth(before, after frame.Readings, c frame.Column) (int64, bool) {
	was, knew := before.Get(c)
	is, knows := after.Get(c)
	return is - was, knew && knows && is >= was
}

// same reports whether a column is unchanged, which includes staying unknown.
func same(before, after frame.Readings, c frame.Column) bool {
	was, knew := before.Get(c)
	is, knows := after.Get(c)
	return was == is && knew == knows
}

// scale returns v × times ÷ by, for numbers that are not negative, unless that is undefined or too large.
func scale(v, times, by int64) (int64, bool) {
	high, low := bits.Mul64(uint64(v), uint64(times))
	if high >= uint64(by) {
		return 0, false
	}
	quotient, _ := bits.Div64(high, low, uint64(by))
	return int64(quotient), int64(quotient) >= 0
}
