package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
)

func gpusCommand() *cobra.Command {
	var in api.Filter
	cmd := &cobra.Command{
		Use:     "gpus [NODE]",
		Short:   "List GPUs with their use and who holds them",
		Example: "  fleetload gpus --select type=h100",
		Args:    optionalArgument(&in.Node),
	}
	addSelect(cmd, &in)
	return calls(cmd, api.ListGPUs, &in, gpusSheet)
}

func gpusSheet(gpus []api.GPU) sheet {
	return list(gpus, gpuFields).orNote("No GPU has been reported.")
}

func gpuFields(g api.GPU) []field {
	var holders []string
	for _, h := range g.Holders {
		holders = append(holders, holderJob(h).shown+" ("+owner(h.User).shown+")")
	}
	for _, p := range g.Processes {
		if len(g.Holders) == 0 {
			holders = append(holders, cmp.Or(shortWorkload(p.Workload), fmt.Sprintf("pid %d", p.PID))+" with no allocation")
		}
	}
	slices.Sort(holders)
	model := text(g.Model)
	if len(g.Instances) > 0 {
		model.shown += fmt.Sprintf(" (%d MIG)", len(g.Instances))
	}
	used, total := maybe(g.MemoryUsedBytes, size), maybe(g.MemoryTotalBytes, size)
	return []field{
		{"NODE", "node", text(g.Node)},
		{"GPU", "index", maybe(g.Index, plain)},
		{"", "uuid", text(g.UUID)},
		{"MODEL", "model", model},
		{"STATE", "state", text(g.State)},
		{"BUSY", "utilization", maybe(g.Utilization, percent)},
		{"MEMORY", "", outOf(used, total)},
		{"", "memory_used_bytes", used},
		{"", "memory_total_bytes", total},
		{"WATTS", "power_watts", maybe(g.PowerWatts, func(w float64) cell { return inUnit(w, 1, 0, "") })},
		{"°C", "temperature_celsius", maybe(g.TemperatureCelsius, plain)},
		{"HELD BY", "holders", text(strings.Join(slices.Compact(holders), ", "))},
	}
}
