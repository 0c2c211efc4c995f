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
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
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

func (s *Service) idle(ctx context.Context, in IdleInput) ([]IdleStretch, error) {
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
		return nil, err
	}
	stretches, err := s.Accounts.Idle(ctx, period.Span, shortest.Milliseconds(), s.Now(), func(one *ledger.Stretch) bool {
		return chosen(&one.Account) && (nodes == nil || nodes[0] == one.Node)
	})
	slices.SortFunc(stretches, func(a, b ledger.Stretch) int {
		return cmp.Or(cmp.Compare(b.Held*b.Len(), a.Held*a.Len()), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Index, b.Index), cmp.Compare(a.From, b.From), cmp.Compare(a.ID, b.ID))
	})
	if in.Limit > 0 {
		stretches = stretches[:min(in.Limit, len(stretches))]
	}
	return s.idleRows(stretches, period), err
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

// AnnounceIdle publishes an event for each stretch as it becomes long enough, until ctx ends.
// One that was already long when it was first seen, as in a backlog or after a restart, raises none.
func (s *Service) AnnounceIdle(ctx context.Context) {
	type key struct {
		uuid, id string
		start    time.Time
	}
	pace := min(max(s.IdleAfter/5, 100*time.Millisecond), time.Minute)
	for announced := map[key]bool{}; sleep(ctx, pace); {
		if !s.Outlet.Watched(subject.Event(subject.GPUIdle)) {
			continue
		}
		// Long enough for a stretch to be seen whole by a look or two, whatever the nodes' interval.
		window := s.IdleAfter + 2*pace + min(snapshot.MaxInterval, 4*s.IdleAfter)
		rows, err := s.idle(ctx, IdleInput{Period: Period{Since: window.String()}})
		quiet, errQuiet := s.unconfirmed()
		if err = cmp.Or(err, errQuiet); err != nil {
			if ctx.Err() == nil {
				s.Outlet.Log.Warn().Err(err).Msg("could not look for idle GPUs")
			}
			continue
		}
		seen := map[key]bool{}
		for _, row := range rows {
			k := key{row.UUID, row.ID, row.Start}
			if seen[k] = true; row.Ongoing && row.Start.After(row.From) && !announced[k] && !quiet[[2]string{row.Cluster, row.ID}] {
				s.Outlet.Announce(subject.GPUIdle, row)
			}
		}
		announced = seen
	}
}

// unconfirmed returns the cluster and id of each run that nothing vouches for now.
func (s *Service) unconfirmed() (map[[2]string]bool, error) {
	runs, err := s.Accounts.Unconfirmed(s.Now())
	quiet := make(map[[2]string]bool, len(runs))
	for run := range runs {
		quiet[[2]string{run.Cluster, run.ID}] = true
	}
	return quiet, err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
