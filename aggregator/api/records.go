package api

import (
	"context"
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
