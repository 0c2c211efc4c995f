package record

import (
	"slices"
	"time"
)

// SettleRepeatedHour chooses between the two readings of any time whose zone's clocks showed
// it twice. It puts the times in order, and then takes the shortest run that is as long as
// elapsed, which is zero if unknown. A time that is certain must be in UTC or a fixed zone.
func (a *Allocation) SettleRepeatedHour(elapsed time.Duration) {
	submits, starts, ends := readings(a.Submitted), readings(a.Started), readings(a.Ended)
	if submits[0] != submits[1] || starts[0] != starts[1] || ends[0] != ends[1] {
		var least []time.Duration
		for i := range 8 {
			submitted, started, ended := submits[i>>2], starts[i>>1&1], ends[i&1]
			run, wait := between(started, ended), between(submitted, started)
			if started.IsZero() {
				wait = between(submitted, ended)
			}
			const rounding = time.Minute
			cost := []time.Duration{fault(run < 0), fault(wait < 0), fault(run < elapsed-rounding), run, wait}
			if least == nil || slices.Compare(cost, least) < 0 {
				least, a.Submitted, a.Started, a.Ended = cost, submitted, started, ended
			}
		}
	}
	updates := readings(a.Updated)
	if a.Updated = updates[0]; a.Updated.Before(a.latest()) {
		a.Updated = updates[1]
	}
}

// readings returns the first and the last moment at which t's clocks showed what they did at t.
func readings(t time.Time) [2]time.Time {
	if t.Location() == time.UTC {
		return [2]time.Time{t, t}
	}
	from, until := t.ZoneBounds()
	_, offset := t.Zone()
	for _, shift := range [...]time.Duration{-time.Hour, time.Hour} {
		if other := t.Add(shift); other.Before(from) || !until.IsZero() && !other.Before(until) {
			if _, then := other.Zone(); time.Duration(offset-then)*time.Second == shift {
				return [2]time.Time{t.Add(min(shift, 0)), t.Add(max(shift, 0))}
			}
		}
	}
	return [2]time.Time{t, t}
}

// between is zero if either time is unknown.
func between(from, to time.Time) time.Duration {
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return to.Sub(from)
}

func fault(found bool) time.Duration {
	if found {
		return 1
	}
	return 0
}
