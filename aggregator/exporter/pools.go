package exporter

import (
	"bufio"
	"context"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// readPools takes the advice of the last review, because a new one would read days of history.
func readPools(_ context.Context, s *api.Service) (func(*bufio.Writer), error) {
	return func(w *bufio.Writer) { writePools(w, s.LatestAdvice()) }, nil
}

func writePools(w *bufio.Writer, pools []sizing.Advice) {
	t := newTable(w, "fleetload_pool_", pools, func(a *sizing.Advice) labels { return label("pool", a.Pool) })
	t.info("info", "The pool's kind, its advice and the reason for it.", func(a *sizing.Advice) labels {
		facts := label("kind", a.Kind) + label("status", a.Status) + label("reason", a.Reason)
		if a.Bottleneck != nil {
			facts += label("bottleneck", *a.Bottleneck)
		}
		return facts
	})
	t.one("nodes", "Nodes in the pool.", func(a *sizing.Advice) float64 { return float64(a.Current.Nodes) })
	t.one("target_nodes", "Nodes that the pool should have.", func(a *sizing.Advice) float64 {
		if !isDecided(a) {
			return unknown
		}
		return float64(a.Target.Nodes)
	})
	t.one("cost_change_ratio", "What following the advice would add, as a share of the present cost.", func(a *sizing.Advice) float64 {
		if !isDecided(a) {
			return unknown
		}
		return a.CostChange
	})
	t.load("peak_load", "Mean of the nodes' peak loads in the pool's window.", func(a *sizing.Advice) load.Load { return a.Peak })
	t.load("ideal_load", "The peak load to aim for.", func(a *sizing.Advice) load.Load { return a.Ideal })
	t.one("waiting_jobs", "Jobs that wait for room in a batch pool.", func(a *sizing.Advice) float64 {
		if a.Backlog == nil {
			return unknown
		}
		return float64(a.Backlog.WaitingJobs)
	})
	t.one("stranded_gpus", "Free GPUs in a batch pool that lack the CPU or memory to be used.", func(a *sizing.Advice) float64 {
		if a.Backlog == nil {
			return unknown
		}
		return a.Backlog.StrandedGPUs
	})
	t.one("reviewed_timestamp_seconds", "When the advice was worked out.", func(a *sizing.Advice) float64 { return timestamp(a.Time) })
}

// isDecided reports whether the target is advice, and not merely the present size for want of any.
func isDecided(a *sizing.Advice) bool {
	return a.Target != nil && a.Status != sizing.Waiting && a.Status != sizing.Unavailable
}
