// Package slurm translates Slurm's jobs, accounts and nodes into records.
//
// It runs Slurm's own commands and only reads. It asks for text fields by name,
// because their JSON changes from release to release. A run gets the same id and
// times from a poll as from an export of sacct, and no job's name can pass for a row.
package slurm

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
)

// Flags adds Slurm's settings, and returns a function that makes the scheduler once they are parsed.
func Flags(flags *pflag.FlagSet) func() (source.Scheduler, error) {
	order := gpuOrder{name: pciOrder}
	flags.Var(&order, "gpu-order", "what Slurm's GPU indexes follow: pci, files (/dev/nvidiaN), none, or the NVML index of each, such as 1,0,3,2")
	return func() (source.Scheduler, error) { return &scheduler{run: runCommand, order: order}, checkCommands() }
}

// scheduler is the local cluster. Its methods must be called one at a time.
type scheduler struct {
	run   runner
	order gpuOrder

	site       site
	accounts   accounts
	placements map[runID]placement // Of the runs in the last poll.
	listed     int                 // How many records that had.
	shared     memo
}

// runID tells a job's runs apart. A requeue or a resize changes the time of submission.
type runID struct {
	id        string
	submitted int64
}

func idOf(a *record.Allocation) runID { return runID{a.ID, a.Submitted.Unix()} }

// Cluster implements source.Scheduler.
func (s *scheduler) Cluster(ctx context.Context) (string, error) {
	config, err := s.readConfig(ctx, "scontrol")
	return config["ClusterName"], err
}

// Poll implements source.Scheduler.
func (s *scheduler) Poll(ctx context.Context, since time.Time) (record.Batch, error) {
	if err := s.refreshSite(ctx); err != nil {
		return record.Batch{}, err
	}
	nodes, untracked, err := s.readNodes(ctx)
	if err != nil {
		return record.Batch{}, err
	}
	// The queue comes first, so that a job that ends meanwhile is in at least one list.
	jobs, err := s.readQueue(ctx, since)
	if err != nil {
		return record.Batch{}, err
	}
	ended, err := s.readEnded(ctx, since, "now")
	if err != nil {
		return record.Batch{}, err
	}
	if err := s.refreshAccounts(ctx, jobs); err != nil {
		return record.Batch{}, err
	}
	jobs = merge(jobs, ended)
	if err := s.place(ctx, jobs, nodes, untracked); err != nil {
		return record.Batch{}, err
	}
	s.accounts.file(jobs)
	s.listed = len(jobs)
	return record.Batch{Allocations: jobs, Nodes: nodes, Queues: s.accounts.queues}, nil
}

// Ended implements source.Archive.
func (s *scheduler) Ended(ctx context.Context, from, to time.Time) ([]record.Allocation, error) {
	if err := s.refreshSite(ctx); err != nil {
		return nil, err
	}
	if err := s.refreshAccounts(ctx, nil); err != nil {
		return nil, err
	}
	ended, err := s.readEnded(ctx, from, formatTime(to))
	s.accounts.file(ended)
	return ended, err
}

// merge replaces what the controller says of a run with the database's record of its end.
func merge(queued, ended []record.Allocation) []record.Allocation {
	over := make(map[runID]bool, len(ended))
	for i := range ended {
		over[idOf(&ended[i])] = true
	}
	kept := queued[:0]
	for i := range queued {
		if !over[idOf(&queued[i])] {
			kept = append(kept, queued[i])
		}
	}
	return append(kept, ended...)
}
