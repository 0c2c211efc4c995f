package sizing

import (
	"math"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Status says whether a pool should change.
type Status string

// The statuses.
const (
	Ideal        Status = "ideal"
	Rescaling    Status = "rescaling"    // It should go to the target.
	Insufficient Status = "insufficient" // It is short, and nothing within its limits helps.
	Waiting      Status = "waiting"
	Unavailable  Status = "unavailable"
)

// Reason says why a pool has its status.
type Reason string

// The reasons.
const (
	NoData       Reason = "no-data"
	WarmingUp    Reason = "warming-up"
	NoSharedWork Reason = "no-shared-work"
	FixedSize    Reason = "fixed-size"
	SwitchedOff  Reason = "switched-off"
	Changing     Reason = "changing"
	NoCandidate  Reason = "no-candidate"
	SingleNode   Reason = "single-node"
	ByLoad       Reason = "load"
	ByLimits     Reason = "outside-limits"
	ByBacklog    Reason = "backlog"
	Limited      Reason = "limited"
	CoolingOff   Reason = "cooling-off"
	Fits         Reason = "ideal"
)

// Advice is a decision, with the numbers behind it.
type Advice struct {
	Pool       string         `json:"pool"`
	Kind       Kind           `json:"kind"`
	Status     Status         `json:"status"`
	Reason     Reason         `json:"reason"`
	Summary    string         `json:"summary"`    // In plain words.
	Bottleneck *resource.Name `json:"bottleneck"` // The resource under most pressure, even if it is not short.
	Loads
	Current    Plan    `json:"current"`
	Target     *Plan   `json:"target"`      // The current plan unless rescaling. Nil for unrelated machines.
	CostChange float64 `json:"cost_change"` // As a share of the current cost.

	Time          time.Time `json:"time"`
	From          time.Time `json:"from"`             // The start of the window.
	Observed      float64   `json:"observed_seconds"` // On nine nodes in ten.
	NodesMeasured int       `json:"nodes_measured"`
	Traffic       *Traffic  `json:"traffic"`
	Backlog       *Backlog  `json:"batch,omitempty"`
	Suggestions   []Plan    `json:"suggestions,omitempty"` // Better layouts outside the limits.
	Assumptions   []string  `json:"assumptions,omitempty"`
}

// Differs reports whether someone who had acted on other would have to think again.
func (a *Advice) Differs(other *Advice) bool {
	if a.Status != other.Status {
		return true
	}
	// A batch pool's target moves with every job that is submitted.
	return a.Status == Rescaling && a.Kind != Batch && (a.Target.Flavor != other.Target.Flavor || !a.Target.Like(*other.Target))
}

func newAdvice(p *Pool, s State) Advice {
	m := s.Measured
	return Advice{
		Pool: p.Name, Kind: p.Kind, Status: Unavailable, Reason: NoData, Loads: Loads{Peak: roundedLoad(m.peak.Load())},
		Current: s.Plan(), Target: new(s.Plan()), Time: time.UnixMilli(m.Now).UTC(), From: time.UnixMilli(m.From).UTC(),
		Observed: m.longestHistory().Seconds(), NodesMeasured: m.measured,
	}
}

func (a *Advice) aim(from, to *Layout) {
	a.Target, a.CostChange = new(to.Plan()), rounded(to.price()/from.price()-1)
}

// Advise decides on a pool that no scheduler fills.
func Advise(p *Pool, s State) (Advice, error) {
	a := newAdvice(p, s)
	switch {
	case s.Measured.points == 0 && s.Measured.discarded == 0:
	case p.Kind == Unrelated:
		a.Reason, a.Bottleneck = NoSharedWork, bottleneck(a.Peak, vectorOf(a.Peak), p.Policy)
	case s.Measured.points == 0:
		a.Status, a.Reason = Waiting, WarmingUp
	default:
		m, err := newModel(p, s)
		if err != nil {
			return Advice{}, err
		}
		m.describe(&a)
		a.Status, a.Reason = m.decide(&a)
	}
	if p.Kind == Unrelated {
		a.Target = nil
	}
	a.Summary = summary(&a, p)
	return a, nil
}

func (m *model) describe(a *Advice) {
	pressure := m.pressure
	for d, p := range pressure {
		// Replicas share only their compute, so nothing else decides their number until it is short.
		if m.Kind == Stateless && p <= 1 && !slices.Contains(computeDimensions[:], load.Dimension(d)) {
			pressure[d] = 0
		}
	}
	a.Bottleneck, a.Assumptions = bottleneck(m.peak, pressure, m.Policy), m.assumptions()
	for d := range load.Dimensions {
		if !m.lacks(d) {
			a.Ideal.Set(d, rounded(m.ideal[d]))
		}
		if at, _ := m.Measured.peakTime.Load().Get(d); a.Bottleneck != nil && *a.Bottleneck == d.Resource() {
			a.PeakTime = time.UnixMilli(int64(at)).UTC().Truncate(time.Minute)
		}
	}
	if len(m.Measured.traffic) > 0 {
		cost := m.perRequest()
		a.Traffic = &Traffic{m.traffic.requests, m.traffic.writes, m.growth, m.failover, cost[load.CPU], cost[load.GPU]}
	}
}

// bottleneck names the known dimension under the most pressure.
func bottleneck(peak load.Load, pressure Vector, p Policy) (name *resource.Name) {
	highest := -1.0
	for d := range load.Dimensions {
		if _, known := peak.Get(d); known && pressure[d] > highest && !p.claimed(d) {
			name, highest = new(d.Resource()), pressure[d]
		}
	}
	return name
}

func (m *model) decide(a *Advice) (Status, Reason) {
	switch {
	case m.Disabled:
		return Unavailable, SwitchedOff
	case m.Changing:
		return Waiting, Changing
	}
	now, found := m.judge(m.Layout), m.search(m.Limits)
	best := &now
	if len(found) > 0 && (!m.allow(m.Layout) || found[0].improves(&now)) {
		best = &found[0]
	}
	a.Suggestions = m.suggest(best)

	switch {
	case m.fixed() && best == &now:
		return Unavailable, FixedSize
	case len(found) == 0 && (m.mayShrink || !now.fulfilled()):
		return Insufficient, NoCandidate
	case len(found) > 0 && found[0].Nodes == 1:
		return Unavailable, SingleNode
	case best != &now:
		if a.aim(&m.Layout, &best.Layout); best.improves(&now) {
			return Rescaling, ByLoad
		}
		return Rescaling, ByLimits
	case len(found) > 0 && !found[0].fulfilled():
		return Insufficient, Limited
	case !m.mayShrink && m.hasSlack():
		return Ideal, CoolingOff
	default:
		return Ideal, Fits
	}
}

// improves reports whether c is worth changing to: it relieves a shortage, or
// meets all demand for clearly less. A pool that stays short is not also shrunk.
func (c *candidate) improves(other *candidate) bool {
	if c.fulfilment >= other.fulfilment+epsilon {
		return worthwhile(&other.Layout, &c.Layout)
	}
	return c.fulfilled() && c.price() < other.price() && gap(c.price(), other.price()) >= worthwhilePrice
}

func (m *model) hasSlack() bool {
	for d := range load.Dimensions {
		if _, known := m.peak.Get(d); known && m.pressure[d] < 1 {
			return true
		}
	}
	return false
}

// suggest returns up to three layouts outside the limits that improve on the best within them.
func (m *model) suggest(within *candidate) (plans []Plan) {
	incomparable := func(f Flavor) bool { return (f.Price == 0) != (m.Flavor.Price == 0) }
	open := Limits{Flavors: slices.DeleteFunc(slices.Clone(m.Catalog), incomparable), Groups: Range{1, 1}}
	if m.Kind == Sharded {
		open.Groups, open.GroupSize = Range{1, max(openNodes, m.Layout.Groups)}, m.GroupSize
	}
	found := slices.DeleteFunc(m.search(open), func(c candidate) bool { return m.allow(c.Layout) || !c.improves(within) })
	for _, c := range found[:min(len(found), 3)] {
		plans = append(plans, c.Plan())
	}
	return plans
}

// rounded drops digits that mean nothing.
func rounded(v float64) float64 { return math.Round(v*1e6) / 1e6 }

func roundedLoad(l load.Load) load.Load {
	for d := range load.Dimensions {
		if ratio, known := l.Get(d); known {
			l.Set(d, rounded(ratio))
		}
	}
	return l
}
