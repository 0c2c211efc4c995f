package api

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
)

// retireDecision is the kind of decision that flags a node. Its subject is the node's name.
const retireDecision = "retire"

// RetireInput names a node that placements should leave.
type RetireInput struct {
	Node string `json:"node"`
	Undo bool   `json:"undo,omitempty"`
}

// Flagged is a node that is flagged to be retired.
type Flagged struct {
	Node       string    `json:"node"`
	Since      time.Time `json:"since"`
	Placements []string  `json:"placements"` // Those that still have a member on it.
}

// retireFlags returns the names under which a node is flagged. It may have been
// flagged by its scheduler's name for it before its agent gave the full one.
func retireFlags(flagged map[string]int64, node *accounts.Host) (names []string) {
	for _, name := range append([]string{node.Name}, node.Aliases...) {
		if _, ok := flagged[name]; ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *Service) flagToRetire(ctx context.Context, in RetireInput) ([]Flagged, error) {
	node, err := s.oneHost(in.Node)
	if err != nil {
		return nil, err
	}
	var change accounts.Change
	if in.Undo {
		for _, name := range retireFlags(s.Accounts.Decisions(retireDecision), node) {
			change.Revoke = append(change.Revoke, accounts.Decision{Kind: retireDecision, Subject: name})
		}
	} else {
		change.Decide = []accounts.Decision{{Kind: retireDecision, Subject: node.Name}}
	}
	if _, err := s.apply(ctx, change); err != nil {
		return nil, err
	}
	return s.flagged(ctx, None{})
}

func (s *Service) flagged(context.Context, None) ([]Flagged, error) {
	since, placements := s.Accounts.Decisions(retireDecision), map[string][]string{}
	for _, node := range s.Accounts.Hosts(s.Now(), "") {
		for _, name := range retireFlags(since, node) {
			for _, r := range node.Reservations {
				placements[name] = append(placements[name], r.Job)
			}
		}
	}
	rows := []Flagged{}
	for _, name := range slices.Sorted(maps.Keys(since)) {
		slices.Sort(placements[name])
		rows = append(rows, Flagged{name, utc(since[name]), append([]string{}, placements[name]...)})
	}
	return rows, nil
}
