package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
)

func queuesCommand() *cobra.Command {
	var in api.QueuesInput
	cmd := &cobra.Command{
		Use:     "queues",
		Short:   "Show what each queue holds and waits for now, and what is left for it",
		Example: "  fleetload queues --queue vision --partition h100",
	}
	addScope(cmd, &in.Cluster, &in.Queue, &in.User, &in.Partition)
	cmd.AddCommand(queueHistoryCommand())
	return calls(cmd, api.ListQueues, &in, func(queues []api.Queue) sheet {
		custom := customResources(queues, func(q api.Queue) resource.Vector { return q.Allocated })
		return list(queues, func(q api.Queue) []field {
			return slices.Concat(
				[]field{
					{"QUEUE", "queue", text(q.Queue)},
					{"RUNNING", "allocations_running", plain(q.Running)},
					{"WAITING", "allocations_pending", plain(q.Containers.Pending)},
					{"", "allocations_launched", plain(q.Containers.Launched)},
					{"", "allocations_released", plain(q.Containers.Released)},
					{"", "allocations_preempted", plain(q.Containers.Preempted)},
					{"", "jobs_submitted", plain(q.Jobs.Submitted)},
					{"", "jobs_completed", plain(q.Jobs.Completed)},
					{"", "jobs_failed", plain(q.Jobs.Failed)},
					{"", "jobs_killed", plain(q.Jobs.Killed)},
				},
				vectorFields(q.Allocated, "ALLOCATED", "allocated", custom...),
				vectorFields(q.Pending, "PENDING", "pending", custom...),
				vectorFields(q.Reserved, titleIf(len(queues) > 0 && queues[0].Containers.Reserved > 0, "RESERVED"), "reserved", custom...),
				vectorFields(q.Available, "", "available", custom...),
				[]field{{"AVAILABLE", "", room(q.Available, custom)}},
				vectorFields(q.Limit, "", "limit", custom...),
				preemptedFields(q.PreemptedSeconds, custom),
			)
		})
	})
}

// room shows what jobs ask for, since that none of it is left is what matters most.
func room(available resource.Vector, custom []resource.Name) cell {
	var parts []string
	for _, name := range append([]resource.Name{resource.CPU, resource.Memory, resource.GPU}, custom...) {
		if left := amount(available, name); left != unknown {
			parts = append(parts, left.shown+" "+string(name))
		}
	}
	return text(strings.Join(parts, ", "))
}

func preemptedFields(seconds api.Seconds, custom []resource.Name) (fields []field) {
	for _, name := range slices.Concat(standard, custom) {
		fields = append(fields, field{"", hoursKey("preempted", name), hours(name, cmp.Or(seconds[name], "0"))})
	}
	return fields
}

func queueHistoryCommand() *cobra.Command {
	var in api.QueueHistoryInput
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "Show what queues held and waited for over time, by default the last day",
		Example: "  fleetload queues history --queue vision --since 7d --step day",
	}
	addScope(cmd, &in.Cluster, &in.Queue, &in.User, &in.Partition)
	addStep(cmd, &in.Step)
	addReportPeriod(cmd, &in.Period)
	return calls(cmd, api.GetQueueHistory, &in, func(points []api.QueuePoint) sheet {
		custom := customResources(points, func(p api.QueuePoint) resource.Vector { return p.Allocated })
		return covering(list(points, func(p api.QueuePoint) []field {
			return slices.Concat(
				[]field{{"QUEUE", "queue", text(p.Queue)}}, dateFields(p.Dates, true),
				vectorFields(p.Allocated, "MEAN ALLOCATED", "allocated", custom...),
				vectorFields(p.Used, "USED", "used"),
				vectorFields(p.Pending, "PENDING", "pending", custom...),
			)
		}), points, func(p api.QueuePoint) api.Dates { return p.Dates }).orNote("Nothing was held or waiting in that period.")
	})
}
