package exporter

import (
	"bufio"
	"strconv"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/fleet"
)

// gpuTable names each GPU by its index, which is short. One with no index of its
// own goes by its UUID, as when the driver has renumbered the others after losing it.
func gpuTable(w *bufio.Writer, gpus []api.GPU) table[api.GPU] {
	before := new(api.GPU) // The rows are in order of node and index.
	return newTable(w, "fleetload_gpu_", gpus, func(g *api.GPU) labels {
		name := g.UUID
		if g.Index != nil && (before.Node != g.Node || optional(before.Index) != optional(g.Index)) {
			name = strconv.FormatInt(*g.Index, 10)
		}
		before = g
		return label("node", g.Node) + label("gpu", name)
	})
}

func writeGPUs(w *bufio.Writer, gpus []api.GPU) {
	t := gpuTable(w, gpus)
	t.one("utilization_ratio", "Share of the time in which the GPU was working.", func(g *api.GPU) float64 { return optional(g.Utilization) })
	t.one("memory_used_bytes", "GPU memory in use.", func(g *api.GPU) float64 { return optional(g.MemoryUsedBytes) })
	t.one("memory_total_bytes", "The GPU's memory.", func(g *api.GPU) float64 { return optional(g.MemoryTotalBytes) })
	t.one("power_watts", "Power drawn.", func(g *api.GPU) float64 { return optional(g.PowerWatts) })
	t.one("temperature_celsius", "The GPU's temperature.", func(g *api.GPU) float64 { return optional(g.TemperatureCelsius) })
	t.one("holders", "Allocations that hold the GPU.", func(g *api.GPU) float64 {
		if isSilent(g) {
			return unknown
		}
		return float64(len(g.Holders))
	})
}

func writeHardware(w *bufio.Writer, gpus []api.GPU) {
	t := gpuTable(w, gpus)
	t.info("info", "The GPU's identity and state.", func(g *api.GPU) labels {
		return label("uuid", g.UUID) + label("model", g.Model) + label("state", g.State)
	})
	t.one("energy_joules_total", "Energy used, by the driver's count.", func(g *api.GPU) float64 { return optional(g.EnergyJoules) })
	t.one("corrected_errors_total", "Memory errors that were corrected.", func(g *api.GPU) float64 { return optional(g.CorrectedErrors) })
	t.one("uncorrected_errors_total", "Memory errors that were not corrected.", func(g *api.GPU) float64 { return optional(g.UncorrectedErrors) })
	t.one("xid_errors_total", "XID errors that the agent has seen.", func(g *api.GPU) float64 { return optional(g.XIDErrors) })
}

func writeHolders(w *bufio.Writer, gpus []api.GPU) {
	gpuTable(w, gpus).several("holder_info", "An allocation that holds the GPU.", func(g *api.GPU, add adder) {
		if isSilent(g) {
			return
		}
		for _, h := range g.Holders {
			// Prometheus keeps the label "job" for itself.
			who := label("cluster", h.Cluster) + label("job_id", h.Job) + label("allocation", h.ID) + label("queue", h.Queue) + label("team", h.Team)
			if h.User != nil {
				who += label("user", *h.User)
			}
			add(who, 1)
		}
	})
}

// isSilent reports whether the GPU's holders are only those that it had when its node last reported.
func isSilent(g *api.GPU) bool { return g.State == string(fleet.Silent) }
