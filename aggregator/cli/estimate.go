package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/estimate"
)

// estimateFlags are the flags of `estimate`, which choose among its several results.
type estimateFlags struct {
	api.EstimateInput
	file, as, exclude, include string
	listRuns                   bool
	limit                      int
}

func estimateCommand() *cobra.Command {
	var f estimateFlags
	cmd := &cobra.Command{
		Use:   "estimate [PIPELINE]",
		Short: "Say what the next run of a recurring job should ask for, or list the jobs that recur",
		Example: "  fleetload estimate\n" +
			"  fleetload estimate ada/train\n" +
			"  sbatch $(fleetload estimate ada/train --as sbatch) train.sh\n" +
			"  fleetload estimate ada/train --exclude 4711\n" +
			"  fleetload estimate --runs runs.json --format json",
		Args: optionalArgument(&f.Pipeline),
	}
	flags, defaults := cmd.Flags(), estimate.Defaults
	flags.StringVar(&f.Job, "job", "", "the pipeline that this `JOB` is a run of")
	flags.StringVar(&f.as, "as", "", "print only what to paste, in this `FORM`: sbatch, kubernetes or yarn")
	flags.BoolVar(&f.listRuns, "list-runs", false, "list the pipeline's runs")
	flags.StringVar(&f.exclude, "exclude", "", "keep this `RUN` out of estimates from now on")
	flags.StringVar(&f.include, "include", "", "take back the exclusion of this `RUN`")
	flags.StringVar(&f.file, "runs", "", "plan from a JSON `FILE` of containers per slot, with no aggregator; - is standard input")
	flags.IntVar(&f.limit, "limit", api.DefaultPipelines, "how many pipelines to list")
	f.MinRuns = flags.Int("min-runs", defaults.MinRuns, "give no estimate from fewer completed runs")
	f.LastRuns = flags.Int("last-runs", defaults.LastRuns, "how many of the newest runs count")
	f.Alpha = flags.Float64("alpha", defaults.Alpha, "the plan's price of waste, from 0 to 1; higher is leaner")
	f.Beta = flags.Float64("beta", defaults.Beta, "the plan's price of falling short within a slot, from 0 to 1")
	flags.StringVar(&f.Slot, "slot", "", "the `DURATION` of the plan's slots (default: to suit the runs)")
	flags.StringVar(&f.Container, "container", "", "the `RESOURCES` of the plan's containers, such as cpu=1,memory=2Gi (default: to suit the runs)")
	addWhose(cmd, &f.Whose)
	addPeriod(cmd, &f.Period)

	var described sheet
	prints(cmd, func(cmd *cobra.Command) (out any, err error) {
		out, described, err = f.result(cmd)
		return out, err
	}, func(any) sheet { return described })
	cmd.MarkFlagsMutuallyExclusive("runs", "as", "list-runs", "exclude", "include")
	cmd.MarkFlagsMutuallyExclusive("as", "format")
	return cmd
}

func (f *estimateFlags) result(cmd *cobra.Command) (any, sheet, error) {
	switch named := f.Pipeline != "" || f.Job != ""; {
	case cmd.Flag("runs").Changed:
		if named || f.Slot != "" || f.Container != "" {
			return nil, sheet{}, errors.New("--runs plans from the slots and containers in its file alone: leave out the pipeline, --slot and --container")
		}
		plan, err := planFile(cmd, f.file, *f.Alpha, *f.Beta, *f.MinRuns)
		return plan, filePlanSheet(plan), err
	case cmd.Flag("exclude").Changed || cmd.Flag("include").Changed:
		in := api.ExcludeInput{Run: cmp.Or(f.exclude, f.include), Pipeline: f.Pipeline, Cluster: f.Cluster, Undo: f.include != ""}
		return describeCall(cmd, api.ExcludeRun, in, func(r api.PipelineRun) sheet { return runsSheet([]api.PipelineRun{r}) })
	case f.listRuns:
		return describeCall(cmd, api.ListRuns, f.EstimateInput, runsSheet)
	case f.as != "":
		e, _, err := describeCall(cmd, api.GetEstimate, f.EstimateInput, estimateSheet)
		if err != nil {
			return nil, sheet{}, err
		}
		pasted, err := toPaste(e, f.as)
		return nil, sheet{alone: pasted, notes: e.Notes}, err
	case named:
		return describeCall(cmd, api.GetEstimate, f.EstimateInput, estimateSheet)
	default:
		return describeCall(cmd, api.ListPipelines, api.PipelinesInput{Evidence: f.Evidence, Limit: f.limit}, func(rows []api.Pipeline) sheet {
			return pipelinesSheet(rows, f.limit)
		})
	}
}

func describeCall[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in In, describe func(Out) sheet) (out Out, s sheet, err error) {
	client, err := connect(cmd)
	if err == nil {
		out, err = op.Call(cmd.Context(), client, in)
	}
	if err == nil {
		s = describe(out)
	}
	return out, s, err
}

func toPaste(e api.Estimate, form string) (string, error) {
	if e.Request == nil {
		return "", fmt.Errorf("%s: %s", e.Pipeline.Pipeline, e.Confidence)
	}
	switch strings.ToLower(form) {
	case "sbatch":
		return e.Request.Sbatch, nil
	case "kubernetes":
		return strings.TrimSpace(e.Request.Kubernetes), nil
	case "yarn":
		if e.Reservation == nil {
			return "", errors.New("the plan reserves no CPU or memory, so there is no reservation: try a lower --alpha")
		}
		body, err := json.MarshalIndent(e.Reservation, "", "  ")
		return string(body), err
	default:
		return "", fmt.Errorf("%q is not a form to paste: choose sbatch, kubernetes or yarn", form)
	}
}
