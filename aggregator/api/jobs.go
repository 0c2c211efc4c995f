package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// JobsInput chooses jobs. With no period it chooses those that have not ended.
type JobsInput struct {
	Filter
	Period
	User string `json:"user,omitempty"`
}

// Job is a row of `jobs`: a workload, or a Slurm job over all its nodes.
type Job struct {
	Job     string   `json:"job"`
	Kind    string   `json:"kind"`
	Cluster string   `json:"cluster,omitempty"`
	Queue   string   `json:"queue"`
	User    *string  `json:"user"`
	State   string   `json:"state"`
	Nodes   []string `json:"nodes"`

	Started  time.Time `json:"started"`
	LastSeen time.Time `json:"last_seen"`

	Resources resource.Vector `json:"resources"` // Held.
	Limits    resource.Vector `json:"limits"`
	Used      resource.Vector `json:"used"`

	PeakMemoryBytes     *int64   `json:"peak_memory_bytes"`
	PeakWorkingSetBytes *int64   `json:"peak_working_set_bytes"`
	ThrottledSeconds    *float64 `json:"throttled_seconds"`
	OOMKills            *int64   `json:"oom_kills"`
}

// The states of a job. A job on several nodes has the last of theirs in this order.
var jobStates = []string{"completed", "unknown", "running"}

const (
	completed = iota
	unknown   // Its node has gone silent.
	running
)

func (s *Service) jobs(_ context.Context, in JobsInput) ([]Job, error) {
	var span *history.Span
	if in.Period.given() {
		period, err := in.span(s.Now())
		if span = &period; err != nil {
			return nil, err
		}
	}
	chosen, err := s.names(in.Filter)
	if err != nil {
		return nil, err
	}
	allocations, err := s.Fleet.Allocations(span)
	if err != nil {
		return nil, err
	}
	silent := map[string]bool{}
	for _, n := range s.Fleet.Nodes(s.Now(), func(n *fleet.Node) bool { return n.Status == fleet.Silent }) {
		silent[n.Name] = true
	}

	rows := []Job{}
	for _, parts := range ledger.Jobs(allocations) {
		wanted := slices.ContainsFunc(parts, func(a *ledger.Allocation) bool {
			_, onChosen := slices.BinarySearch(chosen, a.Node)
			return onChosen && (in.User == "" || in.User == a.User)
		})
		if wanted {
			rows = append(rows, jobRow(parts, silent))
		}
	}
	return rows, nil
}

func jobRow(parts []*ledger.Allocation, silent map[string]bool) Job {
	row := Job{Cluster: parts[0].Cluster, Queue: ledger.DefaultQueue, Resources: resource.Vector{}, Limits: resource.Vector{}, Used: resource.Vector{}}
	row.Kind, row.Job = snapshot.SplitWorkloadID(parts[0].Workload)
	var user string
	var throttledMicros *int64
	state, lastSeen := completed, int64(0)
	for _, a := range parts {
		user, lastSeen = cmp.Or(user, a.User), max(lastSeen, a.Last.Time)
		row.Nodes = append(row.Nodes, a.Node)
		row.Resources.Add(a.Held())
		row.Limits.Add(a.Limits())
		switch {
		case a.Ended:
		case silent[a.Node]:
			state = max(state, unknown)
		default:
			state = running
			row.Used.Add(a.Used())
		}
		addKnown(&row.PeakMemoryBytes, a.PeakMemoryBytes)
		addKnown(&row.PeakWorkingSetBytes, a.PeakWorkingSetBytes)
		addKnown(&row.OOMKills, a.OOMKills)
		addKnown(&throttledMicros, a.ThrottledMicros)
	}
	slices.Sort(row.Nodes)
	row.State, row.Started, row.LastSeen = jobStates[state], utc(parts[0].Started), utc(lastSeen)
	if user != "" {
		row.User = &user
	}
	if throttledMicros != nil {
		row.ThrottledSeconds = new(float64(*throttledMicros) / 1e6)
	}
	return row
}

func addKnown(total **int64, amount int64) {
	switch {
	case amount == ledger.Unknown:
	case *total == nil:
		*total = &amount
	default:
		**total = resource.Sum(**total, amount)
	}
}
