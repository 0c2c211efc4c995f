package api

import (
	"cmp"
	"context"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// QueuesInput narrows the tree. By default it covers every cluster, partition and user.
type QueuesInput struct {
	Queue     string `json:"queue,omitempty"` // Only it and its descendants.
	Cluster   string `json:"cluster,omitempty"`
	Partition string `json:"partition,omitempty"`
	User      string `json:"user,omitempty"`
}

// Queue is a row of `queues`, totalled over the queue's descendants. docs/accounting.md defines each figure.
type Queue struct {
	Queue            string          `json:"queue"`
	Running          int64           `json:"allocations_running"`
	Allocated        resource.Vector `json:"allocated"`
	Pending          resource.Vector `json:"pending"`
	Reserved         resource.Vector `json:"reserved"`
	Available        resource.Vector `json:"available"`
	Opportunistic    resource.Vector `json:"opportunistic,omitempty"`
	Guaranteed       resource.Vector `json:"guaranteed,omitempty"`
	Limit            resource.Vector `json:"limit,omitempty"`
	PreemptedSeconds Seconds         `json:"preempted_seconds"`
	Containers       Containers      `json:"containers"`
	Jobs             JobCounts       `json:"jobs"`
	ActiveUsers      int             `json:"active_users"`
}

// Containers counts allocations: those in each state now, and all that there have been.
type Containers struct {
	Pending        int64 `json:"pending"`
	Reserved       int64 `json:"reserved"`
	Allocated      int64 `json:"allocated"` // The sum of the next four.
	Starting       int64 `json:"starting"`
	Running        int64 `json:"running"`
	Reinitializing int64 `json:"reinitializing"`
	Suspended      int64 `json:"suspended"`
	Opportunistic  int64 `json:"opportunistic"`

	Launched   int64 `json:"launched"`
	Released   int64 `json:"released"` // The sum of the next four.
	Completed  int64 `json:"completed"`
	Failed     int64 `json:"failed"`
	Killed     int64 `json:"killed"`
	Preempted  int64 `json:"preempted"`
	RolledBack int64 `json:"rolled_back"`

	LaunchesTimed     int64    `json:"launches_timed,omitempty"`
	MeanLaunchSeconds *float64 `json:"mean_launch_seconds,omitempty"`
	MovedIn           int64    `json:"moved_in,omitempty"`
	MovedOut          int64    `json:"moved_out,omitempty"`
	NodeLocal         int64    `json:"node_local,omitempty"`
	RackLocal         int64    `json:"rack_local,omitempty"`
	OffSwitch         int64    `json:"off_switch,omitempty"`
}

func containersOf(t *ledger.Tally) Containers {
	n := &t.Counts
	c := Containers{
		Pending: n[ledger.CountPending], Reserved: n[ledger.CountReserved], Allocated: t.Holding(), Starting: n[ledger.CountStarting],
		Running: n[ledger.CountRunning], Reinitializing: n[ledger.CountReinitializing], Suspended: n[ledger.CountSuspended],
		Opportunistic: n[ledger.CountOpportunistic], Launched: n[ledger.CountLaunched], Released: t.Sum(ledger.CountCompleted, ledger.CountPreempted),
		Completed: n[ledger.CountCompleted], Failed: n[ledger.CountFailed], Killed: n[ledger.CountKilled], Preempted: n[ledger.CountPreempted],
		RolledBack: n[ledger.CountRollbacks], LaunchesTimed: n[ledger.CountLaunchesTimed], MovedIn: n[ledger.CountMovedIn], MovedOut: n[ledger.CountMovedOut],
		NodeLocal: n[ledger.CountNodeLocal], RackLocal: n[ledger.CountRackLocal], OffSwitch: n[ledger.CountOffSwitch],
	}
	if c.LaunchesTimed > 0 {
		c.MeanLaunchSeconds = new(seconds(n[ledger.CountLaunchMillis]) / float64(c.LaunchesTimed))
	}
	return c
}

// JobCounts counts jobs, each once however many allocations it has.
type JobCounts struct {
	Submitted int64 `json:"submitted"` // The sum of the next five.
	Pending   int64 `json:"pending"`
	Running   int64 `json:"running"`
	Completed int64 `json:"completed"`
	Failed    int64 `json:"failed"`
	Killed    int64 `json:"killed"`
	Active    int64 `json:"active"`
	// Running jobs by age: under an hour, under five hours, under a day, and older.
	ByAge []int64 `json:"running_by_age"`
}

// The operations of `queues`.
var (
	ListQueues      = Operation[QueuesInput, []Queue]{Name: "queues", Role: auth.Reader, Run: (*Service).queues}
	GetQueueHistory = Operation[QueueHistoryInput, []QueuePoint]{Name: "queues/history", Role: auth.Reader, Run: (*Service).queueHistory}
)

func (s *Service) queues(_ context.Context, in QueuesInput) ([]Queue, error) {
	return s.queuesOn(s.Accounts.Hosts(s.Now(), ""), in)
}

// queuesOn is queues for a caller that already has all the hosts.
func (s *Service) queuesOn(hosts []*accounts.Host, in QueuesInput) ([]Queue, error) {
	top, err := record.QueuePath(cmp.Or(in.Queue, record.RootQueue))
	if err != nil {
		return nil, invalid("%v", err)
	}
	tree := s.Accounts.Queues(hosts, ledger.Scope{Cluster: in.Cluster, Partition: in.Partition, User: in.User}, s.Now())
	// Every row shows the same resources.
	shown := usual()
	for _, v := range []resource.Vector{tree[0].Available, tree[0].Allocated.NonZero(), tree[0].Pending.NonZero(), tree[0].Reserved.NonZero()} {
		shown.Add(v)
	}
	var rows []Queue
	for _, q := range tree {
		if ledger.Under(q.Path, top) {
			rows = append(rows, queueRow(q, shown))
		}
	}
	if rows == nil {
		return nil, notFound("there is no queue %s: `fleetload queues` lists them", top)
	}
	return rows, nil
}

func queueRow(q *ledger.Queue, shown resource.Vector) Queue {
	n := &q.Counts
	return Queue{
		Queue: q.Path, Running: q.Holding(), Allocated: q.Allocated.NonZero().Over(shown), Pending: q.Pending.NonZero().Over(shown),
		Reserved: q.Reserved.NonZero().Over(shown), Available: q.Available, Opportunistic: q.Opportunistic.NonZero(),
		Guaranteed: q.Guaranteed, Limit: q.Limit, PreemptedSeconds: secondsOf(&q.Preempted, shown.Names()...),
		Containers: containersOf(&q.Tally), ActiveUsers: len(q.ActiveUsers),
		Jobs: JobCounts{
			q.Sum(ledger.CountJobsPending, ledger.CountJobsKilled), n[ledger.CountJobsPending], n[ledger.CountJobsRunning], n[ledger.CountJobsCompleted],
			n[ledger.CountJobsFailed], n[ledger.CountJobsKilled], n[ledger.CountJobsActive], n[ledger.CountJobsByAge:],
		},
	}
}
