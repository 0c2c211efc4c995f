package api

import "github.com/fleetload/fleetload/aggregator/sizing"

// LatestAdvice returns what is known of each pool, without a new review. The caller must not change it.
func (s *Service) LatestAdvice() []sizing.Advice {
	if pools := s.pools.Load(); pools != nil {
		return *pools
	}
	return nil
}
