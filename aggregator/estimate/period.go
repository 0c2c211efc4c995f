package estimate

import (
	"slices"
	"time"
)

const (
	day = 24 * time.Hour

	sameBurst   = 30 * time.Second // Runs submitted this close together, as an array's are, count once.
	fewestGaps  = 3
	newestGaps  = 50
	jitter      = 0.05 // Of the period.
	onTimeShare = 0.75
)

// Schedule is how often a pipeline is submitted.
type Schedule struct {
	Period time.Duration
	Last   time.Time // Its newest submission that was on time.
}

// Next returns the first time after now at which a run is due.
func (s Schedule) Next(now time.Time) time.Time {
	return s.Last.Add((max(now.Sub(s.Last), 0)/s.Period + 1) * s.Period)
}

// Schedule returns the pipeline's period, if it has one. Skipped turns, such as
// weekends, and a few extra runs do not hide it.
func (p *Pipeline) Schedule() (_ Schedule, ok bool) {
	times := make([]time.Time, len(p.Runs))
	for i, r := range p.Runs {
		times[i] = r.Submitted
	}
	slices.SortFunc(times, time.Time.Compare)
	times = slices.CompactFunc(times, func(a, b time.Time) bool { return a.Sub(b).Abs() < sameBurst })
	if times = times[max(len(times)-1-newestGaps, 0):]; len(times) <= fewestGaps {
		return Schedule{}, false
	}
	gaps := make([]time.Duration, len(times)-1)
	for i := range gaps {
		gaps[i] = times[i+1].Sub(times[i])
	}
	s := Schedule{Period: tidy(slices.Sorted(slices.Values(gaps))[len(gaps)/2])}
	var onTime float64
	for i, gap := range gaps {
		if turns := gap.Round(s.Period); turns > 0 && near(gap, turns, s.Period) {
			onTime, s.Last = onTime+1, times[i+1]
		}
	}
	return s, onTime >= onTimeShare*float64(len(gaps))
}

// tidy returns the roundest duration that a gap could have been meant to be.
func tidy(gap time.Duration) time.Duration {
	for _, unit := range []time.Duration{day, time.Hour, 5 * time.Minute, time.Minute} {
		if round := gap.Round(unit); near(gap, round, min(gap, unit)) {
			return round
		}
	}
	return gap.Round(time.Second)
}

func near(a, b, scale time.Duration) bool { return float64((a - b).Abs()) <= jitter*float64(scale) }
