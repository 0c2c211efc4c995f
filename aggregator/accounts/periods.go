package accounts

import (
	"cmp"
	"context"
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
}

func (a *Accounts) view(span ledger.Span, now int64) *view {
	a.mu.RLock()
	defer a.mu.RUnlock()
	v := &view{Reader: a.store.Read(), accounts: a.accounts}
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
	return eachBlock(v.Reader, span, func(where shelf, data string) error {
		blocks <- block{where, data}
		return ctx.Err()
	})
}

// records returns what the meter joins use to.
func (a *Accounts) records(ctx context.Context, now int64) meter.Records {
	return func(span ledger.Span) (func(node, cluster string) *ledger.Site, error) {
		byLabel, err := a.claims(ctx, span, now)
		return func(node, cluster string) *ledger.Site {
			a.mu.RLock()
			defer a.mu.RUnlock()
			hosts := a.hostsOf(node, cluster)
			site := &ledger.Site{Node: node, Until: a.until(node), OnYARN: a.onYARN(hosts)}
			for _, c := range byLabel[firstLabel(node)] {
				if slices.ContainsFunc(hosts, func(h *host) bool { return h.name == c.Place.Node && h.cluster == c.Account.Cluster }) {
					site.Claims = append(site.Claims, c)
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

// claims returns what entries held on nodes during a span, by the first label of the node's name.
func (a *Accounts) claims(ctx context.Context, span ledger.Span, now int64) (map[string][]ledger.Claim, error) {
	v := a.view(span, now)
	defer v.Close()
	type identity struct {
		number int
		ledger.Span
		id string
	}
	// An entry is reversed before another takes its place, and both go to the shelf in that order.
	standing, byLabel := map[identity]ledger.Claim{}, map[string][]ledger.Claim{}
	counts := map[identity]int64{}
	err := v.scan(ctx, span, func(p *posting, confirmed int64) {
		if !p.Span.Touches(span) {
			return
		}
		if p.loadDetail(); p.IsOnNodes() {
			key := identity{p.number, p.Span, p.ID}
			if counts[key] += p.sign; p.sign > 0 {
				standing[key] = ledger.Claim{Entry: p.keep(), Confirmed: confirmed}
			}
		}
	})
	for key, c := range standing {
		for i := 0; i < len(c.Places) && counts[key] > 0; i++ {
			c.Place = &c.Places[i]
			byLabel[firstLabel(c.Place.Node)] = append(byLabel[firstLabel(c.Place.Node)], c)
		}
	}
	return byLabel, err
}

// Settle does ahead of time the joins that reports will need.
func (a *Accounts) Settle(ctx context.Context, now time.Time) error {
	return a.meter.Settle(ctx, now.UnixMilli()-ledger.ClaimSlack, a.records(ctx, now.UnixMilli()))
}

// Idle returns the stretches of at least a length in which a held GPU was idle, cut to a span, in no order.
func (a *Accounts) Idle(ctx context.Context, span ledger.Span, length int64, now time.Time, keep func(*ledger.Stretch) bool) ([]ledger.Stretch, error) {
	var stretches []ledger.Stretch
	homes := a.Homes()
	wide := span.Widen(length) // Enough to tell whether one that crosses an edge is long enough.
	err := a.meter.Read(ctx, []int64{wide.From, wide.To}, a.records(ctx, now.UnixMilli()), meter.Reader{Idle: func(s *ledger.Stretch) {
		if s.Queue = homes.Of(s.Owner); keep(s) {
			stretches = append(stretches, *s)
		}
	}})
	stretches = slices.DeleteFunc(ledger.Connect(stretches), func(s ledger.Stretch) bool { return s.Len() < length || !s.Overlaps(span) })
	for i := range stretches {
		stretches[i].Span = stretches[i].Cut(span)
	}
	return stretches, err
}

// machines finds agents' nodes by the names that records use.
type machines map[string][]fleet.Machine

func (a *Accounts) machines() machines {
	byLabel := machines{}
	for _, m := range a.fleet.Machines() {
		byLabel[firstLabel(m.Name)] = append(byLabel[firstLabel(m.Name)], m)
	}
	return byLabel
}

// find prefers a node that says it is in the cluster.
func (all machines) find(name, cluster string) (found *fleet.Machine) {
	candidates := all[firstLabel(name)]
	for i := range candidates {
		if m := &candidates[i]; sameNode(m.Name, name) && (found == nil || m.Cluster == cluster) {
			found = m
		}
	}
	return found
}
