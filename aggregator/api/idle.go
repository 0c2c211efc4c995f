package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/resource"
)

// IdleInput asks for idle stretches in a period, by default the last day.
type IdleInput struct {
	Period
	Whose
	Node  string `json:"node,omitempty"`
	Min   string `json:"min,omitempty"`   // The shortest stretch. By default the aggregator's idle-after.
	Limit int    `json:"limit,omitempty"` // Only this many of the worst.
}

// Holder is who has a GPU.
type Holder struct {
	Job     string  `json:"job"`
	ID      string  `json:"id"` // Of the allocation, or of the workload if no record claims it.
	Cluster string  `json:"cluster,omitempty"`
	Queue   string  `json:"queue"`
	User    *string `json:"user"` // Null if it is unowned.
	Team    string  `json:"team,omitempty"`
	// Inferred says that the holder has one of the node's GPUs, and that this is the one that was left.
	Inferred bool `json:"inferred,omitempty"`
}

func (s *Service) holder(h *ledger.Holder, inferred bool) Holder {
	return Holder{h.Job, h.ID, h.Cluster, h.Queue, optional(h.User), s.Teams.Of(h.Owner), inferred}
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// IdleStretch is a row of `idle`, and the event that a GPU is held idle.
type IdleStretch struct {
	Holder
	Node  string `json:"node"`
	Index *int64 `json:"gpu"`
	UUID  string `json:"uuid"`

	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Ongoing bool      `json:"ongoing"`
	Held    float64   `json:"held"` // The part of the device.
	Wasted  Decimal   `json:"gpu_seconds"`
	Dates             // Of the report.
}

// ListIdle ranks the stretches in which a held GPU was idle.
var ListIdle = Operation[IdleInput, []IdleStretch]{Name: "idle", Role: auth.Reader, Run: (*Service).idle}

// idleStretches returns those that the input chooses, in no order.
func (s *Service) idleStretches(ctx context.Context, in IdleInput) ([]ledger.Stretch, calendar, error) {
	period, errPeriod := s.calendar(in.orSince("24h"))
	chosen, errWhose := s.chooser(in.Whose)
	shortest, err := program.ParseDuration(cmp.Or(in.Min, s.IdleAfter.String()))
	if floor := ShortestIdle(s.IdleAfter); err != nil || shortest < floor {
		err = invalid("min: %q is not a duration of %s or more; shorter stretches are not kept", in.Min, floor)
	}
	var nodes []string
	if err == nil && in.Node != "" {
		nodes, err = s.names(Filter{Node: in.Node})
	}
	if err = cmp.Or(errPeriod, errWhose, err); err != nil {
		return nil, period, err
	}
	stretches, err := s.Accounts.Idle(ctx, period.Span, shortest.Milliseconds(), s.Now(), func(one *ledger.Stretch) bool {
		return chosen(&one.Account) && (nodes == nil || nodes[0] == one.Node)
	})
	return stretches, period, err
}

func (s *Service) idle(ctx context.Context, in IdleInput) ([]IdleStretch, error) {
	stretches, period, err := s.idleStretches(ctx, in)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(stretches, func(a, b ledger.Stretch) int {
		return cmp.Or(cmp.Compare(b.Held*b.Len(), a.Held*a.Len()), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Index, b.Index), cmp.Compare(a.From, b.From), cmp.Compare(a.ID, b.ID))
	})
	return s.idleRows(firstOf(stretches, in.Limit), period), nil
}

// firstOf returns as many rows as a limit allows. Zero is no limit.
func firstOf[Row any](rows []Row, limit int) []Row {
	if limit > 0 {
		return rows[:min(limit, len(rows))]
	}
	return rows
}

// ShortestIdle returns the shortest stretch that an aggregator keeps.
func ShortestIdle(idleAfter time.Duration) time.Duration { return min(idleAfter, time.Minute) }

func (s *Service) idleRows(stretches []ledger.Stretch, period calendar) []IdleStretch {
	latest := map[string]int64{}
	s.Fleet.Nodes(s.Now(), func(n *fleet.Node) bool {
		if n.Status != fleet.Silent {
			latest[n.Name] = n.Latest.Time - n.Latest.Interval.Milliseconds() // One more may have come since.
		}
		return false
	})
	rows := make([]IdleStretch, len(stretches))
	for i := range stretches {
		one := &stretches[i]
		rows[i] = IdleStretch{
			Holder: s.holder(&one.Holder, one.Inferred), Node: one.Node, UUID: one.UUID, Start: period.at(one.From), End: period.at(one.To),
			Ongoing: latest[one.Node] > 0 && one.To >= latest[one.Node], Held: float64(one.Held) / resource.Milli,
			Wasted: gpuSeconds(one.Held * one.Len()), Dates: period.dates(period.From, period.To),
		}
		if one.Index != ledger.Unknown {
			rows[i].Index = &one.Index
		}
	}
	return rows
}
