package accounts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

var (
	someQueues = []string{"", "a", "a.x", "a.y", "a.y.deep", "b"}
	someUsers  = []string{"", "ada", "bob"}
)

// anyRecord draws from so few ids and times that records contradict one another in every way.
func anyRecord(t *rapid.T) record.Allocation {
	at := func(name string) time.Time {
		if m := rapid.SampledFrom([]int{-1, 0, 30, 60, 500, 3000, 9999}).Draw(t, name); m >= 0 {
			return minute(m)
		}
		return time.Time{}
	}
	a := record.Allocation{
		ID: rapid.SampledFrom([]string{"1", "2", "3", "4"}).Draw(t, "id"), Job: rapid.SampledFrom([]string{"", "1", "j"}).Draw(t, "job"),
		Cluster: rapid.SampledFrom([]string{"", "", "c"}).Draw(t, "cluster"), Queue: rapid.SampledFrom(someQueues).Draw(t, "queue"),
		User: rapid.SampledFrom(someUsers).Draw(t, "user"), Partition: rapid.SampledFrom([]string{"", "p"}).Draw(t, "partition"),
		State: rapid.SampledFrom(record.States).Draw(t, "state"), Opportunistic: rapid.IntRange(0, 9).Draw(t, "opportunistic") == 9,
		Nodes:     slices.Clone([]string{"n1", "n2", "n3"}[:rapid.IntRange(0, 3).Draw(t, "nodes")]),
		Resources: resource.Vector{resource.CPU: rapid.Int64Range(0, 7).Draw(t, "cpu"), resource.Memory: 1 << 50, "licence": rapid.Int64Range(0, 1).Draw(t, "licence")},
		Submitted: at("submitted"), Started: at("started"), Updated: at("updated"),
	}
	if a.State.Ended() {
		a.Ended = at("ended")
	}
	return a
}

func anyRecords(t *rapid.T, name string) []record.Allocation {
	return rapid.SliceOfN(rapid.Custom(anyRecord).Filter(func(a record.Allocation) bool { return a.Normalize() == nil }), 0, 14).Draw(t, name)
}

// figures is everything that the ledger can be asked, as text.
func (f *fixture) figures() map[string]string {
	all := map[string]string{}
	totals := func(ts ...ledger.Totals) (text string) {
		for _, t := range ts {
			text += fmt.Sprint(t.Standard, t.Custom)
		}
		return text
	}
	tally := func(t *ledger.Tally) string {
		return fmt.Sprint(t.Counts, totals(t.Allocated, t.Pending, t.Reserved, t.Opportunistic, t.Preempted))
	}
	for _, scope := range []ledger.Scope{{}, {User: "ada"}, {Partition: "p"}, {Cluster: "c"}} {
		for path, q := range f.queues(scope) {
			all[fmt.Sprint("queue ", scope, path)] = tally(&q.Tally)
		}
	}
	for _, name := range []string{"n1", "n2", "n3"} {
		var sum ledger.Tally
		for _, h := range f.Hosts(f.now, name) {
			sum.Merge(&h.Tally)
		}
		all["node "+name] = tally(&sum)
	}
	for _, span := range []ledger.Span{between(0, 20_000), between(45, 501)} {
		for user, u := range f.usage(span) {
			all[fmt.Sprint("usage ", span, user)] = fmt.Sprint(totals(u.Allocated, u.Provisional, u.Suspended, u.Pending), u.WaitingMillis, u.Started, u.StartedWait)
		}
	}
	for _, job := range []string{"1", "j"} {
		runs, err := f.RunsOf(f.t.Context(), job)
		require.NoError(f.t, err)
		for i, run := range runs {
			all[fmt.Sprint("job ", job, i)] = fmt.Sprint(*run.Allocation, run.Span())
		}
	}
	return all
}

