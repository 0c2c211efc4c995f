package accounts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/store"
)

// view is the ledger at one moment.
type view struct {
	*store.Reader
	accounts  []*account
	open      []*OpenRun
	confirmed []int64 // For each of open.
	eras      map[era]uint64
	digested  []shelves // Those that a scan passes over.
}

func (a *Accounts) view(span ledger.Span, now int64) *view {
	a.mu.RLock()
	defer a.mu.RUnlock()
	v := &view{Reader: a.store.Read(), accounts: a.accounts, eras: maps.Clone(a.eras)}
	for _, run := range a.openRuns() {
		if run.postings[0].Queued < span.To {
			v.open, v.confirmed = append(v.open, run), append(v.confirmed, a.confirmed(run, now))
		}
	}
	return v
}

// scan passes each posting that touches a span to one of some workers, with the time until which it is confirmed.
func (v *view) scan(ctx context.Context, span ledger.Span, workers ...func(p *posting, confirmed int64)) error {
	copied := new(posting)
	for i, run := range v.open {
		for j := range run.postings {
			if run.postings[j].Touches(span) {
				*copied = run.postings[j]
				workers[0](copied, v.confirmed[i])
			}
		}
	}
	type block struct {
		where shelf
		data  string
	}
	blocks := make(chan block, 4*len(workers))
	var group sync.WaitGroup
	for _, work := range workers {
		group.Go(func() {
			for b := range blocks {
				readPostings(b.data, b.where, v.accounts, func(p *posting) {
					if p.Touches(span) {
						work(p, ledger.Open)
					}
				})
			}
		})
	}
	defer group.Wait()
	defer close(blocks)
	return eachBlock(v.Reader, shelvesOf(span, v.digested), func(where shelf, data string) error {
		blocks <- block{where, data}
		return ctx.Err()
	})
}

// records returns what the meter joins use to.
func (a *Accounts) records(ctx context.Context, now int64) meter.Records {
	return func(span ledger.Span) (func(node string, use *ledger.Hour) *ledger.Site, error) {
		byHost, err := a.claims(ctx, span, now)
		return func(node string, use *ledger.Hour) *ledger.Site {
			a.mu.RLock()
			defer a.mu.RUnlock()
			hosts := a.hostsOf(node, use.Cluster)
			site := &ledger.Site{Node: node, Until: a.until(node), OnYARN: a.onYARN(hosts)}
			for _, h := range hosts {
				site.Claims = append(site.Claims, byHost[hostKey{h.cluster, h.name}]...)
			}
			for i, life := range use.Lives {
				for _, c := range byHost[hostKey{name: life.Workload}] {
					if ledger.SameCluster(c.Account.Cluster, use.Cluster) && (i == 0 || use.Lives[i-1].Workload != life.Workload) {
						site.Claims = append(site.Claims, c)
					}
				}
			}
			slices.SortFunc(site.Claims, func(x, y ledger.Claim) int { return cmp.Or(cmp.Compare(x.From, y.From), cmp.Compare(x.ID, y.ID)) })
			for _, h := range hosts {
				site.Out = append(site.Out, outages(h.history())...)
			}
			return site
		}, err
	}
}

// claims returns what entries held on nodes during a span, by host. An entry that names no node is under its workload's id.
func (a *Accounts) claims(ctx context.Context, span ledger.Span, now int64) (map[hostKey][]ledger.Claim, error) {
	v := a.view(span, now)
	defer v.Close()
	type identity struct {
		number int
		ledger.Span
		id string
	}
	// An entry is reversed before another takes its place, and both go to the shelf in that order.
	standing, byHost := map[identity]ledger.Claim{}, map[hostKey][]ledger.Claim{}
	counts := map[identity]int64{}
	err := v.scan(ctx, span, func(p *posting, confirmed int64) {
		if !p.Span.Touches(span) {
			return
		}
		if p.loadDetail(); p.CanClaim() {
			key := identity{p.number, p.Span, p.ID}
			if counts[key] += p.sign; p.sign > 0 {
				standing[key] = ledger.Claim{Entry: p.keep(), Confirmed: confirmed}
			}
		}
	})
	for key, c := range standing {
		for i := 0; i < len(c.Places) && counts[key] > 0; i++ {
			c.Place = &c.Places[i]
			on := hostKey{c.Account.Cluster, c.Place.Node}
			byHost[on] = append(byHost[on], c)
		}
		if on := (hostKey{name: c.Workload}); len(c.Places) == 0 && counts[key] > 0 {
			c.Place = &ledger.Place{} // What it had on any one node is unknown.
			byHost[on] = append(byHost[on], c)
		}
	}
	return byHost, err
}

// Settle does ahead of time the joins and sums that reports will need.
func (a *Accounts) Settle(ctx context.Context, now time.Time) error {
	if err := a.makeDigests(ctx, now.UnixMilli()); err != nil {
		return err
	}
	return a.meter.Settle(ctx, now.UnixMilli()-ledger.ClaimSlack, a.records(ctx, now.UnixMilli()))
}

// Idle returns the stretches of at least a length in which a held GPU was idle, cut to a span, in no order.
func (a *Accounts) Idle(ctx context.Context, span ledger.Span, length int64, now time.Time, keep func(*ledger.Stretch) bool) ([]ledger.Stretch, error) {
	var stretches []ledger.Stretch
	homes := a.Homes()
	wide := span.Widen(length) // Enough to tell whether one that crosses an edge is long enough.
	err := a.meter.Read(ctx, []int64{wide.From, wide.To}, a.records(ctx, now.UnixMilli()), meter.Reader{Idle: func(s *ledger.Stretch) {
		stretches = append(stretches, *s)
		if own := &stretches[len(stretches)-1]; !keep(own) {
			stretches = stretches[:len(stretches)-1]
		} else {
			own.Queue = homes.Of(own.Owner)
		}
	}})
	stretches = slices.DeleteFunc(ledger.Connect(stretches), func(s ledger.Stretch) bool { return s.Len() < length || !s.Overlaps(span) })
	for i := range stretches {
		stretches[i].Span = stretches[i].Cut(span)
	}
	return stretches, err
}

type hostKey struct{ cluster, name string }

// agents finds agents' nodes by the names that records use.
type agents map[hostKey]*fleet.Machine

func (a *Accounts) agents() agents {
	machines := a.fleet.Machines()
	a.mu.RLock()
	defer a.mu.RUnlock()
	byHost := make(agents, len(machines))
	for i, m := range machines {
		for _, h := range a.hostsOf(m.Name, m.Cluster) {
			if key := (hostKey{h.cluster, h.name}); byHost[key] == nil || m.Cluster == h.cluster {
				byHost[key] = &machines[i]
			}
		}
	}
	return byHost
}
