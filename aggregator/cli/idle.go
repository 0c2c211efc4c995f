package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
)

func idleCommand() *cobra.Command {
	var in api.IdleInput
	cmd := &cobra.Command{
		Use:     "idle",
		Short:   "List who held GPUs idle, worst first, by default over the last day",
		Example: "  fleetload idle --from 2026-03-01T18:00 --to 2026-03-02T08:00",
	}
	cmd.Flags().StringVar(&in.Node, "node", "", "only GPUs of this `NODE`")
	cmd.Flags().StringVar(&in.Min, "min", "", "only stretches of at least this `DURATION` (default: the aggregator's idle-after, 15m)")
	cmd.Flags().IntVar(&in.Limit, "limit", 0, "only the worst `N`")
	addWhose(cmd, &in.Whose)
	addReportPeriod(cmd, &in.Period)
	return calls(cmd, api.ListIdle, &in, func(rows []api.IdleStretch) sheet { return idleSheet(in, rows) })
}

func idleSheet(_ api.IdleInput, rows []api.IdleStretch) sheet {
	s := covering(list(rows, idleFields), rows, func(row api.IdleStretch) api.Dates { return row.Dates })
	if slices.ContainsFunc(rows, func(row api.IdleStretch) bool { return row.Inferred }) {
		s.notes = append(s.notes, "? The job has one of the node's GPUs, and this is the one that was left.")
	}
	if len(rows) > 1 {
		s.notes = append(s.notes, idleByUser(rows))
	}
	return s.orNote("No agent saw a held GPU idle for that long. `fleetload usage fleet` shows how much of the period was observed.")
}

// idleByUser names the users who wasted the most.
func idleByUser(rows []api.IdleStretch) string {
	wasted := map[string]float64{}
	for _, row := range rows {
		wasted[owner(row.User).shown] += row.Wasted.Float() / 3600
	}
	users := slices.SortedFunc(maps.Keys(wasted), func(a, b string) int { return cmp.Or(cmp.Compare(wasted[b], wasted[a]), cmp.Compare(a, b)) })
	users = users[:min(len(users), 10)]
	for i, user := range users {
		users[i] = fmt.Sprintf("%s %.2f", user, wasted[user])
	}
	return "The most GPU-hours in these rows: " + strings.Join(users, ", ") + "."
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
