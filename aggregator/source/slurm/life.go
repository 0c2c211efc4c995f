package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Records order by their time, and Slurm's times are whole seconds. These delays put those of one second in order.
const (
	// The database's word on how a run ended follows the controller's, and an export's, which may say less.
	finalDelay = 100 * time.Millisecond
	// A requeued or resized job's next run follows the end of its last.
	nextRunDelay = 500 * time.Millisecond
)

// life reads a job's state and times. A missing start or end follows from the time elapsed.
func (p *parser) life(a *record.Allocation, zone *time.Location) {
	moment := func(c column) time.Time {
		return parse(p, c, func(text string) (time.Time, error) { return parseTime(text, zone) })
	}
	a.Submitted, a.Started, a.Ended = moment(submit), moment(start), moment(end)
	if at := moment(resized); !at.IsZero() { // Slurm accounts for each size as a run of its own.
		a.Submitted, a.Started = at, at
	}
	o := parse(p, state, func(text string) (outcome, error) {
		o, known := stateNamed(text)
		if !known && text != "" {
			return o, fmt.Errorf("%.40q is not one of Slurm's states, such as COMPLETED", text)
		}
		return o, nil
	})
	a.State, a.Reason = o.state, o.reason

	ran := cmp.Or(p.units(elapsedRaw, time.Second), p.duration(elapsed))
	span := ran + p.duration(suspended)
	if p.row[start] == "" && !a.Ended.IsZero() {
		a.Started = a.Ended.Add(-span)
	}
	if p.row[end] == "" && !a.Started.IsZero() && (a.State.Ended() || a.State == "") {
		a.Ended = a.Started.Add(span)
	}
	switch {
	case a.State.Waits(): // Its times are only expected.
		a.Started, a.Ended, a.Reason = time.Time{}, time.Time{}, p.text(reason)
		if !a.Submitted.IsZero() {
			a.Updated = a.Submitted.Add(nextRunDelay)
		}
	case p.row[nodeList] == noNodes && !a.Ended.IsZero():
		a.Started = time.Time{}
	case a.Started.IsZero():
	case a.State.Ended() && a.Ended.IsZero(): // The database missed its end.
		a.Ended = a.Started.Add(span)
	case a.State.Ended() || a.State == "" && !a.Ended.IsZero():
		a.Started, a.Ended = acrossClockChange(a.Started, a.Ended, span)
	case a.State == record.Suspended: // Exact for a first suspension, as the time elapsed stands still in one.
		a.Ended, a.Updated = time.Time{}, a.Started.Add(ran)
	default:
		a.Ended, a.Updated = time.Time{}, a.Started.Add(span)
	}
}

// suspension returns the records of a job that is suspended: as it ran, and as it is.
// Other jobs have its CPUs, and it keeps its memory and GPUs.
func suspension(a record.Allocation) (before, now record.Allocation) {
	before, now = a, a
	before.State, before.Updated = record.Running, a.Started
	now.Resources, now.Nodes, now.Labels = maps.Clone(a.Resources), slices.Clone(a.Nodes), maps.Clone(a.Labels)
	delete(now.Resources, resource.CPU)
	return before, now
}

// acrossClockChange settles local times from the hour that repeats when clocks go back,
// by choosing the readings that lie as far apart as the run was long.
func acrossClockChange(started, ended time.Time, span time.Duration) (time.Time, time.Time) {
	pairs := [...][2]time.Time{{started, ended}, {started, otherReading(ended)}, {otherReading(started), ended}}
	for _, pair := range pairs {
		if span > 0 && pair[1].Sub(pair[0]) == span {
			return pair[0], pair[1]
		}
	}
	for _, pair := range pairs {
		if !pair[1].Before(pair[0]) {
			return pair[0], pair[1]
		}
	}
	return started, started
}

// otherReading returns the other moment at which local clocks showed the same time, or t if there was none.
func otherReading(t time.Time) time.Time {
	_, offset := t.Zone()
	for _, shift := range [...]time.Duration{-time.Hour, time.Hour} {
		if _, then := t.Add(shift).Zone(); time.Duration(offset-then)*time.Second == shift {
			return t.Add(shift)
		}
	}
	return t
}
