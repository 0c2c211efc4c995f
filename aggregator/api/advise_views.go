package api

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/subject"
)

const (
	// Between reviews the aggregator rests this many times as long as the last took, within these bounds.
	restPerReview       = 200
	leastRest, mostRest = 2 * time.Second, 5 * time.Minute
	// After a start, silent nodes have this long to come back before their pools are taken to have shrunk.
	reconnectionTime = time.Minute
)

// Advise reviews every pool until ctx ends, keeps the result for the views, and announces each change of advice.
func (s *Service) Advise(ctx context.Context) {
	var due time.Time
	latest := map[string]sizing.Advice{}
	for sleep(ctx, time.Second) {
		for _, change := range s.Advice.advisor.Changes() {
			latest[change.Pool] = change.Advice
			s.Outlet.Announce(subject.AdviceChanged, change)
		}
		if start := time.Now(); start.After(due) && !s.reconnecting() {
			s.review(ctx, latest)
			due = time.Now().Add(min(max(restPerReview*time.Since(start), leastRest), mostRest))
		}
		s.pools.Store(new(slices.Collect(maps.Values(latest))))
	}
}

// LatestAdvice returns what is known of each pool, without a new review. The caller must not change it.
func (s *Service) LatestAdvice() []sizing.Advice {
	if pools := s.pools.Load(); pools != nil {
		return *pools
	}
	return nil
}

func (s *Service) review(ctx context.Context, latest map[string]sizing.Advice) {
	all, err := s.advise(ctx, AdviseInput{})
	if err != nil {
		if ctx.Err() == nil {
			s.Outlet.Log.Error().Err(err).Msg("could not review the pools; will try again")
		}
		return
	}
	clear(latest)
	for _, advice := range all {
		latest[advice.Pool] = advice
	}
}

func (s *Service) reconnecting() bool {
	now := s.Now()
	return now.Sub(s.Started) < reconnectionTime && len(s.Fleet.Nodes(now, func(n *fleet.Node) bool { return n.Status == fleet.Silent })) > 0
}
