package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const name = "n"

var (
	epoch  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	always = history.Span{To: 1 << 50}
)

func second(s int) time.Time { return epoch.Add(time.Duration(s) * time.Second) }

type fixture struct {
	*fleet.Fleet
	t        *testing.T
	store    *store.Store
	history  *history.History
	meter    *meter.Meter
	refusals *refusal.Counter
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	s, err := store.Open(t.TempDir(), 0, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	f := &fixture{t: t, store: s, refusals: refusal.NewCounter(zerolog.Nop())}
	f.crash()
	return f
}

// crash forgets everything that is not in the store.
func (f *fixture) crash() {
	var err error
	f.history, err = history.Open(f.store, history.Retention{}, time.Now)
	require.NoError(f.t, err)
	f.meter = meter.Open(f.store, 0)
	f.Fleet, err = fleet.Open(f.store, f.history, f.meter, nil, f.refusals)
	require.NoError(f.t, err)
}

func (f *fixture) send(snapshots ...*snapshot.Snapshot) {
	for _, s := range snapshots {
		msg, err := s.Encode()
		require.NoError(f.t, err)
		require.NoError(f.t, f.Accept(name, msg, time.UnixMilli(s.Time)))
	}
}

func (f *fixture) ask(n *sim.Node, previous uint64, at int) receipt.Receipt {
	return f.Answer(name, receipt.Inquiry{Run: n.Run, PreviousRun: previous, About: []uint64{n.Run}}, second(at))
}

// seconds returns when the snapshots in history were taken.
func (f *fixture) seconds() (seconds []int) {
	require.NoError(f.t, f.history.Snapshots(name, history.NodeLoad, always, func(b history.Bucket) error {
		seconds = append(seconds, int(b.From-epoch.UnixMilli())/1000)
		return nil
	}))
	return seconds
}

func (f *fixture) node(at int) fleet.Node { return f.Nodes(second(at), nil)[0] }

func TestOnlyAFlushMakesASnapshotStored(t *testing.T) {
	f, n := newFixture(t), sim.NewNode(sim.Small, 0)
	first, _, third := n.Next(second(0)), n.Next(second(10)), n.Next(second(20))
	f.send(first)
	require.NoError(t, f.Flush())
	f.send(third)
	one, holed := receipt.Ranges{{First: 1, Last: 1}}, receipt.Ranges{{First: 1, Last: 1}, {First: 3, Last: 3}}
	assert.Equal(t, receipt.Progress{Received: holed, Stored: one}, f.ask(n, 0, 21).Runs[n.Run])
	assert.EqualValues(t, 1, f.node(21).Missing)

	f.crash()
	assert.Equal(t, receipt.Progress{Received: one, Stored: one}, f.ask(n, 0, 22).Runs[n.Run])
	assert.Equal(t, []int{0}, f.seconds())
}

func TestABacklogIsKeptAfterTheClockHasBeenFarAhead(t *testing.T) {
	const yearsLater = 100_000_000
	f, first, next := newFixture(t), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 0)
	f.send(first.Next(second(0)), first.Next(second(yearsLater)))
	f.ask(first, 0, 20)

	backlog := next.Next(second(100))
	require.Empty(t, f.ask(next, first.Run, 200).Refusal)
	f.send(backlog)
	assert.Equal(t, []int{0, 100, yearsLater}, f.seconds())
}

func TestASilentNodeIsNotIdle(t *testing.T) {
	f, n := newFixture(t), sim.NewNode(sim.Small, 0)
	f.send(n.Next(second(0)), n.Next(second(10)))
	assert.Equal(t, fleet.Up, f.node(35).Status)
	silent := f.node(45)
	assert.Equal(t, fleet.Silent, silent.Status)
	assert.Zero(t, silent.Step.Sample().Load())
	assert.Nil(t, silent.Running)
}

func TestTwoLiveMachinesAreNeverBlended(t *testing.T) {
	f, first, other := newFixture(t), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 1)
	var backlog []*snapshot.Snapshot
	for at := 0; at <= 40; at += 10 {
		f.send(first.Next(second(at)))
		backlog = append(backlog, other.Next(second(at+5)))
		f.send(backlog[len(backlog)-1])
	}
	assert.Equal(t, fleet.Clash, f.node(46).Status)
	answer := f.ask(other, 0, 46)
	assert.Contains(t, answer.Refusal, "two running agents")
	assert.Empty(t, answer.Runs[other.Run].Received, "its snapshots stay in its spool")

	// The first stops for good, and in time the other takes over, without its past.
	at := 46
	for ; f.ask(other, 0, at).Refusal != ""; at += 3 {
		require.Less(t, at, 140)
	}
	f.send(other.Next(second(at)))
	f.send(backlog...)
	assert.Equal(t, []int{0, 10, 20, 30, 40, 45, at}, f.seconds())
	assert.Equal(t, fleet.Up, f.node(at).Status)
}

func TestARestartOrRebootIsTheSameNode(t *testing.T) {
	f, first, restarted, diskless := newFixture(t), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 0)
	f.send(first.Next(second(0)))
	assert.Empty(t, f.ask(restarted, first.Run, 1).Refusal, "the same state folder needs no wait")
	f.send(restarted.Next(second(1)))

	held := diskless.Next(second(5))
	assert.Contains(t, f.ask(diskless, 0, 5).Refusal, "waiting")
	assert.Equal(t, fleet.Up, f.node(5).Status)
	assert.Empty(t, f.ask(diskless, 0, 32).Refusal)
	f.send(diskless.Next(second(35)), held)
	assert.Equal(t, []int{0, 1, 5, 35}, f.seconds())
	assert.Empty(t, f.refusals.Counts())
}

