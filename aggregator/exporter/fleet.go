package exporter

import (
	"bufio"
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/resource"
)

func readFleet(ctx context.Context, s *api.Service) (func(*bufio.Writer), error) {
	status, err := api.GetStatus.Run(s, ctx, api.None{})
	return func(w *bufio.Writer) {
		t := newTable(w, "fleetload_", []api.Status{status}, func(*api.Status) labels { return "" })
		writeFleet(t)
		writeHealth(t, s.Store.Floor())
		writeSources(w, status.Sources)
	}, err
}

func writeFleet(t table[api.Status]) {
	t.one("fleet_nodes", "Nodes that are not decommissioned.", func(s *api.Status) float64 { return float64(s.Nodes) })
	t.one("fleet_silent_nodes", "Nodes whose agent has stopped reporting.", func(s *api.Status) float64 { return float64(s.NodesSilent) })
	t.several("fleet_gpus", "GPUs on reporting nodes, by what they are doing.", func(s *api.Status, add adder) {
		add(label("state", api.GPUBusy), float64(s.GPUsBusy))
		add(label("state", api.GPUHeldIdle), float64(s.GPUsHeldIdle))
		add(label("state", api.GPUFree), float64(s.GPUsFree))
		add(label("state", "other"), float64(s.GPUs-s.GPUsBusy-s.GPUsHeldIdle-s.GPUsFree))
	})
	t.several("fleet_allocations", "Allocations that have not ended.", func(s *api.Status, add adder) {
		add(label("state", "running"), float64(s.Running))
		add(label("state", "pending"), float64(s.Pending))
	})
	t.load("fleet_load", "Mean load of the reporting nodes, where 1 is full.", func(s *api.Status) load.Load { return s.Load })
	t.amounts("fleet_capacity", "What the fleet has", func(s *api.Status) resource.Vector { return s.Capacity })
	t.amounts("fleet_allocated", "What is held", func(s *api.Status) resource.Vector { return s.Allocated })
	t.amounts("fleet_available", "What is neither held nor reserved on usable nodes", func(s *api.Status) resource.Vector { return s.Available })
	t.one("fleet_problems", "Things that need attention, as `fleetload status` lists them.", func(s *api.Status) float64 { return float64(s.ProblemCount) })
	t.one("fleet_missing_snapshots", "Snapshots that were taken and have not arrived.", func(s *api.Status) float64 { return float64(s.Missing) })
}

func writeHealth(t table[api.Status], floor int64) {
	t.info("build_info", "The aggregator's version.", func(s *api.Status) labels { return label("version", s.Version) })
	t.one("accepting", "Whether the aggregator is taking snapshots.", func(s *api.Status) float64 { return flag(s.Accepting) })
	t.one("storage_used_bytes", "Size of the database.", func(s *api.Status) float64 { return float64(s.Storage.UsedBytes) })
	t.one("storage_free_bytes", "Free space on the data folder's filesystem.", func(s *api.Status) float64 { return float64(s.Storage.FreeBytes) })
	t.one("storage_floor_bytes", "Free space under which snapshots are not taken.", func(*api.Status) float64 { return float64(floor) })
	t.several("refusals_total", "Inputs that were turned away.", func(s *api.Status, add adder) {
		// A counter that first appears at 1 has no increase, so each starts at 0.
		counts := map[refusal.Cause]refusal.Count{
			refusal.Malformed: {}, refusal.Oversized: {}, refusal.BadToken: {}, refusal.Forbidden: {},
			refusal.WrongClock: {}, refusal.NameClash: {}, refusal.NoRoom: {},
		}
		maps.Copy(counts, s.Refused)
		for _, cause := range slices.Sorted(maps.Keys(counts)) {
			add(label("cause", cause), float64(counts[cause].Count))
		}
	})
}

func writeSources(w *bufio.Writer, sources []api.Source) {
	t := newTable(w, "fleetload_source_", sources, func(s *api.Source) labels {
		return label("cluster", s.Cluster) + label("scheduler", s.Scheduler)
	})
	t.one("stale", "Whether the source has been quiet for too long to vouch for the present.", func(s *api.Source) float64 { return flag(s.Stale) })
	t.one("last_heard_timestamp_seconds", "When the source last reported without an error.", func(s *api.Source) float64 {
		if s.LastHeard == nil {
			return unknown
		}
		return timestamp(*s.LastHeard)
	})
}
