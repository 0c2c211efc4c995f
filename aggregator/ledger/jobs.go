package ledger

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// Jobs sorts allocations by their start, and groups those that are one job:
// the same Slurm job of one cluster, on different nodes at about the same time.
func Jobs(allocations []*Allocation) [][]*Allocation {
	slices.SortFunc(allocations, func(a, b *Allocation) int {
		return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Workload, b.Workload))
	})
	type name struct{ cluster, workload string }
	type run struct {
		job   int
		until int64
		nodes map[string]bool
	}
	// Nodes see a job up to an interval apart, and a requeue takes longer than this.
	const slack = 60_000

	var jobs [][]*Allocation
	runs := map[name]*run{}
	for _, a := range allocations {
		if kind, _ := snapshot.SplitWorkloadID(a.Workload); kind != snapshot.Slurm {
			jobs = append(jobs, []*Allocation{a})
			continue
		}
		r := runs[name{a.Cluster, a.Workload}]
		if r == nil || r.nodes[a.Node] || a.Started > r.until+slack {
			r = &run{job: len(jobs), nodes: map[string]bool{}}
			runs[name{a.Cluster, a.Workload}], jobs = r, append(jobs, nil)
		}
		r.nodes[a.Node], r.until = true, max(r.until, a.Last.Time)
		jobs[r.job] = append(jobs[r.job], a)
	}
	return jobs
}
