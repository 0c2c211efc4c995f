package cli

import (
	"cmp"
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
	return callsWithUnmatched(cmd, api.GetStatus, &api.None{}, statusSheet)
}

func statusSheet(s api.Status) sheet {
	nodes, state := fmt.Sprintf("%d, of which %d silent", s.Nodes, s.NodesSilent), "yes"
	if s.NodesSimulated > 0 {
		nodes += fmt.Sprintf(" and %d simulated", s.NodesSimulated)
	}
	if !s.Accepting {
		state = "no: " + s.Reason
	}
	gpus := fmt.Sprintf("%d, of which %d busy, %d held idle and %d free", s.GPUs, s.GPUsBusy, s.GPUsHeldIdle, s.GPUsFree)
	if unseen := int(s.Capacity[resource.GPU]/resource.Milli) - s.GPUs; unseen > 0 {
		gpus += fmt.Sprintf("; a scheduler has %d more that no agent is reporting", unseen)
	}
	var loads []string
	for d := range load.Dimensions {
		loads = append(loads, ratio(s.Load, d).shown+" "+string(d.Resource()))
	}
	fields := slices.Concat(
		[]field{
			{"Nodes", "nodes", plain(s.Nodes).shownAs(nodes)},
			{"", "nodes_silent", plain(s.NodesSilent)},
			{"GPUs", "gpus", plain(s.GPUs).shownAs(gpus)},
			{"", "gpus_busy", plain(s.GPUsBusy)},
			{"", "gpus_held_idle", plain(s.GPUsHeldIdle)},
			{"", "gpus_free", plain(s.GPUsFree)},
			{"Allocations", "allocations_running", plain(s.Running).shownAs(fmt.Sprintf("%d running, %d pending", s.Running, s.Pending))},
			{"", "allocations_pending", plain(s.Pending)},
			{"Mean load", "", cell{shown: strings.Join(loads, ", ")}},
		},
		csvOnly(loadFields(s.Load, "", "load_")),
		vectorFields(s.Capacity, "Capacity", "capacity"),
		vectorFields(s.Allocated, "Allocated", "allocated"),
		vectorFields(s.Available, "Available", "available"),
		[]field{{"Accepting", "accepting", text(state)}, {"Missing snapshots", "missing_snapshots", plain(s.Missing)}},
		storageFields(s.Storage),
	)
	if s.Role != "" {
		fields = append(fields, field{"Role", "role", text(s.Role)})
	}
	for _, source := range s.Sources {
		fields = append(fields, field{"Source", "", text(describeSource(source))})
	}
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

func describeSource(s api.Source) string {
	line := strings.TrimSpace(cmp.Or(s.Scheduler, "records") + " " + s.Cluster)
	if s.Age == nil {
		line += ", never heard"
	} else {
		line += ", heard " + length(*s.Age).shown + " ago"
	}
	if s.FailedAt != nil {
		line += fmt.Sprintf("; the last error, at %s: %s", moment(*s.FailedAt).shown, s.LastError)
	}
	return line
}
