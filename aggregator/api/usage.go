package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/resource"
)

// UsageInput asks for hours over a period, by default all that the ledger has.
type UsageInput struct {
	Period
	Whose
	By   []string `json:"by,omitempty"`   // Some of Groupings, which may be joined by commas. By default queue.
	Step string   `json:"step,omitempty"` // hour, day, week, month or a duration, for a row in each.
}

// Grouped returns which of Groupings the input asks for.
func (in UsageInput) Grouped() (Grouping, error) { return parseGrouping(in.By, "queue") }

// Usage is a row of `usage`.
type Usage struct {
	Group
	Dates

	Allocated   Seconds `json:"allocated_seconds"`
	Used        Seconds `json:"used_seconds"`     // Null for a resource whose use was never measured.
	Unused      Seconds `json:"unused_seconds"`   // Observed less used.
	Observed    Seconds `json:"observed_seconds"` // The part of allocated whose use was measured.
	Suspended   Seconds `json:"suspended_seconds,omitempty"`
	Provisional Seconds `json:"provisional_seconds,omitempty"` // Since the last word of a quiet source. Not in allocated.

	Started        int64    `json:"runs_started"`
	WaitingSeconds float64  `json:"waiting_seconds"`
	MeanWait       *float64 `json:"mean_wait_seconds"` // Of the runs that started.
	EnergyJoules   *float64 `json:"gpu_energy_joules"`
	Cost           *float64 `json:"cost"`                       // Null if none of the hours has a price.
	Unpriced       Seconds  `json:"unpriced_seconds,omitempty"` // Only with a price list.
}

// GetUsage reports allocated and used hours.
var GetUsage = Operation[UsageInput, []Usage]{Name: "usage", Role: auth.Reader, Run: (*Service).usage}

// priced is the hours of one group that have one price.
type priced struct {
	names groupNames
	model string
}

// charge is a row of the report as it is added up.
type charge struct {
	names groupNames
	step  int
	ledger.Usage
	ledger.Bill
}

func (s *Service) usage(ctx context.Context, in UsageInput) ([]Usage, error) {
	by, errBy := in.Grouped()
	chosen, errWhose := s.chooser(in.Whose)
	period, err := s.calendar(in.Period)
	if err = cmp.Or(errBy, errWhose, err); err != nil {
		return nil, err
	}
	steps, err := period.edges(in.Step)
	if err != nil {
		return nil, err
	}
	// A step is summed in pieces, within each of which no price changes.
	pieces := slices.Compact(slices.Sorted(slices.Values(slices.Concat(steps, s.Prices.Changes(period.Span, period.zone)))))
	groups, err := accounts.Sum(ctx, s.Accounts, accounts.Query[priced]{
		Edges: pieces, Now: s.Now(), NeedsModels: s.Prices.ByModel() || by[slices.Index(Groupings[:], "gpu_model")],
		Group: func(a *ledger.Account) (key priced, wanted bool) {
			if key.names = s.groupOf(a, by); s.Prices.ByModel() {
				key.model = a.GPUModel
			}
			return key, chosen(a)
		},
	})
	if err != nil {
		return nil, err
	}

	charges, shown := s.charges(groups, pieces, steps, period.zone)
	rows := make([]Usage, len(charges))
	parallel.Each(len(rows), func(n int) {
		c, row := charges[n], &rows[n]
		*row = s.usageRow(c, shown)
		row.Group, row.Dates = c.names.shown(by), period.dates(steps[c.step], steps[c.step+1])
	})
	return rows, nil
}

// charges prices the pieces and adds them up by step. It also returns the resources that every row shows.
func (s *Service) charges(groups map[priced]accounts.Steps, pieces, steps []int64, zone *time.Location) ([]*charge, []resource.Name) {
	type place struct {
		names groupNames
		step  int
	}
	byPlace, all := map[place]*charge{}, ledger.Totals{}
	// In a fixed order, since the sum of costs would otherwise differ in its last digit from one call to the next.
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b priced) int { return cmp.Compare(a.model, b.model) }) {
		for piece, u := range groups[key] {
			if u == nil {
				continue
			}
			after, _ := slices.BinarySearch(steps, pieces[piece]+1)
			at := place{key.names, after - 1}
			if byPlace[at] == nil {
				byPlace[at] = &charge{names: at.names, step: at.step}
			}
			byPlace[at].Merge(u)
			all.Merge(&u.Allocated)
			if len(s.Prices) > 0 {
				s.Prices.Charge(&byPlace[at].Bill, &u.Allocated, key.model, pieces[piece], zone)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byPlace), func(a, b *charge) int {
		return cmp.Or(cmp.Compare(a.step, b.step), slices.Compare(a.names[:], b.names[:]))
	}), slices.Collect(maps.Keys(secondsOf(&all, usual().Names()...)))
}

func (s *Service) usageRow(c *charge, shown []resource.Name) Usage {
	row := Usage{
		Allocated: secondsOf(&c.Allocated, shown...), Observed: secondsOf(&c.Observed, shown...), Used: Seconds{}, Unused: Seconds{},
		Suspended: secondsOf(&c.Suspended), Provisional: secondsOf(&c.Provisional), Unpriced: secondsOf(&c.Unpriced),
		Started: c.Started, WaitingSeconds: seconds(c.WaitingMillis),
	}
	for _, name := range shown {
		row.Used[name], row.Unused[name] = "", ""
	}
	for d := range load.Dimensions {
		if name, observed, used := d.Resource(), c.Observed.Standard[d], c.Used.Standard[d]; observed != (ledger.Wide{}) || used != (ledger.Wide{}) {
			row.Used[name], row.Unused[name] = decimalOf(name, used), decimalOf(name, observed.Beyond(used))
		}
	}
	if c.Started > 0 {
		row.MeanWait = new(seconds(c.StartedWait) / float64(c.Started))
	}
	if c.Energy > 0 {
		row.EnergyJoules = new(float64(c.Energy) / 1000)
	}
	if c.Priced || len(s.Prices) > 0 && len(row.Unpriced) == 0 {
		row.Cost = &c.Cost
	}
	return row
}
