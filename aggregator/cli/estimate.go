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
}

func estimateCommand() *cobra.Command {
	var f estimateFlags
	cmd := &cobra.Command{
		Use:   "estimate [PIPELINE]",
		Short: "Say what the next run of a recurring job should ask for",
		Long:  "Say what the next run of a recurring job should ask for. With no job named, list the pipelines.",
		Example: "  fleetload estimate ada/train\n" +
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
	f.Alpha = flags.Float64("alpha", defaults.Alpha, "the plan's price of waste, from 0 to 1; higher is leaner")
	f.Beta = flags.Float64("beta", defaults.Beta, "the plan's price of falling short within a slot, from 0 to 1")
	flags.StringVar(&f.Slot, "slot", "", "the `DURATION` of the plan's slots (default: to suit the runs)")
	flags.StringVar(&f.Container, "container", "", "the `RESOURCES` of the plan's containers, such as cpu=1,memory=2Gi (default: to suit the runs)")
	addEvidence(cmd, &f.Evidence)
	runs(cmd, f.run)
	cmd.MarkFlagsMutuallyExclusive("runs", "as", "list-runs", "exclude", "include")
	cmd.MarkFlagsMutuallyExclusive("as", "format")
	return cmd
}

func pipelinesCommand() *cobra.Command {
	var in api.PipelinesInput
	cmd := &cobra.Command{
		Use:     "pipelines",
		Short:   "List the largest recurring jobs, by what better requests would save",
		Example: "  fleetload pipelines\n  fleetload pipelines --user ada --since 90d",
	}
	cmd.Flags().IntVar(&in.Limit, "limit", api.DefaultPipelines, "how many pipelines to list")
	addEvidence(cmd, &in.Evidence)
	return calls(cmd, api.ListPipelines, &in, func(rows []api.Pipeline) sheet { return pipelinesSheet(rows, in.Limit) })
}

func addEvidence(cmd *cobra.Command, in *api.Evidence) {
	in.MinRuns = cmd.Flags().Int("min-runs", estimate.Defaults.MinRuns, "give no estimate from fewer completed runs")
	in.LastRuns = cmd.Flags().Int("last-runs", estimate.Defaults.LastRuns, "how many of the newest runs count")
	addWhose(cmd, &in.Whose)
	addPeriod(cmd, &in.Period)
}

func (f *estimateFlags) run(cmd *cobra.Command) error {
	switch named := f.Pipeline != "" || f.Job != ""; {
	case cmd.Flag("runs").Changed:
		if named || f.Slot != "" || f.Container != "" {
			return errors.New("--runs plans from the slots and containers in its file alone: leave out the pipeline, --slot and --container")
		}
		plan, err := planFile(cmd, f.file, *f.Alpha, *f.Beta, *f.MinRuns)
		if err != nil {
			return err
		}
		return show(cmd, plan, filePlanSheet)
	case cmd.Flag("exclude").Changed || cmd.Flag("include").Changed:
		in := api.ExcludeInput{Run: cmp.Or(f.exclude, f.include), Pipeline: f.Pipeline, Cluster: f.Cluster, Undo: f.include != ""}
		return ask(cmd, api.ExcludeRun, in, func(r api.PipelineRun) sheet { return runsSheet([]api.PipelineRun{r}) })
	case f.listRuns:
		return ask(cmd, api.ListRuns, f.EstimateInput, runsSheet)
	case f.as != "":
		return f.paste(cmd)
	case named:
		return ask(cmd, api.GetEstimate, f.EstimateInput, estimateSheet)
	default:
		return ask(cmd, api.ListPipelines, api.PipelinesInput{Evidence: f.Evidence}, func(rows []api.Pipeline) sheet {
			return pipelinesSheet(rows, api.DefaultPipelines)
		})
	}
}

func (f *estimateFlags) paste(cmd *cobra.Command) error {
	client, err := connect(cmd)
	if err != nil {
		return err
	}
	e, err := api.GetEstimate.Call(cmd.Context(), client, f.EstimateInput)
	if err != nil {
		return err
	}
	text, err := toPaste(e, f.as)
	if err != nil {
		return err
	}
	return show(cmd, text, func(text string) sheet { return sheet{alone: text, notes: e.Notes} })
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
