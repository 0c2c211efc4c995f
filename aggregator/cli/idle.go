package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
)

func idleCommand() *cobra.Command {
	var in api.IdleTotalsInput
	cmd := &cobra.Command{
		Use:     "idle",
		Short:   "List who held GPUs idle, worst first, by default over the last day",
		Example: "  fleetload idle --from 2026-03-01T18:00 --to 2026-03-02T08:00\n  fleetload idle --by user --since 7d",
	}
	cmd.Flags().StringVar(&in.Node, "node", "", "only GPUs of this `NODE`")
	cmd.Flags().StringVar(&in.Min, "min", "", "only stretches of at least this `DURATION` (default: the aggregator's idle-after, 15m)")
	cmd.Flags().IntVar(&in.Limit, "limit", 0, "only the worst `N`")
	addBy(cmd, &in.By, "each stretch")
	addWhose(cmd, &in.Whose)
	addReportPeriod(cmd, &in.Period)
	return watchable(runs(cmd, func(cmd *cobra.Command) error {
		if len(in.By) > 0 {
			return ask(cmd, api.SumIdle, in, func(rows []api.IdleTotal) sheet { return idleTotalsSheet(in, rows).orWhyNoneIdle(cmd) })
		}
		return ask(cmd, api.ListIdle, in.IdleInput, func(rows []api.IdleStretch) sheet { return idleSheet(rows).orWhyNoneIdle(cmd) })
	}))
}

// orWhyNoneIdle tells a fleet that wastes nothing from one that nobody watches.
func (s sheet) orWhyNoneIdle(cmd *cobra.Command) sheet {
	if s.rows > 0 {
		return s
	}
	if status, err := call(cmd, api.GetStatus, api.None{}); err == nil && status.GPUs == 0 {
		return s.orNote("No agent is reporting a GPU, and only an agent can see one idle. `fleetload-agent join` adds a node.")
	}
	return s.orNote("No agent saw a held GPU idle for that long. `fleetload usage fleet` shows how much of the period was observed.")
}

func idleTotalsSheet(in api.IdleTotalsInput, rows []api.IdleTotal) sheet {
	by, _ := in.Grouped() // The aggregator has accepted it.
	return covering(list(rows, func(row api.IdleTotal) []field {
		return slices.Concat(groupFields(row.Group, by), dateFields(row.Dates, false), []field{
			{"GPU-HOURS", "gpu_hours", hours(resource.GPU, row.Wasted)},
			{"STRETCHES", "stretches", plain(row.Stretches)},
			{"GPUS", "gpus", plain(row.GPUs)},
			{"JOBS", "jobs", plain(row.Jobs)},
		})
	}), rows, func(row api.IdleTotal) api.Dates { return row.Dates })
}

func idleSheet(rows []api.IdleStretch) sheet {
	s := covering(list(rows, idleFields), rows, func(row api.IdleStretch) api.Dates { return row.Dates })
	if slices.ContainsFunc(rows, func(row api.IdleStretch) bool { return row.Inferred }) {
		s.notes = append(s.notes, "A GPU that is marked ? was inferred: the job has one of the node's GPUs, and this is the one that was left.")
	}
	if len(rows) > 1 {
		s.notes = append(s.notes, "To add these up, give --by user, team or queue.")
	}
	return s
}

func idleFields(row api.IdleStretch) []field {
	gpu, end := maybe(row.Index, plain), inZone(row.End)
	if row.Inferred {
		gpu.shown += "?"
	}
	if row.Ongoing {
		end.shown = "now"
	}
	return append([]field{
		{"GPU-HOURS", "gpu_hours", hours(resource.GPU, row.Wasted)},
		{"USER", "user", owner(row.User)},
		{"", "team", text(row.Team)},
		{"", "cluster", text(row.Cluster)},
		{"QUEUE", "queue", text(row.Queue)},
		{"JOB", "job", holderJob(row.Holder)},
		{"NODE", "node", text(row.Node)},
		{"GPU", "gpu", gpu},
		{"", "inferred", text(strconv.FormatBool(row.Inferred))},
		{"", "uuid", text(row.UUID)},
		{"START", "start", inZone(row.Start)},
		{"END", "end", end},
	}, dateFields(row.Dates, false)...)
}

const unowned = "unowned"

func owner(user *string) cell {
	if user == nil {
		return cell{shown: unowned}
	}
	return text(*user)
}

// holderJob shows a workload that no record claims with its kind.
func holderJob(h api.Holder) cell {
	if strings.HasSuffix(h.ID, "/"+h.Job) {
		return text(h.Job).shownAs(shortWorkload(h.ID))
	}
	return text(h.Job)
}
