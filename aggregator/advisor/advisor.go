// Package advisor gives the sizing model its input: pools from settings or from
// like nodes, and their load from history or from a file.
//
// Advice is worked out afresh each time. Scaling events, and each decision that
// differs from the one before, are on disk before the advice is returned.
package advisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Advisor advises on the live fleet. It is safe for concurrent use.
type Advisor struct {
	store   *store.Store
	history *history.History
	pools   []Pool

	working  sync.Mutex // Held while advising.
	mu       sync.Mutex
	dossiers map[string]dossier
	changes  []Change
}

// ErrNoPool is the complaint about a name that no pool has.
var ErrNoPool = errors.New("no such pool")

// Advise returns the advice for one pool, or for all if the name is empty. It
// looks at the site and the clock in its turn, so that events are noted in order.
func (a *Advisor) Advise(ctx context.Context, site func() Site, name string, clock func() time.Time) ([]sizing.Advice, error) {
	a.working.Lock()
	defer a.working.Unlock()
	pools, now := divide(a.pools, site()), clock()
	wanted := func(m *members) bool { return name == "" || strings.EqualFold(m.Name, name) }
	if name != "" {
		i := slices.IndexFunc(pools, wanted)
		if i < 0 {
			return nil, ErrNoPool
		}
		group := pools[i].failover
		pools = slices.DeleteFunc(pools, func(m *members) bool { return !wanted(m) && (group == "" || m.failover != group) })
	}

	cases := make([]poolCase, len(pools))
	for i, m := range pools {
		cases[i] = poolCase{members: m, dossier: a.dossier(m.Name)}
		if err := a.examine(ctx, &cases[i], now); err != nil {
			return nil, fmt.Errorf("pool %s: %w", m.Name, err)
		}
	}
	if err := allowForPeers(cases); err != nil {
		return nil, err
	}
	cases = slices.DeleteFunc(cases, func(c poolCase) bool { return !wanted(c.members) })
	advice := make([]sizing.Advice, len(cases))
	for i := range cases {
		advice[i] = cases[i].advice
	}
	return advice, a.remember(cases, now)
}

// poolCase is one pool on its way to a decision.
type poolCase struct {
	*members
	dossier     dossier
	state       sizing.State
	assumptions []string
	advice      sizing.Advice
}

// examine decides on a pool as if it had no peers.
func (a *Advisor) examine(ctx context.Context, c *poolCase, now time.Time) (err error) {
	c.state = sizing.State{Failover: sizing.Alone, Changing: c.changing()}
	if c.state.Layout, c.assumptions = c.identify(); len(c.nodes) > 0 && c.Kind != sizing.Unrelated {
		if err := a.noteLayout(ctx, c, now); err != nil {
			return err
		}
	}
	if c.state.Events = slices.Clone(c.dossier.Events); len(c.state.Events) > 0 {
		// After a rollback the event's generation would leave every node out.
		last := &c.state.Events[len(c.state.Events)-1]
		_, newest := c.generations()
		last.Generation = min(last.Generation, newest)
	}

	m := c.Watch(c.state.Events, now.UnixMilli()).Measure()
	err = a.points(ctx, slices.Concat(c.nodes, c.absent), m.Watch, func(i int, points []load.Point) {
		if i < len(c.nodes) {
			m.Add(points)
		} else {
			m.AddTraffic(points)
		}
	})
	if c.state.Measured = m; err != nil {
		return err
	}
	return c.decide()
}

func (c *poolCase) decide() (err error) {
	if c.Kind == sizing.Batch {
		c.advice = sizing.AdviseBatch(&c.Pool.Pool, c.state, c.schedule)
	} else {
		c.advice, err = sizing.Advise(&c.Pool.Pool, c.state)
	}
	c.advice.Assumptions = append(c.advice.Assumptions, c.assumptions...)
	return err
}

// noteLayout brings the pool's scaling events up to date.
func (a *Advisor) noteLayout(ctx context.Context, c *poolCase, now time.Time) error {
	plan, events := c.state.Plan(), c.dossier.Events
	if events.Forming(now) && (len(events) == 0 || !events[0].Layout.Like(plan)) {
		first := slices.Repeat([]load.Point{{Time: now.Truncate(time.Minute).UnixMilli()}}, len(c.nodes))
		err := a.points(ctx, c.nodes, c.Watch(nil, now.UnixMilli()), func(i int, points []load.Point) {
			if len(points) > 0 {
				first[i] = points[0]
			}
		})
		c.dossier.Events = sizing.Events{sizing.Found(plan, first)}
		return err
	}
	oldest, newest := c.generations()
	last, next := events[len(events)-1], sizing.Event{Started: now.UTC(), Generation: newest, Layout: plan, Loads: c.dossier.Loads}
	if c.dossier.Events = events.Note(next, oldest >= min(last.Generation, newest), c.Policy); !last.Layout.Like(plan) {
		c.dossier.Loads = sizing.Loads{}
	}
	return nil
}

// points calls f for one node at a time.
func (a *Advisor) points(ctx context.Context, nodes []*Node, w sizing.Watch, f func(int, []load.Point)) error {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	var mu sync.Mutex
	span, detail := history.Span{From: w.Earliest, To: w.Now + 1}, history.Detail{Since: w.Fine, Around: w.Changed, WarmUp: w.WarmUp}
	return a.history.Points(ctx, names, span, detail, func(i int, points []load.Point) {
		mu.Lock()
		defer mu.Unlock()
		f(i, points)
	})
}

// allowForPeers decides again on the pools of each failover group, now that the traffic of all is known.
func allowForPeers(cases []poolCase) error {
	groups, places := map[string][]*sizing.Traffic{}, make([]int, len(cases))
	for i := range cases {
		group := cases[i].failover
		groups[group], places[i] = append(groups[group], cases[i].advice.Traffic), len(groups[group])
	}
	for i := range cases {
		if c := &cases[i]; c.failover != "" {
			c.state.Failover = sizing.FailoverOf(places[i], groups[c.failover])
			if err := c.decide(); err != nil {
				return fmt.Errorf("pool %s: %w", c.Name, err)
			}
		}
	}
	return nil
}
