package accounts

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
)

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
