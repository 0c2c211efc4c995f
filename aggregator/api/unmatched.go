package api

import (
	"context"

	"github.com/fleetload/fleetload/aggregator/auth"
)

// ListUnmatched describes the team members and prices that match nothing, as a misspelt one does.
var ListUnmatched = Operation[None, []string]{Name: "settings/unmatched", Role: auth.Reader, Run: (*Service).unmatched}

func (s *Service) unmatched(context.Context, None) ([]string, error) {
	sentences := []string{}
	if len(s.Teams.Names()) > 0 || s.Prices.ByModel() {
		owners, models := s.Accounts.Known(s.Now())
		sentences = append(append(sentences, s.Teams.Unmatched(owners)...), s.Prices.Unmatched(models, s.Now().UnixMilli())...)
	}
	return sentences, nil
}
