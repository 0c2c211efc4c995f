package accounts_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// life is a record of one GPU-sized allocation, with times in minutes. A negative time is none.
func life(state record.State, gpus int64, submitted, started, ended, updated int) record.Allocation {
	at := func(m int) (t time.Time) {
		if m >= 0 {
			t = minute(m)
		}
		return t
	}
	return record.Allocation{
		ID: "1", User: "ada", State: state, Resources: resource.Vector{resource.GPU: gpus * resource.Milli},
		Submitted: at(submitted), Started: at(started), Ended: at(ended), Updated: at(updated),
	}
}

func inCluster(name string, a record.Allocation) record.Allocation {
	a.Cluster = name
	return a
}

func TestRecordsKeepTheirHistory(t *testing.T) {
	const pending, running, completed = record.Pending, record.Running, record.Completed
	s := openStore(t)
	for name, c := range map[string]struct {
		records                []record.Allocation
		held, waited, launched float64
	}{
		"its end alone":          {[]record.Allocation{life(completed, 2, 0, 10, 70, -1)}, 120, 10, 1},
		"every state":            {[]record.Allocation{life(pending, 2, 0, -1, -1, -1), life(running, 2, 0, 10, -1, 12), life(completed, 2, 0, 10, 70, 75)}, 120, 10, 1},
		"a resize":               {[]record.Allocation{life(running, 1, 0, 0, -1, -1), life(running, 3, 0, 0, -1, 20), life(completed, 3, 0, 0, 30, -1)}, 50, 0, 1},
		"it never started":       {[]record.Allocation{life(record.Killed, 2, 0, -1, 40, -1)}, 0, 40, 0},
		"a requeue":              {[]record.Allocation{life(record.Preempted, 1, 0, 5, 15, -1), life(pending, 1, 15, -1, -1, 16), life(completed, 1, 15, 40, 60, -1)}, 30, 30, 2},
		"an unreported end":      {[]record.Allocation{life(running, 1, 0, 0, -1, -1), life(pending, 1, 0, -1, -1, 10), life(completed, 1, 0, 30, 35, -1)}, 15, 20, 2},
		"a correction":           {[]record.Allocation{life(completed, 8, 0, 0, 60, -1), life(completed, 1, 0, 0, 30, 90)}, 30, 0, 1},
		"an end taken back":      {[]record.Allocation{life(record.Killed, 1, 0, 0, 10, -1), life(running, 1, 0, 0, -1, 20), life(completed, 1, 0, 0, 50, -1)}, 50, 0, 1},
		"it lasted no time":      {[]record.Allocation{life(completed, 1, 0, 5, 5, -1)}, 0, 5, 1},
		"it lasted for weeks":    {[]record.Allocation{life(completed, 1, -1, 0, 30_000, -1)}, 10_000, 0, 1},
		"it waits twice over":    {[]record.Allocation{life(pending, 1, 0, -1, -1, -1), life(pending, 1, 0, -1, -1, 9), life(completed, 2, 0, 10, 20, -1)}, 20, 10, 1},
		"a start after starting": {[]record.Allocation{life(record.Starting, 1, 0, -1, -1, 5), life(completed, 1, 0, 10, 20, -1)}, 15, 5, 1},
		"a bare suspension":      {[]record.Allocation{life(running, 1, 0, 0, -1, -1), life(record.Suspended, 1, -1, -1, -1, 30), life(completed, 1, 0, 0, 60, -1)}, 60, 0, 1},
		"a start a little late":  {[]record.Allocation{life(running, 1, 0, 0, -1, -1), life(completed, 1, 0, 1, 60, -1)}, 60, 0, 1},
		"a tie with its end":     {[]record.Allocation{life(running, 1, 0, 0, -1, -1), life(record.Preempted, 1, 0, 0, 60, -1), life(pending, 1, 60, -1, -1, -1)}, 60, 0, 1},
		"killed at no time":      {[]record.Allocation{life(record.Killed, 1, 5, -1, -1, -1)}, 0, 0, 0},
		"two clusters":           {[]record.Allocation{inCluster("a", life(completed, 1, 0, 0, 10, -1)), inCluster("b", life(completed, 1, 0, 0, 10, -1))}, 20, 0, 2},
		"imported and polled":    {[]record.Allocation{life(completed, 1, 0, 0, 10, -1), inCluster("a", life(completed, 1, 0, 0, 10, -1))}, 10, 0, 1},
	} {
		f := newFixture(t, s)
		f.send(c.records...)
		u := f.usage(between(0, 10_000))["ada"]
		assert.InDelta(t, c.held, minutesOf(u.Allocated, load.GPU), 0, name)
		assert.InDelta(t, c.waited, float64(u.WaitingMillis)/60_000, 0, name)
		if u.Started > 0 {
			assert.Equal(t, u.WaitingMillis, u.StartedWait, name)
		}
		assert.InDelta(t, c.launched, f.queues(ledger.Scope{})["root"].Counts[ledger.CountLaunched], 0, name)
	}
}

