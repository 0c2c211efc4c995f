package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
)

// With no period, a search covers five weeks, which gives a weekly job an
// estimate. It goes further back while the ledger is small enough to scan at once.
const (
	recentMillis  = 35 * ledger.DayMillis
	recentEntries = 250_000
)

// pipelineSearch is where one call looks for runs, and what it needs to make pipelines of them.
type pipelineSearch struct {
	accounts.Search
	dates      Dates
	partial    bool // No period was given, and the ledger has more before it.
	exclusions []estimate.Exclusion
	excluded   map[string]bool // Their jobs.
	meter      runMeter
}

func (s *Service) searchPipelines(in Evidence) (*pipelineSearch, error) {
	chosen, err := s.chooser(in.Whose)
	if err != nil {
		return nil, err
	}
	period, err := s.calendar(in.Period)
	if err != nil {
		return nil, err
	}
	search := &pipelineSearch{meter: s.runMeter(), excluded: map[string]bool{}}
	if recent := min(period.To-recentMillis, s.Accounts.StartOfNewest(recentEntries)); !in.given() && recent > period.From {
		period.From, search.partial = recent, true
	}
	search.Search, search.dates = accounts.Search{Span: period.Span, Now: s.Now(), Chosen: chosen}, period.dates(period.From, period.To)
	search.exclusions, err = s.exclusions()
	for _, e := range search.exclusions {
		search.excluded[e.Job] = true
	}
	return search, err
}

// foundPipeline is a pipeline with its newest runs, which are measured.
type foundPipeline struct {
	*estimate.Pipeline
	search *pipelineSearch
	older  int // Jobs that were not read.
}

// read follows a pipeline back to a number of completed runs. It returns nil if the search has no whole run of it.
func (s *pipelineSearch) read(ctx context.Context, key estimate.Key, trail *accounts.Trail, reach int, settings estimate.Settings) (*foundPipeline, error) {
	runs, older, err := trail.Newest(ctx, reach, s.excluded)
	if err != nil {
		return nil, err
	}
	allocations, sources := allocationsOf(runs)
	for _, p := range estimate.Find(allocations, s.exclusions) {
		if p.Key == key {
			return &foundPipeline{p, s, older}, p.Measure(settings, func(a *estimate.Allocation) error {
				return cmp.Or(ctx.Err(), s.meter.measure(a, sources[a].Claim()))
			})
		}
	}
	return nil, nil
}

func allocationsOf(runs []ledger.Run) ([]*estimate.Allocation, map[*estimate.Allocation]*ledger.Run) {
	allocations, sources := make([]*estimate.Allocation, len(runs)), make(map[*estimate.Allocation]*ledger.Run, len(runs))
	for i := range runs {
		a := &estimate.Allocation{Allocation: *runs[i].Allocation}
		for _, segment := range runs[i].Segments {
			if !segment.State.Waits() {
				a.Held = append(a.Held, estimate.Step{From: utc(segment.From), To: utc(segment.To), Amounts: segment.Record.Resources})
			}
		}
		allocations[i], sources[a] = a, &runs[i]
	}
	return allocations, sources
}

// findPipeline looks where the list does, so that the two agree. If no period
// was given and that has too few runs for an estimate, it looks through the whole ledger.
func (s *Service) findPipeline(ctx context.Context, in EstimateInput, reach int, settings estimate.Settings) (*foundPipeline, error) {
	if in.Job != "" {
		p, err := s.pipelineOfJob(ctx, in.Whose, in.Job)
		if err != nil {
			return nil, err
		}
		in.Cluster, in.Pipeline = p.Cluster, p.Name
	}
	name := in.Pipeline
	if in.Pipeline = ""; name == "" {
		return nil, invalid("name a pipeline or a job: `fleetload pipelines` lists them")
	}
	search, err := s.searchPipelines(in.Evidence)
	if err != nil {
		return nil, err
	}
	p, err := s.pipelineCalled(ctx, search, name, reach, settings)
	if err == nil && search.partial && (p == nil || !p.HasEnough(settings)) {
		search.From = s.Accounts.Earliest()
		search.dates.From = utc(search.From).In(search.dates.To.Location())
		p, err = s.pipelineCalled(ctx, search, name, reach, settings)
	}
	if err == nil && p == nil {
		err = notFound("no pipeline is called %q: `fleetload pipelines` lists them", name)
	}
	return p, err
}

// pipelineCalled returns nil if the search has none with the name.
func (s *Service) pipelineCalled(ctx context.Context, search *pipelineSearch, name string, reach int, settings estimate.Settings) (*foundPipeline, error) {
	trails, err := s.Accounts.Trails(ctx, search.Search, estimate.AnswersTo(name))
	keys := estimate.Called(maps.Keys(trails), name)
	if err != nil || len(keys) == 0 {
		return nil, err
	} else if err := ambiguity(keys, name); err != nil {
		return nil, err
	}
	return search.read(ctx, keys[0], trails[keys[0]], reach, settings)
}

// ambiguity is the complaint about a name that several pipelines answer to.
func ambiguity(matches []estimate.Key, name string) error {
	switch a, b := matches[0], matches[len(matches)-1]; {
	case a.Cluster != b.Cluster:
		return invalid("%q is on the clusters %q and %q: choose one with --cluster", name, a.Cluster, b.Cluster)
	case a.Name != b.Name:
		return invalid("%q could be of %s or %s: give the pipeline's whole name", name, a.Name, b.Name)
	default:
		return nil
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
	allocations, _ := allocationsOf(slices.DeleteFunc(runs, func(r ledger.Run) bool { return cmp.Or(w.Cluster, r.Cluster) != r.Cluster }))
	pipelines := estimate.Find(allocations, nil)
	keys := make([]estimate.Key, len(pipelines))
	for i, p := range pipelines {
		keys[i] = p.Key
	}
	matches := keys
	if w.Pipeline != "" {
		matches = estimate.Called(slices.Values(keys), w.Pipeline)
	}
	switch {
	case len(allocations) == 0:
		return nil, notFound("no scheduler has reported a job %q: `fleetload jobs --since 7d` lists recent ones", job)
	case len(keys) == 0:
		return nil, notFound("job %q is in no pipeline, because it has not started or has no name", job)
	case len(matches) == 0:
		return nil, invalid("job %q is a run of %s, not of %s", job, keys[0].Name, w.Pipeline)
	default:
		return pipelines[slices.Index(keys, matches[0])], ambiguity(matches, job)
	}
}
