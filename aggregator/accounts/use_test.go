package accounts_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const gib = 1 << 30

// watch sends a node's snapshots for two hours. It has four GPUs, of which the last is lost.
// Slurm job 7 runs from minute 30 to 90 on one core and 1 GiB, and keeps GPU 1 half busy.
// A container of bob's has a process on GPU 2 throughout, and does nothing.
func (f *fixture) watch(node string) {
	item := func(kind frame.Kind, id string, values map[frame.Column]int64) snapshot.Item {
		it := snapshot.Item{Key: frame.Key{Kind: kind, ID: id}}
		for c, v := range values {
			it.Set(c, v)
		}
		return it
	}
	type values = map[frame.Column]int64
	for m := 1; m <= 120; m++ {
		container := item(snapshot.Workload, "docker/abc", values{snapshot.WorkloadCPUMicros: 0, snapshot.WorkloadCPULimit: 2 * snapshot.Whole})
		container.User, container.Groups = "bob", []string{"lab"}
		lost := item(snapshot.GPU, "GPU-3", nil)
		lost.State = snapshot.Lost
		items := []snapshot.Item{
			item(snapshot.Stamp, "", values{snapshot.StampSpanMillis: 60_000}), item(snapshot.Collector, snapshot.WorkloadCollector, nil), container, lost,
			item(snapshot.GPUShare, "GPU-2/docker/abc", values{snapshot.ShareHeld: snapshot.Whole, snapshot.ShareBusy: 0}),
		}
		var busy [3]int64
		if 30 < m && m <= 90 {
			busy[1] = snapshot.Whole / 2
			items = append(items, item(snapshot.GPUShare, "GPU-1/slurm/7", values{snapshot.ShareHeld: snapshot.Whole, snapshot.ShareBusy: busy[1]}),
				item(snapshot.Workload, "slurm/7", values{snapshot.WorkloadCPUMicros: int64(m-30) * 60e6, snapshot.WorkloadMemoryBytes: gib}))
			items[len(items)-1].User = "root"
		}
		for i, busy := range busy {
			items = append(items, item(snapshot.GPU, fmt.Sprint("GPU-", i), values{snapshot.GPUIndex: int64(i), snapshot.GPUBusy: busy, snapshot.GPUPowerMilliwatts: 100_000}))
			items[len(items)-1].Model = "T4"
		}
		msg, err := snapshot.New(snapshot.Header{Run: 1, Seq: uint64(m), Time: minute(m).UnixMilli()}, snapshot.Agent{Interval: time.Minute}, items).Encode()
		require.NoError(f.t, err)
		require.NoError(f.t, f.fleet.Accept(node, msg, minute(m)))
		if m == 70 {
			require.NoError(f.t, f.fleet.Flush())
		}
	}
}

func job7(devices ...string) record.Allocation {
	a := life(record.Completed, 2, 30, 30, 90, -1)
	a.ID, a.Resources[resource.CPU], a.Resources[resource.Memory] = "7", 4*resource.Milli, 4*gib
	a.PerNode = map[string]record.Share{"n1": {Devices: devices}}
	return a
}

func (f *fixture) idle(span ledger.Span) (found []string) {
	stretches, err := f.Idle(f.t.Context(), span, 15*60_000, f.now, func(*ledger.Stretch) bool { return true })
	require.NoError(f.t, err)
	for _, s := range stretches {
		found = append(found, fmt.Sprintf("%s %s %d min inferred=%t", s.User, s.UUID, s.Len()/60_000, s.Inferred))
	}
	return slices.Sorted(slices.Values(found))
}

func (f *fixture) settle() {
	require.NoError(f.t, f.fleet.Flush())
	require.NoError(f.t, f.Settle(f.t.Context(), f.now))
}

