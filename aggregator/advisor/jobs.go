package advisor

import (
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// assignJobs gives each job to one batch pool, so that no demand is counted twice.
func assignJobs(pools []*members, jobs []Job) {
	type request struct {
		cluster, partition, gpuModel string
		gpus                         bool
	}
	batch := slices.DeleteFunc(slices.Clone(pools), func(m *members) bool { return m.Kind != sizing.Batch || len(m.nodes) == 0 })
	byNode, byRequest := map[string]*members{}, map[request]*members{}
	for _, m := range batch {
		m.schedule.OverLimit = map[string]int{}
		for _, n := range m.nodes {
			byNode[n.Name] = m
		}
	}
	for _, job := range jobs {
		if job.Node != "" {
			if m := byNode[job.Node]; m != nil {
				m.schedule.Running = append(m.schedule.Running, job.Size)
			}
			continue
		}
		r := request{job.Cluster, job.Partition, job.GPUModel, job.Size[load.GPU] > 0}
		m, known := byRequest[r]
		if !known {
			m = poolFor(job, batch)
			byRequest[r] = m
		}
		switch {
		case m == nil:
		case job.Blocked:
			if m.schedule.Blocked++; job.OverLimit != "" {
				m.schedule.OverLimit[job.OverLimit]++
			}
		default:
			m.schedule.Waiting = append(m.schedule.Waiting, job.Size)
		}
	}
}

// poolFor returns the pool with the most nodes that a job could run on. A job
// without GPUs goes to nodes with them only if there are no others.
func poolFor(job Job, pools []*members) (best *members) {
	var most [2]int
	partitions := strings.Split(job.Partition, ",")
	for _, m := range pools {
		var count [2]int // Of the nodes that suit it exactly, and of all that would do.
		for _, n := range m.nodes {
			inPartition := job.Partition == "" || len(n.Partitions) == 0 ||
				slices.ContainsFunc(partitions, func(p string) bool { return slices.Contains(n.Partitions, p) })
			inCluster := job.Cluster == "" || n.Cluster == "" || job.Cluster == n.Cluster
			if !inCluster || !inPartition || job.Size[load.GPU] > 0 && !n.HasGPU(job.GPUModel) {
				continue
			}
			if count[1]++; n.HasGPU("") == (job.Size[load.GPU] > 0) {
				count[0]++
			}
		}
		if slices.Compare(count[:], most[:]) > 0 {
			best, most = m, count
		}
	}
	return best
}
