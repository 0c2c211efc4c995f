package accounts_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func minute(m int) time.Time { return epoch.Add(time.Duration(m) * time.Minute) }

func between(from, to int) ledger.Span {
	return ledger.Span{From: minute(from).UnixMilli(), To: minute(to).UnixMilli()}
}

// testingT is what tests and property tests have in common.
type testingT interface {
	require.TestingT
	Context() context.Context
}

// fixture is the aggregator's state on a real store, with a clock that tests set.
type fixture struct {
	*accounts.Accounts
	t        testingT
	store    *store.Store
	fleet    *fleet.Fleet
	now      time.Time
	rules    ledger.Rules
	settings accounts.Settings
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	s, err := store.Open(t.TempDir(), 0, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// newFixture empties a store, which is much quicker than opening another.
func newFixture(t testingT, s *store.Store) *fixture {
	var all store.Batch
	r := s.Read()
	require.NoError(t, r.Scan(nil, nil, func(key, _ []byte) error {
		all.Delete(bytes.Clone(key))
		return nil
	}))
	r.Close()
	require.NoError(t, s.Write(&all))
	f := &fixture{t: t, store: s, now: minute(10_000)}
	f.restart()
	return f
}

// restart forgets everything that is not in the store.
func (f *fixture) restart() {
	h, err := history.Open(f.store, history.Retention{}, func() time.Time { return f.now })
	require.NoError(f.t, err)
	m := meter.Open(f.store, time.Minute.Milliseconds())
	f.fleet, err = fleet.Open(f.store, h, m, f.rules, refusal.NewCounter(zerolog.Nop()))
	require.NoError(f.t, err)
	f.Accounts, err = accounts.Open(f.store, m, f.fleet, f.settings, f.now)
	require.NoError(f.t, err)
}

func (f *fixture) apply(change accounts.Change) accounts.Result {
	// Through the wire, so that the ledger shares no memory with the test.
	require.NoError(f.t, change.Records.Normalize())
	change.Arrived = f.now
	var copied accounts.Change
	require.NoError(f.t, wire.Decode(string(wire.Append(nil, &change, accounts.FormatChange)), &copied, accounts.FormatChange))
	result, err := f.Apply(f.t.Context(), &copied)
	require.NoError(f.t, err)
	return result
}

func (f *fixture) send(allocations ...record.Allocation) {
	f.apply(accounts.Change{Records: record.Batch{Allocations: allocations}})
}

func (f *fixture) importAs(id uint64, records record.Batch) accounts.Result {
	return f.apply(accounts.Change{Records: records, Part: accounts.Part{Import: id, Name: "file", Parts: 1}})
}

func (f *fixture) queues(scope ledger.Scope) map[string]*ledger.Queue {
	byPath := map[string]*ledger.Queue{}
	for _, q := range f.Queues(f.Hosts(f.now, ""), scope, f.now) {
		byPath[q.Path] = q
	}
	return byPath
}

// usage returns each user's usage in a span.
func (f *fixture) usage(span ledger.Span) map[string]*ledger.Usage {
	groups, err := accounts.Sum(f.t.Context(), f.Accounts, accounts.Query[string]{
		Edges: []int64{span.From, span.To}, Now: f.now, NeedsPending: true, Group: func(a *ledger.Account) (string, bool) { return a.User, true },
	})
	require.NoError(f.t, err)
	byUser := map[string]*ledger.Usage{}
	for user, steps := range groups {
		byUser[user] = steps[0]
	}
	return byUser
}

func (f *fixture) reconcile(span ledger.Span) accounts.FleetTime {
	steps, err := f.Reconcile(f.t.Context(), []int64{span.From, span.To}, f.now)
	require.NoError(f.t, err)
	return steps[0]
}

// minutesOf returns a total as minutes of one core or device.
func minutesOf(t ledger.Totals, d load.Dimension) float64 {
	return t.Standard[d].Float() / resource.Milli / 60_000
}