func TestUseJoinsItsAllocationWhicheverComesFirst(t *testing.T) {
	s, day := openStore(t), between(0, 24*60)
	claim, watch := func(f *fixture) { f.send(job7("0", "1")) }, func(f *fixture) { f.watch("n1.example.org") }
	for name, steps := range map[string][]func(*fixture){
		"the record":                     {claim, watch},
		"the snapshots":                  {watch, claim},
		"summaries, and then the record": {watch, (*fixture).settle, claim},
		"all of it before a restart":     {watch, (*fixture).settle, claim, (*fixture).restart, (*fixture).settle, (*fixture).restart},
	} {
		f := newFixture(t, s)
		f.rules = ledger.Rules{{Group: "lab", Queue: "root.lab"}}
		f.restart()
		for _, step := range steps {
			step(f)
		}
		users := f.usage(day)
		require.Len(t, users, 2, "%s: the workload of root yields to the record", name)
		ada, bob := users["ada"], users["bob"]
		assert.Equal(t, []float64{240, 59, 120, 120, 30}, []float64{
			minutesOf(ada.Allocated, load.CPU), minutesOf(ada.Used, load.CPU), // The counter is first read after a minute.
			minutesOf(ada.Allocated, load.GPU), minutesOf(ada.Observed, load.GPU), minutesOf(ada.Used, load.GPU),
		}, name)
		assert.Equal(t, *ada, f.report([]int64{day.From, day.To})["ada/T4 0"], "%s: use and allocation have the same model", name)
		assert.InDelta(t, gib*3600e3, ada.Used.Standard[load.Memory].Float(), 0, name)
		assert.EqualValues(t, 2*100*3_600_000, ada.Energy, name)
		assert.Equal(t, []float64{240, 120, 0}, []float64{minutesOf(bob.Allocated, load.CPU), minutesOf(bob.Allocated, load.GPU), minutesOf(bob.Used, load.GPU)}, name)
		assert.Equal(t, []string{"ada GPU-0 60 min inferred=false", "bob GPU-2 120 min inferred=false"}, f.idle(day), name)
		assert.Equal(t, []string{"ada GPU-0 5 min inferred=false", "bob GPU-2 10 min inferred=false"}, f.idle(between(85, 95)), name)
		assert.InDelta(t, 10, minutesOf(f.usage(between(40, 60))["ada"].Used, load.GPU), 0, name)

		f.now = minute(120)
		assert.EqualValues(t, 1, f.queues(ledger.Scope{})["root.lab"].Holding(), name)
	}
}

func TestAnIdleGPUThatNoRecordNamesIsInferred(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.watch("n1")
	f.importAs(1, record.Batch{Allocations: []record.Allocation{job7()}})
	f.settle()
	assert.Contains(t, f.idle(between(0, 120)), "ada GPU-0 60 min inferred=true")

	f.apply(accounts.Change{Undo: 1})
	assert.Equal(t, []string{"bob GPU-2 120 min inferred=false"}, f.idle(between(0, 120)))
	assert.InDelta(t, 60, minutesOf(f.usage(between(0, 120))["root"].Allocated, load.GPU), 0, "the workload is its own allocation again")
}

func TestASchedulersMeasureCountsOnlyWhereNoAgentWas(t *testing.T) {
	f := newFixture(t, openStore(t))
	watched := job7()
	watched.MeanUse = resource.Vector{resource.CPU: 3 * resource.Milli}
	elsewhere := watched
	elsewhere.ID, elsewhere.User, elsewhere.PerNode, elsewhere.Nodes = "8", "eve", nil, []string{"n2"}
	f.send(watched, elsewhere)
	f.watch("n1")
	users := f.usage(between(0, 120))
	assert.Equal(t, []float64{59, 180}, []float64{minutesOf(users["ada"].Used, load.CPU), minutesOf(users["eve"].Used, load.CPU)})
}

func TestTheFleetsHoursReconcile(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.watch("n1")
	f.settle()
	gpus := resource.Vector{resource.GPU: 2 * resource.Milli}
	f.apply(accounts.Change{Records: record.Batch{Allocations: []record.Allocation{job7("0", "1")}, Nodes: []record.Node{
		{Name: "n1", State: record.Drained, Updated: minute(100)},
		{Name: "n1", Updated: minute(130)},
		{Name: "no-agent", Capacity: gpus, Updated: minute(0)},
		{Name: "no-agent", Capacity: gpus, State: record.Down, Updated: minute(170)},
	}}})
	f.now = minute(150)
	f.apply(accounts.Change{Decide: []accounts.Decision{{Kind: accounts.Decommission, Subject: "n1"}}})
	f.now = minute(1000)

	got := f.reconcile(between(0, 180))
	inMinutes := func(sums ...int64) []int64 {
		for i := range sums {
			sums[i] /= resource.Milli * 60_000
		}
		return sums
	}
	const (
		capacity    = 4*150 + 2*180
		unavailable = 120 + 2*20 + 4*10 + 2*10 // Lost, free while drained, silent while drained, and down.
	)
	assert.Equal(t, []int64{capacity, 60, 60 + 120, 2 * 40, unavailable, 4*20 + 2*170},
		inMinutes(got.Capacity, got.Busy, got.HeldIdle, got.Free, got.Unavailable, got.NotObserved))
}