func TestStepsAddUpToTheirPeriod(t *testing.T) {
	s := openStore(t)
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, s)
		var records []record.Allocation
		period := between(rapid.IntRange(0, 20_000).Draw(t, "from"), 40_000)
		var want int64
		for i := range rapid.IntRange(1, 30).Draw(t, "count") {
			start := rapid.IntRange(0, 50_000).Draw(t, "start")
			end := start + rapid.SampledFrom([]int{1, 359, 360, 361, 11_520, 11_521, 40_000}).Draw(t, "length")
			records = append(records, life(record.Completed, 1, -1, start, end, -1))
			records[i].ID = strconv.Itoa(i)
			want += between(start, end).Cut(period).Len()
		}
		f.send(records...)
		middle := rapid.Int64Range(period.From+1, period.To-1).Draw(t, "middle")
		groups, err := accounts.Sum(t.Context(), f.Accounts, accounts.Query[int]{
			Edges: []int64{period.From, middle, period.To}, Now: f.now, Group: func(*ledger.Account) (int, bool) { return 0, true },
		})
		require.NoError(t, err)
		var sum ledger.Usage
		for _, u := range groups[0] {
			if u != nil {
				sum.Merge(u)
			}
		}
		require.Equal(t, ledger.Wide{Low: uint64(want * resource.Milli)}, sum.Allocated.Standard[load.GPU])
	})
}

func TestHoursAfterASourcesLastWordAreProvisional(t *testing.T) {
	f := newFixture(t, openStore(t))
	poll := func(at int, failure string) {
		f.now = minute(at)
		f.apply(accounts.Change{Records: record.Batch{Polls: []record.Poll{{Interval: record.Seconds(time.Minute), Error: failure}}}})
	}
	check := func(at int, sure, unsure float64) {
		t.Helper()
		f.now = minute(at)
		u := f.usage(between(0, 1000))["ada"]
		assert.Equal(t, []float64{sure, unsure}, []float64{minutesOf(u.Allocated, load.GPU), minutesOf(u.Provisional, load.GPU)})
	}
	f.now = minute(10)
	f.importAs(1, record.Batch{Allocations: []record.Allocation{life(record.Running, 1, -1, 0, -1, 5)}})
	check(10, 5, 5)
	poll(20, "")
	check(22, 22, 0)
	poll(50, "the scheduler is down")
	f.restart()
	check(60, 20, 40)
	poll(70, "")
	check(70, 70, 0)
}

func TestAJobEndsAsItsLastAllocationDid(t *testing.T) {
	f := newFixture(t, openStore(t))
	attempt := func(id string, a record.Allocation) record.Allocation {
		a.ID, a.Job = id, "job"
		return a
	}
	jobs := func() []int64 {
		return f.queues(ledger.Scope{})["root"].Counts[ledger.CountJobsPending : ledger.CountJobsKilled+1]
	}
	f.send(attempt("a", life(record.Failed, 1, 0, 0, 10, -1)), attempt("b", life(record.Running, 1, 0, 10, -1, -1)))
	assert.Equal(t, []int64{0, 1, 0, 0, 0}, jobs())
	f.importAs(1, record.Batch{Allocations: []record.Allocation{attempt("c", life(record.Killed, 1, 0, 30, 40, -1))}})
	f.send(attempt("b", life(record.Completed, 1, 0, 10, 20, -1)))
	assert.Equal(t, []int64{0, 0, 0, 0, 1}, jobs())
	f.apply(accounts.Change{Undo: 1})
	assert.Equal(t, []int64{0, 0, 1, 0, 0}, jobs())
}

