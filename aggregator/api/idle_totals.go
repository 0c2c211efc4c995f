package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/auth"
)

// IdleTotalsInput asks for idle stretches added up.
type IdleTotalsInput struct {
	IdleInput
	By []string `json:"by,omitempty"` // Some of Groupings, which may be joined by commas. By default user.
}

// Grouped returns which of Groupings the input asks for.
func (in IdleTotalsInput) Grouped() (Grouping, error) { return parseGrouping(in.By, "user") }

// IdleTotal is a row of `idle --by`.
type IdleTotal struct {
	Group
	Dates
	Wasted    Decimal `json:"gpu_seconds"`
	Stretches int     `json:"stretches"`
	GPUs      int     `json:"gpus"` // Different ones.
	Jobs      int     `json:"jobs"`
}

// SumIdle ranks those who held GPUs idle.
var SumIdle = Operation[IdleTotalsInput, []IdleTotal]{Name: "idle/totals", Role: auth.Reader, Run: (*Service).idleTotals}

func (s *Service) idleTotals(ctx context.Context, in IdleTotalsInput) ([]IdleTotal, error) {
	by, err := in.Grouped()
	if err != nil {
		return nil, err
	}
	stretches, period, err := s.idleStretches(ctx, in.IdleInput)
	if err != nil {
		return nil, err
	}
	type total struct {
		names      groupNames
		wasted     int64
		stretches  int
		gpus, jobs map[[2]string]bool
	}
	totals := map[groupNames]*total{}
	for i := range stretches {
		one := &stretches[i]
		names := s.groupOf(&one.Account, by)
		t := totals[names]
		if t == nil {
			t = &total{names: names, gpus: map[[2]string]bool{}, jobs: map[[2]string]bool{}}
			totals[names] = t
		}
		t.wasted, t.stretches = t.wasted+one.Held*one.Len(), t.stretches+1
		t.gpus[[2]string{one.Node, one.UUID}], t.jobs[[2]string{one.Cluster, one.Job}] = true, true
	}
	ranked := firstOf(slices.SortedFunc(maps.Values(totals), func(a, b *total) int {
		return cmp.Or(cmp.Compare(b.wasted, a.wasted), slices.Compare(a.names[:], b.names[:]))
	}), in.Limit)
	rows := make([]IdleTotal, len(ranked))
	for i, t := range ranked {
		rows[i] = IdleTotal{t.names.shown(by), period.dates(period.From, period.To), gpuSeconds(t.wasted), t.stretches, len(t.gpus), len(t.jobs)}
	}
	return rows, nil
}
