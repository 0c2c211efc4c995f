package ledger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

type columns = map[frame.Column]int64

func listing(at, boot int64, state snapshot.State, workloads map[string]columns) *snapshot.Snapshot {
	items := []snapshot.Item{
		{Key: frame.Key{Kind: snapshot.Stamp}},
		{Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector}, Facts: snapshot.Facts{State: state}},
	}
	items[0].Set(snapshot.StampBoot, boot)
	for id, values := range workloads {
		item := snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: id}}
		for c, v := range values {
			item.Set(c, v)
		}
		items = append(items, item)
	}
	return snapshot.New(snapshot.Header{Run: 1, Time: at}, snapshot.Agent{Interval: time.Second}, items)
}

func TestAWorkloadHoldsItsLimitsOrElseWhatItUses(t *testing.T) {
	var book ledger.Book
	for i := range int64(2) {
		book.Observe("n", listing(1000+10_000*i, 1, snapshot.OK, map[string]columns{
			"docker/limited": {
				snapshot.WorkloadCPULimit: 250_000, snapshot.WorkloadCPUMicros: 0, snapshot.WorkloadMemoryLimitBytes: 64, snapshot.WorkloadMemoryBytes: 1,
				snapshot.WorkloadGPUHeld: snapshot.Whole / 2, snapshot.WorkloadGPUBusy: 0,
			},
			"user/1000": {snapshot.WorkloadCPULimit: snapshot.Unlimited, snapshot.WorkloadCPUMicros: 15e6 * i, snapshot.WorkloadMemoryBytes: 100},
		}), true, nil)
	}
	var tally ledger.Tally
	for _, w := range book.Running() {
		tally.PostWorkload(&w)
	}
	assert.Equal(t, resource.Vector{resource.CPU: 1750, resource.Memory: 164, resource.GPU: 500}, tally.Allocated.Vector())
	assert.EqualValues(t, 2, tally.Holding())
}

func TestWhatEndsAnAllocation(t *testing.T) {
	job := map[string]columns{"slurm/1": {snapshot.WorkloadInstance: 1}}
	for name, c := range map[string]struct {
		next         *snapshot.Snapshot
		newest, ends bool
	}{
		"it is gone":                 {listing(2000, 1, snapshot.OK, nil), true, true},
		"its cgroup was made afresh": {listing(2000, 1, snapshot.OK, map[string]columns{"slurm/1": {snapshot.WorkloadInstance: 2}}), true, true},
		"a reboot":                   {listing(2000, 2, snapshot.Failed, nil), true, true},
		"a list that failed":         {listing(2000, 1, snapshot.Failed, nil), true, false},
		"lists that keep failing":    {listing(5000, 1, snapshot.Failed, nil), true, true},
		"a late snapshot":            {listing(500, 1, snapshot.OK, nil), false, false},
	} {
		var book ledger.Book
		book.Observe("n", listing(1000, 1, snapshot.OK, job), true, nil)
		first := slices.Collect(book.All())[0]
		book.Observe("n", c.next, c.newest, nil)
		assert.Equal(t, c.ends, first.Ended, name)
		assert.EqualValues(t, 1000, first.Last.Time, name)
	}
}

func TestASlurmJobSpansNodesButNotClustersOrRequeues(t *testing.T) {
	part := func(workload, cluster, node string, started int64) *ledger.Workload {
		return &ledger.Workload{
			Instance: ledger.Instance{Workload: workload}, Cluster: cluster, Node: node,
			Started: started, Last: ledger.Sighting{Time: started + 100_000},
		}
	}
	parts := []*ledger.Workload{
		part("slurm/1", "a", "n1", 1), part("slurm/1", "a", "n2", 2), part("slurm/1", "b", "n3", 3),
		part("user/7", "a", "n1", 4), part("user/7", "a", "n2", 5), part("slurm/1", "a", "n4", 900_000),
	}
	want := [][]*ledger.Workload{parts[:2], parts[2:3], parts[3:4], parts[4:5], parts[5:]}
	assert.Equal(t, want, ledger.Jobs(slices.Clone(parts)))
}
