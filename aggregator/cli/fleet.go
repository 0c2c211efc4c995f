package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

const noNodes = "No node has reported yet. Make a token with `fleetload token create --role agent`, and give it to `fleetload-agent join`."

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the fleet at a glance", Example: "  fleetload status"}
	return calls(cmd, api.GetStatus, &api.None{}, statusSheet)
}

func statusSheet(s api.Status) sheet {
	nodes, state := fmt.Sprintf("%d, of which %d silent", s.Nodes, s.NodesSilent), "yes"
	if s.NodesSimulated > 0 {
		nodes += fmt.Sprintf(" and %d simulated", s.NodesSimulated)
	}
	if !s.Accepting {
		state = "no: " + s.Reason
	}
	var loads []string
	for d := range load.Dimensions {
		loads = append(loads, ratio(s.Load, d).shown+" "+string(d.Resource()))
	}
	fields := slices.Concat(
		[]field{
			{"Nodes", "nodes", plain(s.Nodes).shownAs(nodes)},
			{"", "nodes_silent", plain(s.NodesSilent)},
			{"GPUs", "gpus", plain(s.GPUs).shownAs(fmt.Sprintf("%d, of which %d busy", s.GPUs, s.GPUsBusy))},
			{"", "gpus_busy", plain(s.GPUsBusy)},
			{"Workloads", "allocations_running", plain(s.Running)},
			{"Mean load", "", cell{shown: strings.Join(loads, ", ")}},
		},
		csvOnly(loadFields(s.Load, "", "load_")),
		vectorFields(s.Capacity, "Capacity", "capacity"),
		vectorFields(s.Allocated, "Allocated", "allocated"),
		vectorFields(s.Available, "Available", "available"),
		[]field{{"Accepting", "accepting", text(state)}, {"Missing snapshots", "missing_snapshots", plain(s.Missing)}},
		storageFields(s.Storage),
	)
	for _, cause := range slices.Sorted(maps.Keys(s.Refused)) {
		count := s.Refused[cause]
		fields = append(fields, field{"Refused", "", text(fmt.Sprintf("%d %s; the last: %s", count.Count, cause, count.LastError))})
	}
	for _, problem := range s.Problems {
		fields = append(fields, field{"Problem", "", text(problem)})
	}
	out := single(fields)
	if more := s.ProblemCount - len(s.Problems); more > 0 {
		out.notes = append(out.notes, fmt.Sprintf("There are %d more problems: `fleetload nodes` lists them.", more))
	}
	if s.Nodes == 0 {
		out.notes = append(out.notes, noNodes)
	}
	return out
}

func csvOnly(fields []field) []field {
	for i := range fields {
		fields[i].title = ""
	}
	return fields
}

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
	return calls(cmd, api.ListNodes, &in, func(nodes []api.Node) sheet {
		s := list(nodes, func(n api.Node) []field { return nodeFields(n, in.Period != api.Period{}) })
		for _, n := range nodes {
			for _, problem := range n.Problems {
				s.notes = append(s.notes, n.Name+": "+problem)
			}
		}
		if len(in.Select) > 0 {
			return s.orNote("No node has those labels.")
		}
		return s.orNote(noNodes)
	})
}

func nodeFields(n api.Node, withPeak bool) []field {
	status, busy := text(string(n.Status)), outOf(maybe(n.GPUsBusy, plain), plain(n.GPUs))
	if n.Simulated {
		status.shown += " (simulated)"
	}
	if n.GPUs == 0 {
		busy = unknown
	}
	held := func(name resource.Name) cell { return outOf(amount(n.Allocated, name), amount(n.Capacity, name)) }
	fields := slices.Concat(
		[]field{{"NODE", "name", text(n.Name)}, {"STATUS", "status", status}, {"", "last_seen", moment(n.LastSeen)}},
		loadFields(n.Load, "", "load_"),
		[]field{{"BUSY GPUS", "", busy}, {"", "gpus", plain(n.GPUs)}, {"", "gpus_busy", maybe(n.GPUsBusy, plain)}},
		vectorFields(n.Capacity, "", "capacity"),
		vectorFields(n.Allocated, "", "allocated"),
		vectorFields(n.Available, "", "available"),
	)
	if !withPeak {
		return append(fields, field{"HELD CPUS", "", held(resource.CPU)}, field{"HELD MEMORY", "", held(resource.Memory)}, field{"HELD GPUS", "", held(resource.GPU)})
	}
	return append(fields, loadFields(valueOf(n.Peak), "PEAK ", "peak_")...)
}

func gpusCommand() *cobra.Command {
	var in api.Filter
	cmd := &cobra.Command{
		Use:     "gpus [NODE]",
		Short:   "List GPUs with their use and who has a process on them",
		Example: "  fleetload gpus --select type=h100",
		Args:    optionalArgument(&in.Node),
	}
	addSelect(cmd, &in)
	return calls(cmd, api.ListGPUs, &in, func(gpus []api.GPU) sheet { return list(gpus, gpuFields).orNote("No GPU has been reported.") })
}

func gpuFields(g api.GPU) []field {
	var holders []string
	for _, p := range g.Processes {
		holder := shortWorkload(p.Workload)
		if p.Workload == "" {
			holder = fmt.Sprintf("pid %d", p.PID)
		} else if p.User != "" {
			holder += " (" + p.User + ")"
		}
		holders = append(holders, holder)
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
		{"WATTS", "power_watts", maybe(g.PowerWatts, func(w float64) cell { return plain(w).shownAs(fmt.Sprintf("%.0f", w)) })},
		{"°C", "temperature_celsius", maybe(g.TemperatureCelsius, plain)},
		{"USED BY", "used_by", text(strings.Join(slices.Compact(holders), ", "))},
	}
}
