package api

import (
	"context"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
)

// DecommissionInput names a node that is gone for good or, with Undo, is back.
type DecommissionInput struct {
	Node string `json:"node"`
	Undo bool   `json:"undo,omitempty"`
}

// Decommission ends a node's capacity and alerts, and keeps its history.
var Decommission = Operation[DecommissionInput, []Node]{Name: "decommission", Role: auth.Admin, Changes: true, Run: (*Service).decommission}

func (s *Service) decommission(ctx context.Context, in DecommissionInput) ([]Node, error) {
	h, err := s.oneHost(in.Node)
	if err != nil {
		return nil, err
	}
	change := accounts.Change{Decide: []accounts.Decision{{Kind: accounts.Decommission, Subject: h.Name}}}
	if in.Undo {
		change = accounts.Change{Revoke: change.Decide}
	}
	if _, err := s.apply(ctx, change); err != nil {
		return nil, err
	}
	return s.nodes(ctx, NodesInput{Filter: Filter{Node: in.Node}})
}
