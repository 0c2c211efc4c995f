package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func jobsCommand() *cobra.Command {
	var in api.JobsInput
	cmd := &cobra.Command{
		Use:     "jobs [JOB]",
		Short:   "List what is running or waiting or, given a period, what ran, with use against what it holds",
		Example: "  fleetload jobs --user ada --since 24h\n  fleetload jobs 4711",
		Args:    optionalArgument(&in.Job),
	}
	cmd.Flags().StringVar(&in.Node, "node", "", "only jobs on this `NODE`")
	cmd.Flags().StringVar(&in.State, "state", "", "only jobs in this `STATE`")
	cmd.Flags().IntVar(&in.Limit, "limit", 0, "only the `N` most recently active")
	addWhose(cmd, &in.Whose)
	addSelect(cmd, &in.Filter)
	addPeriod(cmd, &in.Period)
	return calls(cmd, api.ListJobs, &in, func(jobs []api.Job) sheet { return jobsSheet(in, jobs) })
}

func jobsSheet(in api.JobsInput, jobs []api.Job) sheet {
	custom := customResources(jobs, func(j api.Job) resource.Vector { return j.Resources })
	if in.Job != "" && len(jobs) == 1 {
		return single(append(csvOnly(jobFields(jobs[0], custom)), jobDetails(jobs[0])...))
	}
	s := list(jobs, func(j api.Job) []field { return jobFields(j, custom) })
	if in.Since+in.From == "" {
		return s.orNote("No such job is running or waiting. For those that have ended, give a period such as --since 24h.")
	}
	return s.orNote("No such job ran in that period.")
}

func jobName(j api.Job) cell {
	if j.Unclaimed {
		return text(j.Job).shownAs(shortWorkload(snapshot.WorkloadID(j.Kind, j.Job)))
	}
	return text(j.Job).shownAs(cmp.Or(j.Task, j.Job))
}

func withReason(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + ": " + strings.ReplaceAll(reason, "_", " ")
}

func jobFields(j api.Job, custom []resource.Name) []field {
	nodes := text(strings.Join(j.Nodes, " "))
	if len(j.Nodes) > 2 {
		nodes.shown = fmt.Sprintf("%s and %d more", j.Nodes[0], len(j.Nodes)-1)
	}
	use := func(name resource.Name) cell { return outOf(amount(j.Used, name), amount(j.Resources, name)) }
	return slices.Concat(
		[]field{
			{"JOB", "job", jobName(j)},
			{"", "task", text(j.Task)},
			{"NAME", "name", text(j.Name)},
			{"", "kind", text(j.Kind)},
			{"", "cluster", text(j.Cluster)},
			{"QUEUE", "queue", text(j.Queue)},
			{"USER", "user", owner(j.User)},
			{"", "partition", text(j.Partition)},
			{"", "pipeline", text(j.Pipeline)},
			{"STATE", "state", text(j.State)},
			{"", "reason", text(j.Reason)},
			{"NODES", "nodes", nodes},
			{"", "submitted", moment(j.Submitted)},
			{"STARTED", "started", moment(j.Started)},
			{"", "ended", moment(j.Ended)},
			{"", "last_seen", moment(j.LastSeen)},
			{"CPU USED / HELD", "", use(resource.CPU)},
			{"MEMORY USED / HELD", "", use(resource.Memory)},
			{"GPU USED / HELD", "", use(resource.GPU)},
			{"PEAK MEMORY", "peak_memory_bytes", maybe(j.PeakMemoryBytes, size)},
			{"", "peak_gpu_memory_bytes", maybe(j.PeakGPUMemoryBytes, size)},
			{"", "oom_kills", maybe(j.OOMKills, plain)},
			{"", "throttled_seconds", maybe(j.ThrottledSeconds, plain)},
		},
		vectorFields(j.Resources, "", "resources", custom...),
		vectorFields(j.Used, "", "used"),
	)
}

// jobDetails is the table for one job. It leaves out what is not known.
func jobDetails(j api.Job) []field {
	against := func(name resource.Name, peak *int64) cell {
		if _, held := j.Resources[name]; !held && j.Used[name] == 0 {
			return unknown
		}
		shown := fmt.Sprintf("%s requested, %s used", amount(j.Resources, name).shown, amount(j.Used, name).shown)
		if peak != nil {
			shown += ", " + size(*peak).shown + " at the peak"
		}
		return cell{shown: shown}
	}
	limit := unknown
	if j.TimeLimit > 0 {
		limit = length(time.Duration(j.TimeLimit).Seconds())
	}
	fields := []field{
		{"Job", "", jobName(j)},
		{"Name", "", text(j.Name)},
		{"Cluster", "", text(j.Cluster)},
		{"Queue", "", text(j.Queue)},
		{"User", "", owner(j.User)},
		{"Partition", "", text(j.Partition)},
		{"Pipeline", "", text(j.Pipeline)},
		{"State", "", text(withReason(j.State, j.Reason))},
		{"Nodes", "", text(strings.Join(j.Nodes, " "))},
		{"Submitted", "", moment(j.Submitted)},
		{"Started", "", moment(j.Started)},
		{"Ended", "", moment(j.Ended)},
		{"Time limit", "", limit},
		{"CPU", "", against(resource.CPU, nil)},
		{"Memory", "", against(resource.Memory, j.PeakMemoryBytes)},
		{"GPU", "", against(resource.GPU, nil)},
		{"GPU memory", "", against(resource.GPUMemory, j.PeakGPUMemoryBytes)},
		{"OOM kills", "", maybe(j.OOMKills, plain)},
		{"Throttled", "", maybe(j.ThrottledSeconds, length)},
	}
	for i := 0; i < len(j.Runs) && len(j.Runs) > 1; i++ {
		run := j.Runs[i]
		fields = append(fields, field{"Run", "", text(fmt.Sprintf("%s %s, %s to %s, %s",
			run.ID, withReason(string(run.State), run.Reason), moment(run.Started).shown, moment(run.Ended).shown, vectorSummary(run.Resources).shown))})
	}
	return slices.DeleteFunc(fields, func(f field) bool { return f.shown == unknown.shown })
}

// shortWorkload cuts a container's id to the length that Docker shows.
func shortWorkload(workload string) string {
	if kind, id := snapshot.SplitWorkloadID(workload); kind == snapshot.Docker || kind == snapshot.Podman {
		return snapshot.WorkloadID(kind, id[:min(len(id), api.ShortID)])
	}
	return workload
}