func TestOrderRepeatsAndRestartsChangeNothing(t *testing.T) {
	s := openStore(t)
	rapid.Check(t, func(t *rapid.T) {
		records := anyRecords(t, "records")
		f := newFixture(t, s)
		f.send(records...)
		want := f.figures()
		checkInvariants(t, f)

		f = newFixture(t, s)
		again := slices.Concat(records, records[:rapid.IntRange(0, len(records)).Draw(t, "repeats")])
		for again = rapid.Permutation(again).Draw(t, "order"); len(again) > 0; {
			n := rapid.IntRange(1, min(len(again), 4)).Draw(t, "batch")
			f.send(again[:n]...)
			if again = again[n:]; rapid.IntRange(0, 3).Draw(t, "restart") == 0 {
				f.restart()
			}
		}
		require.Equal(t, want, f.figures())
	})
}

func checkInvariants(t *rapid.T, f *fixture) {
	all := f.queues(ledger.Scope{})
	// The empty user cannot be asked for alone, so its part is what a queue has beyond the others'.
	ada, bob := f.queues(ledger.Scope{User: "ada"}), f.queues(ledger.Scope{User: "bob"})
	for path, q := range all {
		var children, users ledger.Tally
		for other, child := range all {
			if strings.HasPrefix(other, path+".") && !strings.Contains(other[len(path)+1:], ".") {
				children.Merge(&child.Tally)
			}
		}
		for _, own := range []*ledger.Queue{ada[path], bob[path]} {
			if own != nil {
				users.Merge(&own.Tally)
			}
		}
		for _, run := range f.Open() {
			if run.Queue == path {
				children.Post(run.Entry(), &run.Entry().Resources, 1)
			}
			if run.User == "" && ledger.Under(run.Queue, path) {
				users.Post(run.Entry(), &run.Entry().Resources, 1)
			}
		}
		for _, parts := range []*ledger.Tally{&children, &users} {
			assert.Equal(t, q.Counts[:ledger.CountCompleted], parts.Counts[:ledger.CountCompleted], path)
			assert.Equal(t, q.Allocated.NonZero(), parts.Allocated.NonZero(), path)
			assert.Equal(t, q.Pending.NonZero(), parts.Pending.NonZero(), path)
			assert.Equal(t, q.Reserved.NonZero(), parts.Reserved.NonZero(), path)
			for c, n := range parts.Counts {
				assert.True(t, 0 <= n && n <= q.Counts[c], "%s: count %d", path, c)
			}
		}
		for _, totals := range []ledger.Totals{q.Allocated, q.Pending, q.Reserved, q.Opportunistic, q.Preempted} {
			for name, sum := range totals.All {
				assert.GreaterOrEqual(t, sum.High, int64(0), "%s: %s", path, name)
			}
		}
		assert.Equal(t, q.Counts[ledger.CountLaunched], q.Sum(ledger.CountStarting, ledger.CountPreempted), path)
	}
}

func TestUndoRestoresEveryFigure(t *testing.T) {
	s := openStore(t)
	rapid.Check(t, func(t *rapid.T) {
		before, mistake, after := anyRecords(t, "before"), anyRecords(t, "mistake"), anyRecords(t, "after")
		mistake = append(mistake, before[:len(before)/2]...)
		f := newFixture(t, s)
		f.send(before...)
		f.importAs(2, record.Batch{Allocations: after})
		want := f.figures()

		f = newFixture(t, s)
		f.send(before...)
		wrong := record.Batch{Allocations: mistake, Queues: []record.Queue{{Queue: "wrong"}}, Nodes: []record.Node{{Name: "wrong"}}}
		f.importAs(1, wrong)
		once := f.figures()
		require.Zero(t, f.importAs(1, wrong).New)
		require.Equal(t, once, f.figures())
		f.importAs(2, record.Batch{Allocations: after})
		f.restart()
		f.apply(accounts.Change{Undo: 1})
		require.Equal(t, want, f.figures())
		require.Empty(t, f.Hosts(f.now, "wrong"))
		f.restart()
		require.Equal(t, want, f.figures())
	})
}