func TestARecordWithNoNodesClaimsTheWorkloadItNames(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.watch("n1")
	f.settle()
	a := job7()
	a.PerNode, a.Workload = nil, "slurm/7"
	f.send(a)
	users := f.usage(between(0, 120))
	assert.Nil(t, users["root"])
	assert.InDelta(t, 30, minutesOf(users["ada"].Used, load.GPU), 0)
}

func TestWhatAnAgentConfirmedStaysConfirmed(t *testing.T) {
	f := newFixture(t, openStore(t))
	a := job7()
	a.State, a.Ended = record.Running, time.Time{}
	f.importAs(1, record.Batch{Allocations: []record.Allocation{a}})
	f.watch("n1")
	f.settle()
	ada := f.usage(between(0, 120))["ada"]
	assert.Equal(t, []float64{120, 60}, []float64{minutesOf(ada.Allocated, load.GPU), minutesOf(ada.Provisional, load.GPU)})
}

func TestAContainerThatARecordClaimsIsCountedOnce(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.watch("n1")
	empty := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Stamp}}, {Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector}}}
	msg, err := snapshot.New(snapshot.Header{Run: 1, Seq: 121, Time: minute(130).UnixMilli()}, snapshot.Agent{Interval: time.Minute}, empty).Encode()
	require.NoError(t, err)
	require.NoError(t, f.fleet.Accept("n1", msg, minute(130)))
	completed := func() []int64 {
		counts := func(user string) int64 {
			return f.queues(ledger.Scope{User: user})["root"].Counts[ledger.CountCompleted]
		}
		return []int64{counts("ada"), counts("bob"), f.Hosts(f.now, "n1")[0].Tally.Counts[ledger.CountCompleted]}
	}
	assert.Equal(t, []int64{0, 1, 1}, completed())

	a := life(record.Completed, 1, 0, 0, 120, -1)
	a.Nodes, a.Workload = []string{"n1"}, "docker/abc"
	f.importAs(1, record.Batch{Allocations: []record.Allocation{a}})
	assert.Equal(t, []int64{1, 0, 1}, completed())
	f.settle()
	f.restart()
	assert.Equal(t, []int64{1, 0, 1}, completed())
	f.apply(accounts.Change{Undo: 1})
	assert.Equal(t, []int64{0, 1, 1}, completed())
}

func TestTheMemoryOfAHeldGPUIsNotAvailable(t *testing.T) {
	f := newFixture(t, openStore(t))
	a := life(record.Running, 1, 0, 0, -1, -1)
	a.Nodes = []string{"n1"}
	f.apply(accounts.Change{Records: record.Batch{
		Allocations: []record.Allocation{a},
		Nodes:       []record.Node{{Name: "n1", Capacity: resource.Vector{resource.GPU: 4 * resource.Milli, resource.GPUMemory: 32 * gib}}},
	}})
	n1 := f.Hosts(f.now, "n1")[0]
	assert.EqualValues(t, 24*gib, n1.Available()[resource.GPUMemory])
	assert.EqualValues(t, 32*gib, n1.AvailableWithout(a.Resources)[resource.GPUMemory])
}

func TestAContainerInABacklogIsCountedOnceThroughout(t *testing.T) {
	f := newFixture(t, openStore(t))
	completedAfter := func(m int, containers ...string) int64 {
		items := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Stamp}}, {Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector}}}
		for _, id := range containers {
			items = append(items, snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: id}})
		}
		msg, err := snapshot.New(snapshot.Header{Run: 1, Seq: uint64(m), Time: minute(m).UnixMilli()}, snapshot.Agent{Interval: time.Minute}, items).Encode()
		require.NoError(t, err)
		require.NoError(t, f.fleet.Accept("n1", msg, minute(m)))
		return f.Hosts(f.now, "n1")[0].Tally.Counts[ledger.CountCompleted]
	}
	a := life(record.Completed, 1, -1, 9, 11, -1)
	a.Nodes, a.Workload = []string{"n1"}, "docker/abc"
	f.send(a)
	completedAfter(1, "docker/other")
	assert.EqualValues(t, 2, completedAfter(30))
	assert.EqualValues(t, 2, completedAfter(10, "docker/abc"))
	require.NoError(t, f.fleet.Flush())
	assert.EqualValues(t, 2, completedAfter(31))
}

func TestASuspensionOfUnknownTimeHidesNoUse(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.watch("n1")
	a := job7("0", "1")
	a.Labels = map[string]string{record.SuspendedLabel: "1200"}
	f.send(a)
	assert.InDelta(t, 30, minutesOf(f.usage(between(0, 120))["ada"].Used, load.GPU), 0)
}
