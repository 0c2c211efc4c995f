package api

import (
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/record"
)

// maxRecordBytes is the most JSON that one call may send.
const maxRecordBytes = 32 << 20

// The operations by which a source reports.
var (
	SendRecords  = Operation[record.Batch, accounts.Result]{Name: "records", Role: auth.Source, Changes: true, MaxBytes: maxRecordBytes, Run: (*Service).records}
	ResumeSource = Operation[ResumeInput, record.Resume]{Name: "records/resume", Role: auth.Source, Run: (*Service).resume}
)

// ResumeInput names the cluster that a source reports.
type ResumeInput struct {
	Cluster string `json:"cluster,omitempty"`
}

func (s *Service) records(ctx context.Context, in record.Batch) (accounts.Result, error) {
	return s.apply(ctx, accounts.Change{Records: in})
}

func (s *Service) resume(_ context.Context, in ResumeInput) (record.Resume, error) {
	return s.Accounts.Resume(in.Cluster), nil
}

// apply makes a change to the ledger, and returns once it is on disk and visible.
func (s *Service) apply(ctx context.Context, change accounts.Change) (accounts.Result, error) {
	change.Arrived = s.Now()
	return s.Journal.Apply(ctx, &change)
}

// Source is a line of `status`: what reports one cluster.
type Source struct {
	Cluster   string     `json:"cluster"`
	Scheduler string     `json:"scheduler,omitempty"`
	Stale     bool       `json:"stale"`
	LastHeard *time.Time `json:"last_heard"`
	Age       *float64   `json:"age_seconds"`
	LastError string     `json:"last_error,omitempty"`
	FailedAt  *time.Time `json:"failed_at,omitempty"`
}

func (s *Service) sources() []Source {
	rows, now := []Source{}, s.Now().UnixMilli()
	for _, source := range s.Accounts.Sources() {
		row := Source{Cluster: source.Cluster, Scheduler: source.Scheduler, Stale: source.Quiet(now), LastError: source.Error}
		if source.Heard > 0 {
			row.LastHeard, row.Age = new(utc(source.Heard)), new(seconds(max(now-source.Heard, 0)))
		}
		if source.Failed > 0 {
			row.FailedAt = new(utc(source.Failed))
		}
		rows = append(rows, row)
	}
	return rows
}

func seconds(millis int64) float64 { return float64(millis) / 1000 }

// DecommissionInput names a node that is gone for good or, with Undo, is back.
type DecommissionInput struct {
	Node string `json:"node"`
	Undo bool   `json:"undo,omitempty"`
}

// Decommission ends a node's capacity and alerts, and keeps its history.
var Decommission = Operation[DecommissionInput, []Node]{Name: "decommission", Role: auth.Admin, Changes: true, Run: (*Service).decommission}

func (s *Service) decommission(ctx context.Context, in DecommissionInput) ([]Node, error) {
	if in.Node == "" {
		return nil, invalid("name the node")
	}
	hosts, err := s.hosts(Filter{Node: in.Node})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(hosts, func(h *accounts.Host) bool { return h.Name != hosts[0].Name }) {
		return nil, invalid("%q could be %s or %s: give its full name", in.Node, hosts[0].Name, hosts[len(hosts)-1].Name)
	}
	change := accounts.Change{Decide: []accounts.Decision{{Kind: accounts.Decommission, Subject: hosts[0].Name}}}
	if in.Undo {
		change = accounts.Change{Revoke: change.Decide}
	}
	if _, err := s.apply(ctx, change); err != nil {
		return nil, err
	}
	return s.nodes(ctx, NodesInput{Filter: Filter{Node: in.Node}})
}
