package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func jobsCommand() *cobra.Command {
	var in api.JobsInput
	cmd := &cobra.Command{
		Use:     "jobs",
		Short:   "List what is running or, given a period, what ran, with use against what it holds",
		Example: "  fleetload jobs --user ada --since 24h",
	}
	cmd.Flags().StringVar(&in.Node, "node", "", "only jobs on this `NODE`")
	cmd.Flags().StringVar(&in.User, "user", "", "only jobs of this `USER`")
	addSelect(cmd, &in.Filter)
	addPeriod(cmd, &in.Period)
	return calls(cmd, api.ListJobs, &in, func(jobs []api.Job) sheet { return list(jobs, jobFields) })
}

func jobFields(j api.Job) []field {
	nodes := text(strings.Join(j.Nodes, " "))
	if len(j.Nodes) > 2 {
		nodes.shown = fmt.Sprintf("%s and %d more", j.Nodes[0], len(j.Nodes)-1)
	}
	use := func(name resource.Name) cell { return outOf(amount(j.Used, name), amount(j.Resources, name)) }
	return slices.Concat(
		[]field{
			{"JOB", "job", text(j.Job).shownAs(shortWorkload(snapshot.WorkloadID(j.Kind, j.Job)))},
			{"", "kind", text(j.Kind)},
			{"", "queue", text(j.Queue)},
			{"USER", "user", maybe(j.User, text)},
			{"STATE", "state", text(j.State)},
			{"NODES", "nodes", nodes},
			{"STARTED", "started", moment(j.Started)},
			{"", "last_seen", moment(j.LastSeen)},
			{"CPU USED / HELD", "", use(resource.CPU)},
			{"MEMORY USED / HELD", "", use(resource.Memory)},
			{"GPU USED / HELD", "", use(resource.GPU)},
			{"PEAK MEMORY", "peak_memory_bytes", maybe(j.PeakMemoryBytes, size)},
			{"", "oom_kills", maybe(j.OOMKills, plain)},
			{"", "throttled_seconds", maybe(j.ThrottledSeconds, plain)},
		},
		vectorFields(j.Resources, "", "resources"),
		vectorFields(j.Used, "", "used"),
	)
}

// shortWorkload cuts a container's id to the length that Docker shows.
func shortWorkload(workload string) string {
	if kind, id := snapshot.SplitWorkloadID(workload); kind == snapshot.Docker || kind == snapshot.Podman {
		return snapshot.WorkloadID(kind, id[:min(len(id), api.ShortID)])
	}
	return workload
}

func queuesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "queues", Short: "Show what each queue holds, and what is left for it", Example: "  fleetload queues"}
	return calls(cmd, api.ListQueues, &api.None{}, func(queues []api.Queue) sheet {
		return list(queues, func(q api.Queue) []field {
			return slices.Concat(
				[]field{{"QUEUE", "queue", text(q.Queue)}, {"RUNNING", "allocations_running", plain(q.Running)}},
				vectorFields(q.Allocated, "ALLOCATED", "allocated"),
				vectorFields(q.Pending, "PENDING", "pending"),
				vectorFields(q.Reserved, "", "reserved"),
				vectorFields(q.Available, "AVAILABLE", "available"),
			)
		})
	})
}
