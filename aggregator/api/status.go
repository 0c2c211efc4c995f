package api

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/resource"
)

// Status is the fleet at a glance. Totals leave out silent nodes.
type Status struct {
	Version   string    `json:"version"`
	Started   time.Time `json:"started"`
	Accepting bool      `json:"accepting"`
	Reason    string    `json:"reason,omitempty"` // Why snapshots are not accepted.

	Nodes          int `json:"nodes"`
	NodesSilent    int `json:"nodes_silent"`
	NodesSimulated int `json:"nodes_simulated,omitempty"`
	GPUs           int `json:"gpus"`
	GPUsBusy       int `json:"gpus_busy"`
	Running        int `json:"allocations_running"`

	Load      load.Load       `json:"load"`
	Capacity  resource.Vector `json:"capacity"`
	Allocated resource.Vector `json:"allocated"`
	Available resource.Vector `json:"available"`

	Missing      uint64                          `json:"missing_snapshots"`
	ProblemCount int                             `json:"problem_count"`
	Problems     []string                        `json:"problems"` // The first few.
	Refused      map[refusal.Cause]refusal.Count `json:"refused"`
	Storage      Storage                         `json:"storage"`
}

const maxProblems = 20

func (s *Service) status(context.Context, None) (Status, error) {
	out := s.totals()
	out.Version, out.Started, out.Refused = program.Version(), s.Started.UTC(), s.Refusals.Counts()
	if cause := s.Ingest.Paused(); cause != nil {
		out.Reason = cause.Error()
	}
	out.Accepting = out.Reason == ""
	var err error
	out.Storage, err = s.storage()
	return out, err
}

// totals fills in the part of the status that is about nodes.
func (s *Service) totals() Status {
	out := Status{Capacity: resource.Vector{}, Allocated: resource.Vector{}, Available: resource.Vector{}, Problems: []string{}}
	var mean load.Mean
	for _, n := range s.Fleet.Nodes(s.Now(), nil) {
		row := nodeRow(&n)
		out.Nodes, out.Missing = out.Nodes+1, out.Missing+n.Missing
		if row.Simulated {
			out.NodesSimulated++
		}
		for _, problem := range row.Problems {
			if out.ProblemCount++; out.ProblemCount <= maxProblems {
				out.Problems = append(out.Problems, n.Name+": "+problem)
			}
		}
		if n.Status == fleet.Silent {
			out.NodesSilent++
			continue
		}
		mean.AddSample(n.Step.Sample())
		out.GPUs, out.Running = out.GPUs+row.GPUs, out.Running+n.Running
		if row.GPUsBusy != nil {
			out.GPUsBusy += *row.GPUsBusy
		}
		out.Capacity.Add(row.Capacity)
		out.Allocated.Add(row.Allocated)
		out.Available.Add(row.Available)
	}
	out.Load = mean.Load()
	return out
}

// Queue is a row of `queues`, totalled over the queue's descendants.
type Queue struct {
	Queue            string          `json:"queue"`
	Running          int             `json:"allocations_running"`
	Allocated        resource.Vector `json:"allocated"`
	Pending          resource.Vector `json:"pending"`
	Reserved         resource.Vector `json:"reserved"`
	Available        resource.Vector `json:"available"`
	PreemptedSeconds resource.Vector `json:"preempted_seconds"`
}

// queues reports the default queue and the root above it. A discovered
// workload is always in the first, and never waits, reserves or is preempted.
func (s *Service) queues(context.Context, None) ([]Queue, error) {
	totals := s.totals()
	none := resource.Vector{}.Over(totals.Capacity)
	root := Queue{
		Queue: ledger.RootQueue, Running: totals.Running, Allocated: totals.Allocated, Available: totals.Available,
		Pending: none, Reserved: none, PreemptedSeconds: none,
	}
	leaf := root
	leaf.Queue = ledger.DefaultQueue
	return []Queue{root, leaf}, nil
}