func TestTheAggregatorsOwnOutageDoesNotHandOverAName(t *testing.T) {
	f, first, other := newFixture(t), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 1)
	f.send(first.Next(second(0)))
	f.Listening(second(600))
	assert.NotEmpty(t, f.ask(other, 0, 601).Refusal)
	assert.Empty(t, f.ask(first, 0, 603).Refusal)
}

func TestBadSnapshotsAreCountedAndHarmNothing(t *testing.T) {
	f, n := newFixture(t), sim.NewNode(sim.Small, 0)
	good, err := n.Next(second(0)).Encode()
	require.NoError(t, err)
	cut, err := n.Next(second(10)).Encode()
	require.NoError(t, err)
	future, err := n.Next(second(200_000)).Encode()
	require.NoError(t, err)
	for _, msg := range [][]byte{nil, []byte("hello"), cut[:100], future, good} {
		require.NoError(t, f.Accept(name, msg, second(10)))
	}
	assert.Equal(t, []int{0}, f.seconds())
	assert.EqualValues(t, 3, f.refusals.Counts()[refusal.Malformed].Count)
	assert.Contains(t, f.refusals.Counts()[refusal.WrongClock].LastError, "check the clocks")
	assert.Equal(t, receipt.Ranges{{First: 1, Last: 2}}, f.ask(n, 0, 11).Runs[n.Run].Received,
		"the agent can drop what is damaged, and keeps what may only be early")
}

func TestOrderRepeatsAndCrashesChangeNothing(t *testing.T) {
	state := func(f *fixture) []any {
		allocations, err := f.Workloads(&ledger.Always, fleet.Any)
		require.NoError(t, err)
		require.Greater(t, len(allocations), 10)
		var use []ledger.Hour
		require.NoError(t, f.meter.Hours(name, ledger.Always, func(_ int64, h *ledger.Hour) { use = append(use, *h) }))
		for _, h := range use {
			for _, gpu := range h.GPUs {
				for i := range gpu.Phases {
					gpu.Phases[i].Energy = 0 // It is exact only where snapshots come in order.
				}
			}
		}
		stored, err := cbor.Marshal([]any{ledger.Jobs(allocations), use, f.Machines()})
		require.NoError(t, err)
		return []any{stored, len(f.node(2000).Running), f.node(2000).Missing, f.seconds()}
	}
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			n := sim.NewNode(sim.Shape{Seed: seed, GPUs: 4, Slots: 4, JobTime: 3 * time.Minute, Interval: 10 * time.Second}, 0)
			var all []*snapshot.Snapshot
			for at := 0; at <= 2000; at += 10 {
				all = append(all, n.Next(second(at)))
			}
			orderly := newFixture(t)
			orderly.send(all...)

			f, rng := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			for unstored := slices.Clone(all); len(unstored) > 0; {
				f.send(all[rng.IntN(len(all))], unstored[rng.IntN(len(unstored))])
				switch rng.IntN(12) {
				case 0:
					f.crash()
				case 1, 2:
					require.NoError(t, f.Flush())
				}
				stored := f.ask(n, 0, 2000).Runs[n.Run].Stored
				unstored = slices.DeleteFunc(unstored, func(s *snapshot.Snapshot) bool { return stored.Has(s.Seq) })
			}
			assert.Equal(t, state(orderly), state(f))
		})
	}
}

// crowded is a snapshot with thousands of containers that no other has.
func crowded(seq int, user string) *snapshot.Snapshot {
	items := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector}}}
	for i := range 4000 {
		item := snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: fmt.Sprintf("docker/%064d", seq*4000+i)}}
		item.User = user
		item.Set(snapshot.WorkloadMemoryBytes, 1)
		items = append(items, item)
	}
	return snapshot.New(snapshot.Header{Run: 1, Seq: uint64(seq), Time: second(seq).UnixMilli()}, snapshot.Agent{Interval: time.Second}, items)
}

func TestAnyValidSnapshotCanBeStoredAndReadBack(t *testing.T) {
	const latin1 = "z\xfcrich"
	f := newFixture(t)
	for seq := range 6 {
		f.send(crowded(seq+1, latin1))
	}
	require.NoError(t, f.Flush())
	f.crash()
	all, err := f.Workloads(&ledger.Always, fleet.Any)
	require.NoError(t, err)
	require.Len(t, all, 24_000)
	assert.Equal(t, latin1, all[0].User)

	later, err := f.Workloads(&ledger.Span{From: second(3600).UnixMilli(), To: always.To}, fleet.Any)
	require.NoError(t, err)
	assert.Empty(t, later, "a dead node's jobs do not run on")
}

func TestACopiedStateFolderDoesNotBlendTwoMachines(t *testing.T) {
	f, original, clone := newFixture(t), sim.NewNode(sim.Small, 0), sim.NewNode(sim.Small, 1)
	f.send(original.Next(second(0)))
	require.Empty(t, f.ask(clone, original.Run, 1).Refusal)
	var backlog []*snapshot.Snapshot
	for at := 5; at <= 25; at += 10 {
		s := clone.Next(second(at))
		s.PreviousRun = original.Run
		backlog = append(backlog, original.Next(second(at+5)))
		f.send(s, backlog[len(backlog)-1])
	}
	require.Empty(t, f.ask(original, 0, 200).Refusal)
	f.send(backlog...)
	assert.Equal(t, []int{0, 5, 15, 25, 30}, f.seconds())
}

func TestForgettingOldRangesInventsNoGaps(t *testing.T) {
	f, n := newFixture(t), sim.NewNode(sim.Small, 0)
	for at := range 4000 {
		if s := n.Next(second(at)); at < 1000 || at%2 == 1 {
			f.send(s)
		}
	}
	assert.EqualValues(t, 1024, f.node(4000).Missing)
}
