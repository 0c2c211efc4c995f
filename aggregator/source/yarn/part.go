package yarn

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// part is an open record, which is part of the account's charge up to a time.
type part struct {
	record.Allocation
	through time.Time
}

// follow charges the parts that are still there up to now, and ends the others.
func (b *account) follow(a *app, nodes reports) {
	gone := b.open
	b.open = make(map[string]*part, len(gone))
	for _, next := range b.parts(a, nodes) {
		p := cmp.Or(b.open[next.ID], gone[next.ID])
		if p == nil {
			p = &part{Allocation: next, through: next.Started}
		} else if !next.State.Waits() && !maps.Equal(p.Resources, next.Resources) {
			b.cursor = ""
		}
		b.charge(p, source.Latest(a.now, p.through))
		next.Submitted, next.Started, next.Opportunistic = p.Submitted, p.Started, p.Opportunistic || next.Opportunistic
		p.Allocation, b.open[next.ID] = revise(p.Allocation, next, a.now), p
		delete(gone, next.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		state, reason := nodes.outcome(id)
		b.end(gone[id], cmp.Or(state, outcomeOf(a.State)), reason)
	}
}

// parts returns a record for everything that a running application holds or waits for.
func (b *account) parts(a *app, nodes reports) []record.Allocation {
	if a.State != record.Running {
		return nil
	}
	parts := make([]record.Allocation, 0, len(a.containers)+2)
	for _, c := range a.containers {
		one := a.part(c.id, record.Running, c.size)
		if one.Workload, one.Partition, one.Opportunistic = "yarn/"+c.id, c.partition, nodes.containers[c.id].opportunistic; c.node != "" {
			one.Nodes = []string{c.node}
		}
		// One that the last poll did not show may have been charged before it, as happens around a failover.
		one.Started = source.Latest(c.started, b.seen)
		one.Updated = one.Started
		parts = append(parts, one)
	}
	add := func(name string, state record.State, size resource.Vector) {
		if one := a.part(a.ID+"/"+name, state, size); len(size) > 0 {
			if one.Submitted, one.Updated = a.now, a.now; !state.Waits() {
				one.Started = a.now
			}
			parts = append(parts, one)
		}
	}
	if !a.listed {
		add("containers", record.Running, a.allocated)
	}
	add("pending", record.Pending, a.pending)
	add("reserved", record.Reserved, a.reserved)
	return parts
}

// charge moves a part's charge to a time, which is earlier if the part turns out to have ended by then.
func (b *account) charge(p *part, until time.Time) {
	if !p.State.Waits() {
		b.charged.hold(p.Resources, until.Sub(p.through).Seconds())
		p.through = until
	}
}

// end ends a part when it was last seen. What it held after that is in the remainder.
func (b *account) end(p *part, state record.State, reason string) {
	last := ended(p.Allocation, b.seen, state, reason)
	b.charge(p, last.Ended)
	b.closed, b.cursor = append(b.closed, last), ""
}

func ended(a record.Allocation, at time.Time, state record.State, reason string) record.Allocation {
	a.State, a.Reason, a.Ended = state, reason, source.Latest(at, a.Started, a.Submitted)
	a.Updated = source.Latest(a.Ended, a.Updated)
	return a
}

// outcomeOf is how a part of an application is taken to have ended when nothing else tells.
func outcomeOf(application record.State) record.State {
	if application.Ended() {
		return application
	}
	return record.Completed
}

// revise returns next with the time from which it holds: now, if it changes an earlier record.
func revise(earlier, next record.Allocation, now time.Time) record.Allocation {
	switch {
	case earlier.ID == "":
	case earlier.State == next.State && earlier.Queue == next.Queue && earlier.Partition == next.Partition &&
		earlier.Opportunistic == next.Opportunistic && maps.Equal(earlier.Resources, next.Resources) && maps.Equal(earlier.Labels, next.Labels):
		return earlier
	case earlier.State.Waits() && next.State == record.Running:
		next.Updated = source.Latest(next.Started, earlier.Updated)
	default:
		next.Updated = source.Latest(now, earlier.Updated.Add(time.Millisecond))
	}
	return next
}
