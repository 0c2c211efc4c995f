package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/shared/record"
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

	ran, paused := p.ran(), p.duration(suspended)
	span := ran + paused
	if p.row[start] == "" && !a.Ended.IsZero() {
		a.Started = a.Ended.Add(-span)
	}
	if p.row[end] == "" && !a.Started.IsZero() && (a.State.Ended() || a.State == "") {
		a.Ended = a.Started.Add(span)
	}
	a.SettleRepeatedHour(span)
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
		if a.Ended.Before(a.Started) {
			a.Ended = a.Started
		}
		length := a.Ended.Sub(a.Started)
		if p.text(elapsed)+p.text(elapsedRaw) != "" {
			switch unit := max(precision(p.row[start]), precision(p.row[end])); {
			case unit > time.Minute && (length-span).Abs() > time.Minute:
				p.fail(errors.New("its Start and End have lost their time of day, and disagree with Elapsed: in a spreadsheet, format them as YYYY-MM-DD hh:mm:ss"))
			case p.row[suspended] == "" && length-ran >= unit:
				paused = length - ran
			}
		}
		if paused <= length { // More is the time of a suspension that the database never saw end.
			noteSuspension(a, paused)
		}
	case a.State == record.Suspended: // Exact for a first suspension, as the time elapsed stands still in one.
		a.Ended, a.Updated = time.Time{}, a.Started.Add(ran)
	default:
		a.Ended, a.Updated = time.Time{}, a.Started.Add(span)
		noteSuspension(a, paused)
	}
}

// settleStart tells a job that never ran from one whose start is unknown, where the columns do not.
func (p *parser) settleStart(a *record.Allocation) {
	noStart := p.row[start] == ""
	switch {
	case a.Started.IsZero():
		if noStart && !a.State.Waits() && (a.State.Holds() || p.ran() > 0) {
			p.fail(errors.New("the job has not ended, so without Start its hours cannot be placed: export with " + goodExport))
		}
	case a.Started.Equal(a.Ended) && p.text(allocTRES)+p.text(nodeList) == "" && (a.State == record.Killed || a.State == "" && noStart):
		a.Started = time.Time{} // It was cancelled while it waited.
	}
}

func (p *parser) ran() time.Duration {
	return cmp.Or(p.units(elapsedRaw, time.Second), p.duration(elapsed))
}

// noteSuspension states for how long a run was suspended, since the database does not say when.
func noteSuspension(a *record.Allocation, total time.Duration) {
	if total >= time.Second {
		addLabel(a, record.SuspendedLabel, strconv.FormatInt(int64(total/time.Second), 10))
	}
}

// addLabel changes a copy of the labels, since jobs share theirs.
func addLabel(a *record.Allocation, key, value string) {
	labels := map[string]string{key: value}
	maps.Copy(labels, a.Labels)
	a.Labels = labels
}

// suspension returns the records of a job that is suspended: as it ran, and as it is.
func suspension(a record.Allocation) (before, now record.Allocation) {
	now = a.Suspend()
	a.State, a.Updated, a.Nodes = record.Running, a.Started, slices.Clone(a.Nodes)
	return a, now
}
