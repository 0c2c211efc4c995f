package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
)

// With no period, the search goes back until it has about so many of the allocations
// that it wants, or of any. That keeps a call on a busy site to about a second.
const (
	newestWanted   = 25_000
	newestSearched = 300_000
)

// foundPipelines are pipelines, with the ledger's runs behind them.
type foundPipelines struct {
	*Service
	now       time.Time
	period    Dates
	pipelines []*estimate.Pipeline
	sources   map[*estimate.Allocation]*ledger.Run
}

// findPipelines reads the runs of some accounts. If could is given, it narrows them further.
func (s *Service) findPipelines(ctx context.Context, in Evidence, could func(*ledger.Account) bool) (*foundPipelines, error) {
	chosen, err := s.chooser(in.Whose)
	if err != nil {
		return nil, err
	}
	period, err := s.calendar(in.Period)
	if err != nil {
		return nil, err
	}
	keep := func(e *ledger.Entry) bool { return (could == nil || could(e.Account)) && chosen(e.Account) }
	if !in.given() {
		if period.From, err = s.startOfNewest(ctx, period.Span, keep); err != nil {
			return nil, err
		}
	}
	runs, err := s.Accounts.Runs(ctx, period.Span, s.Now(), keep)
	if err != nil {
		return nil, err
	}
	// A job that began earlier may have lost some of its allocations, and would look smaller than it was.
	cut := map[[2]string]bool{}
	for i := range runs {
		if runs[i].Held().From < period.From {
			cut[[2]string{runs[i].Cluster, runs[i].Job}] = true
		}
	}
	found, err := s.sortIntoPipelines(slices.DeleteFunc(runs, func(r ledger.Run) bool { return cut[[2]string{r.Cluster, r.Job}] }))
	found.period = period.dates(period.From, period.To)
	return found, err
}

// startOfNewest returns the start of the part of a span that has the newest allocations.
// It counts back in growing steps, since entries are far cheaper to count than runs are to read.
func (s *Service) startOfNewest(ctx context.Context, all ledger.Span, keep func(*ledger.Entry) bool) (int64, error) {
	wanted, searched := 0, 0
	for to, reach := all.To, int64(ledger.DayMillis); to > all.From; to, reach = to-reach, reach+reach/2 {
		if searched >= newestSearched {
			return to, nil
		}
		step, byMinute := ledger.Span{From: max(to-reach, all.From), To: to}, map[int64]int{}
		if _, err := s.Accounts.Runs(ctx, step, s.Now(), func(e *ledger.Entry) bool {
			if searched++; step.Has(e.From) && keep(e) {
				byMinute[ledger.Around(e.From, time.Minute.Milliseconds()).From]++
			}
			return false
		}); err != nil {
			return 0, err
		}
		for _, minute := range slices.Backward(slices.Sorted(maps.Keys(byMinute))) {
			if wanted += byMinute[minute]; wanted >= newestWanted {
				return minute, nil
			}
		}
	}
	return all.From, nil
}

func (s *Service) sortIntoPipelines(runs []ledger.Run) (*foundPipelines, error) {
	found := &foundPipelines{Service: s, now: s.Now(), sources: make(map[*estimate.Allocation]*ledger.Run, len(runs))}
	allocations := make([]*estimate.Allocation, len(runs))
	for i := range runs {
		a := &estimate.Allocation{Allocation: *runs[i].Allocation}
		for _, segment := range runs[i].Segments {
			if !segment.State.Waits() {
				a.Held = append(a.Held, estimate.Step{From: utc(segment.From), To: utc(segment.To), Amounts: segment.Record.Resources})
			}
		}
		allocations[i], found.sources[a] = a, &runs[i]
	}
	exclusions, err := s.exclusions()
	found.pipelines = estimate.Find(allocations, exclusions)
	return found, err
}

// findPipeline looks for a pipeline by its whole name, which narrows the search
// to one account or user, and failing that by a short one.
func (s *Service) findPipeline(ctx context.Context, in Evidence) (*foundPipelines, *estimate.Pipeline, error) {
	name := in.Pipeline
	if in.Pipeline = ""; name == "" {
		return nil, nil, invalid("name a pipeline or a job: `fleetload estimate` lists the pipelines")
	}
	owner, _, _ := strings.Cut(name, "/")
	for _, could := range []func(*ledger.Account) bool{
		func(a *ledger.Account) bool { return a.Pipeline == name || a.Pipeline == "" && a.User == owner },
		func(a *ledger.Account) bool { return a.Pipeline == "" || strings.HasSuffix(a.Pipeline, "/"+name) },
	} {
		found, err := s.findPipelines(ctx, in, could)
		if err != nil {
			return nil, nil, err
		}
		if matches := called(found.pipelines, name); len(matches) > 0 {
			p, err := onePipeline(matches, name)
			return found, p, err
		}
	}
	return nil, nil, notFound("no pipeline is called %q: `fleetload estimate` lists them, and --since looks further back", name)
}

func called(pipelines []*estimate.Pipeline, name string) []*estimate.Pipeline {
	if exact := slices.DeleteFunc(slices.Clone(pipelines), func(p *estimate.Pipeline) bool { return p.Name != name }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(pipelines), func(p *estimate.Pipeline) bool { return !p.Answers(name) })
}

func onePipeline(matches []*estimate.Pipeline, name string) (*estimate.Pipeline, error) {
	switch a, b := matches[0], matches[len(matches)-1]; {
	case a.Cluster != b.Cluster:
		return nil, invalid("%q is on the clusters %q and %q: choose one with --cluster", name, a.Cluster, b.Cluster)
	case a.Name != b.Name:
		return nil, invalid("%q could be of %s or %s: give the pipeline's whole name", name, a.Name, b.Name)
	default:
		return a, nil
	}
}

// pipelineOfJob returns a job's pipeline, with that job's runs alone.
func (s *Service) pipelineOfJob(ctx context.Context, w Whose, job string) (*estimate.Pipeline, error) {
	runs, err := s.Accounts.RunsOf(ctx, job)
	if err == nil && len(runs) > 0 && runs[0].Job != job { // It was named by one of its allocations.
		runs, err = s.Accounts.RunsOf(ctx, runs[0].Job)
	}
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(r ledger.Run) bool { return cmp.Or(w.Cluster, r.Cluster) != r.Cluster })
	found, err := s.sortIntoPipelines(runs)
	switch {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, notFound("no scheduler has reported a job %q: `fleetload jobs --since 7d` lists recent ones", job)
	case len(found.pipelines) == 0:
		return nil, notFound("job %q is in no pipeline, because it has not started or has no name", job)
	case w.Pipeline == "":
		return onePipeline(found.pipelines, job)
	}
	if matches := called(found.pipelines, w.Pipeline); len(matches) > 0 {
		return onePipeline(matches, job)
	}
	return nil, invalid("job %q is a run of %s, not of %s", job, found.pipelines[0].Name, w.Pipeline)
}