func TestAChangePastALimitStoresNothing(t *testing.T) {
	f := newFixture(t, openStore(t))
	var records record.Batch
	for i := range accounts.MaxCustomResources + 1 {
		records.Allocations = append(records.Allocations, record.Allocation{ID: strconv.Itoa(i), Resources: resource.Vector{resource.Name(fmt.Sprint("r", i)): 1}})
	}
	require.NoError(t, records.Normalize())
	_, err := f.Apply(t.Context(), &accounts.Change{Records: records})
	require.ErrorIs(t, err, accounts.ErrLimit)
	assert.Empty(t, f.Open())
}

func FuzzChange(f *testing.F) {
	f.Add(wire.Append(nil, &accounts.Change{Records: record.Batch{Allocations: []record.Allocation{life(record.Running, 1, 0, 0, -1, 1)}, Nodes: []record.Node{{Name: "n"}}}}, accounts.FormatChange))
	f.Fuzz(func(t *testing.T, data []byte) {
		var change, again accounts.Change
		if wire.Decode(string(data), &change, accounts.FormatChange) == nil && change.Records.Normalize() == nil {
			encoded := wire.Append(nil, &change, accounts.FormatChange)
			require.NoError(t, wire.Decode(string(encoded), &again, accounts.FormatChange))
			require.Equal(t, encoded, wire.Append(nil, &again, accounts.FormatChange))
		}
	})
}

func TestANodeInTheSettingsCountsOnce(t *testing.T) {
	f := newFixture(t, openStore(t))
	gpus := func(n int64) resource.Vector { return resource.Vector{resource.GPU: n * resource.Milli} }
	f.settings = accounts.Settings{Nodes: []record.Node{{Name: "n1", State: record.Up, Capacity: gpus(8)}}, Queues: []record.Queue{{Queue: "root.a", Limit: gpus(4)}}}
	f.restart()
	on := func(cluster string, a record.Allocation) record.Allocation {
		a.Cluster, a.Nodes = cluster, []string{"n1"}
		return a
	}
	f.importAs(1, record.Batch{Allocations: []record.Allocation{on("typo", life(record.Completed, 1, -1, 0, 5, -1))}})
	f.apply(accounts.Change{Undo: 1})
	assert.EqualValues(t, ledger.Open, f.Earliest())
	f.apply(accounts.Change{Records: record.Batch{
		Allocations: []record.Allocation{on("hpc", life(record.Running, 1, -1, 0, -1, -1))},
		Nodes:       []record.Node{{Cluster: "hpc", Name: "n1", Capacity: gpus(8), Updated: minute(0)}},
		Queues:      []record.Queue{{Cluster: "hpc", Queue: "a", Limit: gpus(2)}},
	}})
	assert.Len(t, f.Hosts(f.now, ""), 1)
	queues := f.queues(ledger.Scope{})
	assert.Equal(t, []resource.Vector{gpus(7), gpus(2)}, []resource.Vector{queues["root"].Available, queues["root.a"].Limit})
	assert.EqualValues(t, 8*resource.Milli*ledger.HourMillis, f.reconcile(between(0, 60)).Capacity)
}

func TestScatteredRecordsFitTheirTransactions(t *testing.T) {
	f := newFixture(t, openStore(t))
	const shelves, rounds = 8000, 3 // Each round writes every shelf's tail again.
	for round := range rounds {
		var records []record.Allocation
		for i := range shelves {
			start := i * 6 * 60
			a := life(record.Completed, 1, -1, start, start+1, -1)
			a.ID, a.Workload = fmt.Sprint(round, " ", i), strings.Repeat("w", 450)
			records = append(records, a)
		}
		f.send(records...)
	}
	assert.EqualValues(t, shelves*rounds, f.queues(ledger.Scope{})["root"].Counts[ledger.CountLaunched])
}
