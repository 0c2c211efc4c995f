package api

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// blocking matches the reasons for waiting, as Slurm and Kubernetes give them, that more nodes would not remove.
var blocking = regexp.MustCompile(`(?i)^(assoc|qos|max|invalid|bad|partition|reservation|licenses|\w*(dependency|held|hold|begintime|limit|quota|suspended|gated))`)

// waitingJobs also marks as blocked the jobs that a limit would stop once the older ones had started.
// A scheduler says of each that it lacks nodes, since each alone is within the limit.
func (s *Service) waitingJobs() (jobs []advisor.Job) {
	waiting := slices.DeleteFunc(slices.Clone(s.Accounts.Open()), func(run *accounts.OpenRun) bool { return run.State != record.Pending || run.Opportunistic })
	slices.SortFunc(waiting, func(a, b *accounts.OpenRun) int {
		return cmp.Or(a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID))
	})
	homes, rooms, blocks := s.Accounts.Homes(), map[string]queueRoom{}, map[string]bool{}
	for _, run := range waiting {
		if rooms[run.Cluster] == nil {
			rooms[run.Cluster] = roomIn(s.Accounts.Queues(nil, ledger.Scope{Cluster: run.Cluster}, s.Now()))
		}
		if _, known := blocks[run.Reason]; !known {
			blocks[run.Reason] = blocking.MatchString(run.Reason)
		}
		job := advisor.Job{Cluster: run.Cluster, Partition: run.Partition, GPUModel: run.GPUModel, Size: sizing.SizeOf(run.Resources)}
		queue, room := homes.Of(run.Entry().Account.Owner), rooms[run.Cluster]
		job.OverLimit = room.lacking(queue, run.Resources)
		if job.Blocked = blocks[run.Reason] || job.OverLimit != ""; !job.Blocked {
			room.take(queue, run.Resources)
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// queueRoom is what each queue's own limit leaves.
type queueRoom map[string]resource.Vector

func roomIn(queues []*ledger.Queue) queueRoom {
	room := queueRoom{}
	for _, q := range queues {
		room[q.Path] = q.Limit.Less(q.Allocated.Vector()).Less(q.Reserved.Vector())
	}
	return room
}

// lacking returns the first of a queue and its ancestors that has no room for a job, or "".
func (room queueRoom) lacking(queue string, job resource.Vector) string {
	for path := range ledger.Lineage(queue) {
		for name, left := range room[path] {
			if job[name] > max(left, 0) {
				return path
			}
		}
	}
	return ""
}

func (room queueRoom) take(queue string, job resource.Vector) {
	for path := range ledger.Lineage(queue) {
		for name := range room[path] {
			room[path][name] -= job[name]
		}
	}
}
