package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Status is the fleet at a glance. Totals leave out silent nodes that no scheduler speaks for.
type Status struct {
	Version   string    `json:"version"`
	Started   time.Time `json:"started"`
	Role      string    `json:"role,omitempty"` // On a NATS cluster: active, or standby for another.
	Accepting bool      `json:"accepting"`
	Reason    string    `json:"reason,omitempty"` // Why snapshots are not accepted.

	Nodes          int `json:"nodes"`
	NodesSilent    int `json:"nodes_silent"`
	NodesSimulated int `json:"nodes_simulated,omitempty"`
	GPUs           int `json:"gpus"`
	GPUsBusy       int `json:"gpus_busy"`
	GPUsHeldIdle   int `json:"gpus_held_idle"`
	GPUsFree       int `json:"gpus_free"`
	Running        int `json:"allocations_running"`
	Pending        int `json:"allocations_pending"`

	Load      load.Load       `json:"load"`
	Capacity  resource.Vector `json:"capacity"`
	Allocated resource.Vector `json:"allocated"`
	Available resource.Vector `json:"available"`

	Sources      []Source                        `json:"sources"`
	Missing      uint64                          `json:"missing_snapshots"`
	ProblemCount int                             `json:"problem_count"`
	Problems     []string                        `json:"problems"` // The first few.
	Refused      map[refusal.Cause]refusal.Count `json:"refused"`
	Storage      Storage                         `json:"storage"`
}

const maxProblems = 20

func (s *Service) status(context.Context, None) (Status, error) {
	hosts := s.Accounts.Hosts(s.Now(), "")
	out := totals(hosts)
	out.Sources = s.sources()
	for _, run := range s.Accounts.Open() {
		if run.State == record.Pending {
			out.Pending++
		} else if !run.State.Waits() {
			out.Running++
		}
	}
	for _, h := range hosts {
		out.Running += len(h.Unclaimed)
	}
	for _, source := range s.Accounts.Sources() {
		if source.Polls && source.Quiet(s.Now().UnixMilli()) {
			out.addProblem(fmt.Sprintf("the %s source of %q is stale: %s", source.Scheduler, source.Cluster, cmp.Or(source.Error, "it has stopped reporting")))
		}
	}
	out.Version, out.Started, out.Refused = program.Version(), s.Started.UTC(), s.Refusals.Counts()
	if cause := s.Ingest.Paused(); cause != nil {
		out.Reason = cause.Error()
	}
	if out.Accepting = out.Reason == ""; s.Role != nil {
		out.Role = s.Role()
	}
	var err error
	out.Storage, err = s.storage()
	return out, err
}

// totals fills in the part of the status that is about nodes.
func totals(hosts []*accounts.Host) Status {
	out := Status{Capacity: resource.Vector{}, Allocated: resource.Vector{}, Available: resource.Vector{}, Problems: []string{}}
	var mean load.Mean
	for _, h := range hosts {
		if h.Decommissioned {
			continue
		}
		if out.Nodes++; h.Agent != nil {
			out.addAgent(h, &mean)
		}
		if h.Silent() && h.Record == nil {
			continue
		}
		out.Capacity.Add(h.Capacity)
		if out.Allocated.Add(h.Allocated()); h.Usable() {
			out.Available.Add(h.Available())
		}
	}
	out.Load = mean.Load()
	return out
}

func (out *Status) addAgent(h *accounts.Host, mean *load.Mean) {
	if out.Missing += h.Agent.Missing; h.Agent.Latest.Simulated {
		out.NodesSimulated++
	}
	for _, problem := range problems(h.Agent) {
		out.addProblem(h.Name + ": " + problem)
	}
	if h.Silent() {
		out.NodesSilent++
		return
	}
	mean.AddSample(h.Agent.Sample)
	for _, gpu := range h.Holdings() {
		switch out.GPUs++; gpuState(h, gpu) {
		case GPUBusy:
			out.GPUsBusy++
		case GPUHeldIdle:
			out.GPUsHeldIdle++
		case GPUFree:
			out.GPUsFree++
		case GPUUnavailable, GPUUnknown:
		}
	}
}

func (out *Status) addProblem(problem string) {
	if out.ProblemCount++; out.ProblemCount <= maxProblems {
		out.Problems = append(out.Problems, problem)
	}
}
