package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/shared/program"
)

func estimateCommands() []*cobra.Command {
	settings := estimate.Defaults
	cmd := &cobra.Command{
		Use:   "estimate --runs FILE",
		Short: "Say what the next run of a recurring job should ask for",
		Args:  program.Arguments(0, 0),
	}
	flags := cmd.Flags()
	path := flags.String("runs", "", "plan from a JSON `FILE` of containers per slot, with no aggregator; - is standard input")
	format := flags.String("format", "table", "table, json or csv")
	flags.Float64Var(&settings.Alpha, "alpha", settings.Alpha, "the price of waste, from 0 to 1; higher gives a leaner plan")
	flags.Float64Var(&settings.Beta, "beta", settings.Beta, "the price of falling short within a slot, from 0 to 1")
	flags.IntVar(&settings.MinRuns, "min-runs", settings.MinRuns, "give no estimate from fewer completed runs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := planFile(cmd, *path, settings.Prices, settings.MinRuns)
		if err != nil {
			return err
		}
		switch strings.ToLower(*format) {
		case "json":
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(plan)
		case "csv":
			return filePlanSheet(plan).writeCSV(cmd.OutOrStdout())
		case "table":
			return filePlanSheet(plan).writeTable(cmd.OutOrStdout(), cmd.ErrOrStderr())
		default:
			return fmt.Errorf("%q is not a format: choose table, json or csv", *format)
		}
	}
	return []*cobra.Command{cmd}
}
