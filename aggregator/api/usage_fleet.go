package api

import (
	"context"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

// FleetUsage accounts for every GPU-second of a period.
// Capacity is the sum of busy, held idle, free, unavailable and not observed.
type FleetUsage struct {
	Dates
	Capacity    Decimal `json:"capacity_seconds"`
	Busy        Decimal `json:"busy_seconds"`
	HeldIdle    Decimal `json:"held_idle_seconds"`
	Free        Decimal `json:"free_seconds"`
	Unavailable Decimal `json:"unavailable_seconds"`
	NotObserved Decimal `json:"not_observed_seconds"`
	Unallocated Decimal `json:"busy_unallocated_seconds"` // The part of busy that nobody held.
}

// FleetUsageInput is a period, by default all that the ledger has, and its steps.
type FleetUsageInput struct {
	Period
	Step string `json:"step,omitempty"`
}

// GetFleetUsage reconciles the fleet's GPU hours.
var GetFleetUsage = Operation[FleetUsageInput, []FleetUsage]{Name: "usage/fleet", Role: auth.Reader, Run: (*Service).fleetUsage}

func (s *Service) fleetUsage(ctx context.Context, in FleetUsageInput) ([]FleetUsage, error) {
	period, err := s.calendar(in.Period)
	if err != nil {
		return nil, err
	}
	edges, err := period.edges(in.Step)
	if err != nil {
		return nil, err
	}
	steps, err := s.Accounts.Reconcile(ctx, edges, s.Now())
	rows := make([]FleetUsage, len(steps))
	for i, t := range steps {
		rows[i] = FleetUsage{
			period.dates(edges[i], edges[i+1]), gpuSeconds(t.Capacity), gpuSeconds(t.Busy), gpuSeconds(t.HeldIdle), gpuSeconds(t.Free),
			gpuSeconds(t.Unavailable), gpuSeconds(t.NotObserved), gpuSeconds(t.Unallocated),
		}
	}
	return rows, err
}

func gpuSeconds(sum int64) Decimal { return decimalOf(resource.GPU, ledger.Wide{Low: uint64(sum)}) }
