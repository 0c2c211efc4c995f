package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/resource"
)

func pipelinesSheet(rows []api.Pipeline, limit int) sheet {
	clustered := slices.ContainsFunc(rows, func(p api.Pipeline) bool { return p.Cluster != rows[0].Cluster })
	s := list(rows, func(p api.Pipeline) []field {
		fields := pipelineFields(p)
		if clustered {
			fields[1].title = "CLUSTER"
		}
		return fields
	}).orNote("No job has recurred. A pipeline is the jobs with one `pipeline`, or with one user and name.")
	if len(rows) == limit {
		s.notes = append(s.notes, fmt.Sprintf("These are the %d that held most. `fleetload pipelines --limit N` lists more.", limit))
	}
	return covering(s, rows, func(p api.Pipeline) api.Dates { return p.Dates })
}

func pipelineFields(p api.Pipeline) []field {
	var request api.Advised
	var test api.Backtest
	tried, fitted := unknown, unknown
	if p.Request != nil {
		request = *p.Request
	}
	if p.Backtest != nil {
		test, tried, fitted = *p.Backtest, plain(p.Backtest.Runs), plain(p.Backtest.Fitted)
	}
	saved := func(name resource.Name, title string, unit float64) field {
		c := unknown
		if seconds, ok := test.SavedSeconds[name]; ok {
			c = plain(seconds).shownAs(fmt.Sprintf("%.1f", seconds/unit/3600))
		}
		return field{title, "saved_" + string(name) + "_seconds", c}
	}
	advised := requestFields(request.Request, "SHOULD ASK", "request")
	if p.Request == nil {
		advised[len(advised)-1].shown = "too few completed"
	}
	return slices.Concat(
		[]field{
			{"PIPELINE", "pipeline", text(p.Pipeline)},
			{"", "cluster", text(p.Cluster)},
			{"", "user", text(p.User)},
			{"RUNS", "runs", plain(p.Runs)},
			{"EVERY", "period_seconds", maybe(p.PeriodSeconds, length)},
		},
		requestFields(p.Asked, "", "asked"), advised,
		[]field{
			{"FITTED", "", outOf(fitted, tried)},
			{"", "fitted", fitted},
			{"", "tried", tried},
			saved(resource.GPU, "SAVES GPU-H", 1), saved(resource.CPU, "CORE-H", 1), saved(resource.Memory, "GIB-H", 1<<30),
			{"", "sbatch", text(request.Sbatch)},
			{"", "confidence", text(p.Confidence)},
		},
	)
}

// requestFields gives CSV a request's figures, and last a table one column for them all.
func requestFields(q api.Request, title, key string) []field {
	summary, nodes, limit := vectorSummary(q.Resources), unknown, maybe(q.TimeLimitSeconds, length)
	if q.Nodes > 0 {
		nodes = plain(q.Nodes)
	}
	if q.Nodes > 1 {
		summary.shown = fmt.Sprintf("%d × (%s)", q.Nodes, summary.shown)
	}
	if limit != unknown {
		summary.shown += ", " + limit.shown
	}
	return append(vectorFields(q.Resources, "", key), field{"", key + "_nodes", nodes}, field{"", key + "_time_limit_seconds", limit}, field{title, "", summary})
}

func runsSheet(rows []api.PipelineRun) sheet {
	return list(rows, func(r api.PipelineRun) []field {
		outcome := text(string(r.Outcome))
		if r.Excluded {
			outcome.shown += " (excluded)"
		}
		return slices.Concat(
			[]field{
				{"RUN", "run", text(r.Run)},
				{"STARTED", "started", moment(r.Started)},
				{"OUTCOME", "outcome", outcome},
				{"", "excluded", text(fmt.Sprint(r.Excluded))},
				{"TOOK", "duration_seconds", maybe(r.DurationSeconds, length)},
			},
			requestFields(r.Asked, "ASKED", "asked"), vectorFields(r.Mean, "MEAN", "mean"), vectorFields(r.Peak, "PEAK", "peak"),
		)
	})
}

// estimateSheet is a page of text, or for CSV the pipeline's row of the list.
func estimateSheet(e api.Estimate) sheet {
	var page strings.Builder
	aligned := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i, c := range cells {
			cells[i] = program.Printable(c)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	line("Pipeline", e.Pipeline.Pipeline)
	line("Runs", runCounts(e.Pipeline))
	if e.PeriodSeconds != nil {
		line("Period", length(*e.PeriodSeconds).shown+", next at "+moment(*e.NextRun).shown)
	}
	line("Confidence", e.Confidence)
	if q := e.Request; q != nil {
		line("Plan", planSummary(e.Plan))
		line()
		line("PER NODE OR POD", "LAST ASKED", "SHOULD ASK", "BASIS")
		for _, name := range standard {
			if basis, ok := q.Basis[name]; ok {
				line(string(name), amount(e.Asked.Resources, name).shown, amount(q.Resources, name).shown, basisWords[basis])
			}
		}
		line("time limit", maybe(e.Asked.TimeLimitSeconds, length).shown, maybe(q.TimeLimitSeconds, length).shown, basisWords[q.TimeBasis])
		fmt.Fprintf(aligned, "\nFor Slurm, with one task on each node:\n\nsbatch %s\n\nFor Kubernetes:\n\n%s", q.Sbatch, q.Kubernetes)
	}
	_ = aligned.Flush() // A strings.Builder cannot fail.
	s := single(pipelineFields(e.Pipeline))
	s.alone, s.notes = strings.TrimSpace(page.String()), e.Notes
	return s
}

var basisWords = map[estimate.Basis]string{
	estimate.Measured: "measured", estimate.Raised: "raised above a run that ran out", estimate.AsAsked: "not measured, so unchanged",
}

func runCounts(p api.Pipeline) string {
	var aside []string
	for _, why := range slices.Sorted(maps.Keys(p.SetAside)) {
		aside = append(aside, fmt.Sprintf("%d %s", p.SetAside[why], why))
	}
	counts := fmt.Sprintf("%d, the newest at %s", p.Runs, moment(p.LastRun).shown)
	if len(aside) > 0 {
		counts += "; set aside of the newest: " + strings.Join(aside, ", ")
	}
	return counts
}

func planSummary(p *api.Plan) string {
	peak := resource.Vector{}
	for _, step := range p.Skyline {
		for name, amount := range step.Resources {
			peak[name] = max(peak[name], amount)
		}
	}
	var seconds float64
	if len(p.Skyline) > 0 {
		seconds = p.Skyline[len(p.Skyline)-1].ToSeconds
	}
	return fmt.Sprintf("%s in slots of %s, up to %s; --format json has each slot", length(seconds).shown, length(p.SlotSeconds).shown, vectorSummary(peak).shown)
}
