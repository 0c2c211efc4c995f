package yarn

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// settleEvery is how often a running application's remainder is charged.
const settleEvery = 15 * time.Minute

// account is what has been said about one application, and what that has charged it.
type account struct {
	app  record.Allocation // Its own record.
	seen time.Time         // Its last poll.
	open map[string]*part  // Its containers and what it waits for, by id.

	charged amounts   // The resource-seconds of all its records so far.
	settled time.Time // Where the next remainder starts.
	cursor  string    // As its own record carries it. Emptied when the open records no longer imply the charge.

	// What has ended is returned until a poll asks from a later time, which shows that it is stored.
	closed []record.Allocation
	since  time.Time
}

func newAccount() *account { return &account{open: map[string]*part{}, charged: amounts{}} }

// update brings the account up to a new sight of its application.
func (b *account) update(a *app, nodes reports, since time.Time) *account {
	if b.forget(since); b.app.State.Ended() {
		return b
	}
	if !b.app.Started.IsZero() { // It waits again while a new ResourceManager recovers it.
		if a.Started = b.app.Started; a.State.Waits() {
			a.State = record.Running
		}
	}
	if a.State.Ended() && b.app.Started.IsZero() {
		b.app, b.since = whole(a, b.app.Updated), since
		return b
	}
	if a.State.Ended() {
		b.seen = source.Earliest(b.seen, a.now)
	}
	a.now = source.Latest(a.now, b.seen)

	b.follow(a, nodes)
	b.settled = cmp.Or(b.settled, a.Started)
	if a.State.Ended() || a.State == record.Running && a.now.Sub(b.settled) >= settleEvery {
		b.settle(a)
	}
	b.seen, b.since = a.now, since
	b.describe(a)
	return b
}

// whole is the one record of an application that was never seen running. It holds its mean size.
func whole(a *app, updated time.Time) record.Allocation {
	one := a.Allocation
	one.Resources, one.Updated = resource.Vector{}, source.Latest(a.Ended, updated)
	if !a.Started.IsZero() && a.Ended.After(a.Started) {
		one.Resources = a.total.vector(1 / a.Ended.Sub(a.Started).Seconds())
	}
	return one
}

// settle charges what YARN has counted beyond the records, spread evenly since the last time.
func (b *account) settle(a *app) {
	if !a.now.After(b.settled) {
		return
	}
	gap, seconds := maps.Clone(a.total), a.now.Sub(b.settled).Seconds()
	gap.add(b.charged, -1)
	if size := gap.vector(1 / seconds); len(size) > 0 {
		rest := a.part(a.ID+"/remainder/"+strconv.FormatInt(b.settled.UnixMilli(), 10), outcomeOf(a.State), size)
		rest.Started, rest.Ended, rest.Updated = b.settled, a.now, a.now
		b.charged.hold(size, seconds)
		b.closed, b.cursor = append(b.closed, rest), ""
	}
	b.settled = a.now
}

// describe renews the application's own record. Once it runs, its parts hold the resources.
func (b *account) describe(a *app) {
	next := a.Allocation
	switch next.Resources = (resource.Vector{}); a.State {
	case record.Pending:
		next.Resources, next.Updated = a.pending, a.Submitted
	case record.Running:
		if b.cursor == "" {
			b.cursor = cursor{At: b.seen, Settled: b.settled, Charged: b.charged}.String()
		}
		next.Labels, next.Updated = map[string]string{cursorLabel: b.cursor}, a.Started
		maps.Copy(next.Labels, a.Labels)
	}
	b.app = revise(b.app, next, a.now)
}

// abandon ends an application that YARN has forgotten, at the last sight of it.
func (b *account) abandon(since time.Time) {
	if b.forget(since); b.app.State.Ended() {
		return
	}
	const reason = "unknown: YARN no longer lists the application"
	for _, id := range slices.Sorted(maps.Keys(b.open)) {
		b.end(b.open[id], record.Killed, reason)
	}
	b.open, b.since = nil, since
	b.app = ended(b.app, b.seen, record.Killed, reason)
}

func (b *account) stored(since time.Time) bool { return since.After(b.since) }

func (b *account) forget(since time.Time) {
	if b.stored(since) {
		b.closed = nil
	}
}

// appendTo puts the cursor first. If only some of the records are stored, that may cost a charge but cannot repeat one.
func (b *account) appendTo(all []record.Allocation) []record.Allocation {
	all = append(append(all, b.app), b.closed...)
	for _, id := range slices.Sorted(maps.Keys(b.open)) {
		all = append(all, b.open[id].Allocation)
	}
	return all
}
