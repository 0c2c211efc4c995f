package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// The operations on pools.
var (
	Advise           = Operation[AdviseInput, []sizing.Advice]{Name: "advise", Role: auth.Reader, Run: (*Service).advise}
	GetAdviceHistory = Operation[AdviseInput, advisor.Past]{Name: "advise/history", Role: auth.Reader, Run: (*Service).adviceHistory}
)

// AdviseInput names a pool. Advice is for all if it names none.
type AdviseInput struct {
	Pool   string `json:"pool,omitempty"`
	Recent bool   `json:"recent,omitempty"` // For all pools, the last review will do. It is at most five minutes old.
}

// Advice is the settings and state of sizing advice.
type Advice struct {
	advisor.Settings
	advisor *advisor.Advisor
}

// OpenAdvice checks the settings, and loads what is stored.
func (s *Service) OpenAdvice() error {
	pools, err := s.Advice.Pools()
	if err == nil {
		s.Advice.advisor, err = advisor.Open(s.Store, s.History, pools)
	}
	return err
}

func (s *Service) advise(ctx context.Context, in AdviseInput) ([]sizing.Advice, error) {
	if latest := s.LatestAdvice(); in.Recent && in.Pool == "" && len(latest) > 0 {
		return slices.SortedFunc(slices.Values(latest), func(a, b sizing.Advice) int { return cmp.Compare(a.Pool, b.Pool) }), nil
	}
	advice, err := s.Advice.advisor.Advise(ctx, s.site, in.Pool, s.Now)
	if errors.Is(err, advisor.ErrNoPool) {
		return nil, notFound("no pool is called %.64q: `fleetload advise` lists them", in.Pool)
	}
	return advice, err
}

func (s *Service) adviceHistory(_ context.Context, in AdviseInput) (advisor.Past, error) {
	past, ok := s.Advice.advisor.Past(in.Pool)
	if !ok {
		return past, notFound("nothing is stored of a pool called %.64q: `fleetload advise` lists the pools", in.Pool)
	}
	return past, nil
}
