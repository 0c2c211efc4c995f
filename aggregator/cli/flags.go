package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/program"
)

// requiredArgument stores a command's one argument.
func requiredArgument(into *string) cobra.PositionalArgs {
	return cobra.MatchAll(program.Arguments(1, 1), optionalArgument(into))
}

// optionalArgument stores a command's one argument, if it is given.
func optionalArgument(into *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		*into = cmp.Or(args...)
		return program.Arguments(0, 1)(cmd, args)
	}
}

func addSelect(cmd *cobra.Command, f *api.Filter) {
	cmd.Flags().StringArrayVar(&f.Select, "select", nil, "only nodes with the label `KEY=VALUE`; may be repeated")
}

func addScope(cmd *cobra.Command, cluster, queue, user, partition *string) {
	flags := cmd.Flags()
	flags.StringVar(cluster, "cluster", "", "only this `CLUSTER`")
	flags.StringVar(queue, "queue", "", "only this `QUEUE` and those beneath it")
	flags.StringVar(user, "user", "", "only what is this `USER`'s")
	flags.StringVar(partition, "partition", "", "only this `PARTITION`")
}

func addWhose(cmd *cobra.Command, w *api.Whose) {
	addScope(cmd, &w.Cluster, &w.Queue, &w.User, &w.Partition)
	cmd.Flags().StringVar(&w.Team, "team", "", "only this `TEAM` of the aggregator's settings")
	cmd.Flags().StringVar(&w.Pipeline, "pipeline", "", "only this `PIPELINE`")
}

func addBy(cmd *cobra.Command, by *[]string, usual string) {
	cmd.Flags().StringSliceVar(by, "by", nil, "a row for each `NAME`: "+strings.Join(api.Groupings[:], ", ")+"; may be several (default: "+usual+")")
}

func addStep(cmd *cobra.Command, step *string) {
	cmd.Flags().StringVar(step, "step", "", "a row for each hour, day, week, month or `DURATION`")
}
