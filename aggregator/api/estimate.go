package api

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/resource"
)

// The operations on recurring jobs.
var (
	ListPipelines = Operation[PipelinesInput, []Pipeline]{Name: "pipelines", Role: auth.Reader, Run: (*Service).pipelines}
	GetEstimate   = Operation[EstimateInput, Estimate]{Name: "estimate", Role: auth.Reader, Run: (*Service).estimate}
	ListRuns      = Operation[EstimateInput, []PipelineRun]{Name: "estimate/runs", Role: auth.Reader, Run: (*Service).pipelineRuns}
	ExcludeRun    = Operation[ExcludeInput, PipelineRun]{Name: "estimate/exclude", Role: auth.Admin, Changes: true, Run: (*Service).excludeRun}
)

// Evidence chooses the runs that estimates come from. With no period they are the recent ones.
type Evidence struct {
	Period
	Whose
	MinRuns  *int `json:"min_runs,omitempty"`
	LastRuns *int `json:"last_runs,omitempty"`
}

// PipelinesInput asks for the pipelines that held most, in the order of what better requests would save.
type PipelinesInput struct {
	Evidence
	Limit int `json:"limit,omitempty"` // By default DefaultPipelines.
}

// DefaultPipelines is how many pipelines are listed.
const DefaultPipelines = 100

// EstimateInput names a pipeline, or one of its jobs. What it leaves out is as in estimate.Defaults.
type EstimateInput struct {
	Evidence
	Job       string   `json:"job,omitempty"`
	Alpha     *float64 `json:"alpha,omitempty"`
	Beta      *float64 `json:"beta,omitempty"`
	Slot      string   `json:"slot,omitempty"`      // A duration.
	Container string   `json:"container,omitempty"` // Such as cpu=1,memory=2Gi.
}

func (in EstimateInput) settings() (s estimate.Settings, err error) {
	s = estimate.Defaults
	s.Alpha, s.Beta, s.LastRuns = *cmp.Or(in.Alpha, &s.Alpha), *cmp.Or(in.Beta, &s.Beta), *cmp.Or(in.LastRuns, &s.LastRuns)
	s.MinRuns = *cmp.Or(in.MinRuns, &s.MinRuns)
	if in.Slot != "" {
		if s.Slot, err = program.ParseDuration(in.Slot); err != nil {
			return s, invalid("slot: %v", err)
		} else if s.Slot == 0 {
			return s, invalid("slot: it must be a second or more")
		}
	}
	if in.Container != "" {
		if s.Container, err = resource.ParseVector(in.Container); err != nil {
			return s, invalid("container: %v", err)
		}
	}
	if err := s.Check(); err != nil {
		return s, invalid("%v", err)
	}
	return s, nil
}

func (s *Service) pipelines(ctx context.Context, in PipelinesInput) ([]Pipeline, error) {
	settings, err := EstimateInput{Evidence: in.Evidence}.settings()
	if err != nil {
		return nil, err
	} else if in.Limit < 0 {
		return nil, invalid("limit: %d is not a number of pipelines", in.Limit)
	}
	search, err := s.searchPipelines(in.Evidence)
	if err != nil {
		return nil, err
	}
	activity, err := s.Accounts.Pipelines(ctx, search.Search)
	if err != nil {
		return nil, err
	}
	keys := estimate.Largest(activity, settings, cmp.Or(in.Limit, DefaultPipelines))
	places := make(map[estimate.Key]int, len(keys))
	for i, key := range keys {
		places[key] = i + 1
	}
	trails, err := s.Accounts.Trails(ctx, search.Search, func(key estimate.Key) bool { return places[key] > 0 })
	if err != nil {
		return nil, err
	}
	rows := make([]Pipeline, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for key, trail := range trails {
		group.Go(func() error {
			p, err := search.read(ctx, key, trail, settings.Reach(), settings)
			if p != nil {
				rows[places[key]-1] = p.row(settings)
			}
			return err
		})
	}
	err = group.Wait()
	rows = slices.DeleteFunc(rows, func(p Pipeline) bool { return p.Runs == 0 })
	slices.SortStableFunc(rows, func(a, b Pipeline) int { return cmp.Compare(b.worth(), a.worth()) })
	return rows, err
}

func (s *Service) estimate(ctx context.Context, in EstimateInput) (Estimate, error) {
	settings, err := in.settings()
	if err != nil {
		return Estimate{}, err
	}
	p, err := s.findPipeline(ctx, in, settings.Reach(), settings)
	if err != nil {
		return Estimate{}, err
	}
	out := Estimate{Pipeline: p.row(settings)}
	var slot time.Duration
	if out.Request != nil {
		plan, err := p.Plan(ctx, settings)
		if err != nil {
			return Estimate{}, cmp.Or(ctx.Err(), invalid("%v", err))
		}
		slot, out.Plan, out.Reservation = plan.Slot, planRow(plan, settings), p.Reservation(plan, p.search.Now)
	}
	for _, r := range p.Runs[max(len(p.Runs)-settings.LastRuns, 0):] {
		row := runRow(r)
		held, used := r.Skylines(slot)
		row.Held, row.Used = skyline(held), skyline(used)
		out.History = append(out.History, row)
	}
	return out, nil
}

func (s *Service) pipelineRuns(ctx context.Context, in EstimateInput) (rows []PipelineRun, err error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	p, err := s.findPipeline(ctx, in, accounts.MaxRuns, settings)
	if err != nil {
		return nil, err
	}
	for _, r := range p.Runs {
		rows = append(rows, runRow(r))
	}
	return rows, nil
}
