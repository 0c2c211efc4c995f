package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func nodesCommand() *cobra.Command {
	var in api.NodesInput
	cmd := &cobra.Command{
		Use:     "nodes [NODE]",
		Short:   "List nodes with their load now and, given a period, their peak",
		Example: "  fleetload nodes --select type=h100 --since 24h",
		Args:    optionalArgument(&in.Node),
	}
	addSelect(cmd, &in.Filter)
	addPeriod(cmd, &in.Period)
	return calls(cmd, api.ListNodes, &in, func(nodes []api.Node) sheet { return nodesSheet(in, nodes) })
}

func nodesSheet(in api.NodesInput, nodes []api.Node) sheet {
	custom := customResources(nodes, func(n api.Node) resource.Vector { return n.Capacity })
	s := list(nodes, func(n api.Node) []field { return nodeFields(n, in.Since+in.From != "", custom...) })
	for _, n := range nodes {
		for _, problem := range n.Problems {
			s.notes = append(s.notes, n.Name+": "+problem)
		}
	}
	if len(in.Select) > 0 {
		return s.orNote("No node has those labels.")
	}
	return s.orNote(noNodes)
}

func nodeFields(n api.Node, withPeak bool, custom ...resource.Name) []field {
	status, busy := text(string(n.Status)), outOf(maybe(n.GPUsBusy, plain), plain(n.GPUs))
	if n.Simulated {
		status.shown += " (simulated)"
	}
	if n.State != "" && n.State != record.Up {
		status.shown += ", " + string(n.State)
	}
	if n.GPUs == 0 {
		busy = unknown
	}
	held := func(name resource.Name) cell { return outOf(amount(n.Allocated, name), amount(n.Capacity, name)) }
	fields := slices.Concat(
		[]field{{"NODE", "name", text(n.Name)}, {"STATUS", "status", status}, {"", "last_seen", moment(n.LastSeen)}},
		[]field{{"", "cluster", text(n.Cluster)}, {"", "scheduler_state", text(string(n.State))}},
		loadFields(n.Load, "", "load_"),
		[]field{{"BUSY GPUS", "", busy}, {"", "gpus", plain(n.GPUs)}, {"", "gpus_busy", maybe(n.GPUsBusy, plain)}},
		vectorFields(n.Capacity, "", "capacity", custom...),
		vectorFields(n.Allocated, "", "allocated", custom...),
		vectorFields(n.Available, "", "available", custom...),
	)
	if !withPeak {
		return append(fields, field{"HELD CPUS", "", held(resource.CPU)}, field{"HELD MEMORY", "", held(resource.Memory)}, field{"HELD GPUS", "", held(resource.GPU)})
	}
	return append(fields, loadFields(valueOf(n.Peak), "PEAK ", "peak_")...)
}

func decommissionCommand() *cobra.Command {
	var in api.DecommissionInput
	cmd := &cobra.Command{
		Use:     "decommission NODE",
		Short:   "End a node's capacity and alerts, and keep its history",
		Long:    "End a node's capacity and alerts, and keep its history.\nIts agent can still connect: `fleetload token revoke NODE` shuts it out.",
		Example: "  fleetload decommission n17",
		Args:    requiredArgument(&in.Node),
	}
	cmd.Flags().BoolVar(&in.Undo, "undo", false, "bring the node back, as if it had never gone")
	return calls(cmd, api.Decommission, &in, func(nodes []api.Node) sheet {
		return list(nodes, func(n api.Node) []field { return nodeFields(n, false) })
	})
}
