package accounts

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
)

// Query asks for usage, in groups named by a K.
type Query[K comparable] struct {
	Edges []int64 // Of consecutive steps.
	Now   time.Time
	// Group returns an account's group, or false to leave it out. It may be called concurrently.
	Group func(*ledger.Account) (K, bool)
	// NeedsModels gives an account with no GPU model that of its first node, which is slower.
	NeedsModels bool
	// NeedsPending fills in Usage.Pending.
	NeedsPending bool
}

// Steps is a group's usage in each step, with nil where it has none.
type Steps []*ledger.Usage

func (s Steps) at(step int) *ledger.Usage {
	if s[step] == nil {
		s[step] = &ledger.Usage{}
	}
	return s[step]
}

// Sum answers a query. Allocations are cut exactly at its edges.
func Sum[K comparable](ctx context.Context, a *Accounts, q Query[K]) (map[K]Steps, error) {
	span := ledger.Span{From: q.Edges[0], To: q.Edges[len(q.Edges)-1]}
	v := a.view(span, q.Now.UnixMilli())
	defer v.Close()
	unconfirmed, err := a.Unconfirmed(q.Now)
	if err != nil {
		return nil, err
	}
	for i, run := range v.open {
		if until, quiet := unconfirmed[run]; quiet {
			v.confirmed[i] = until
		} else if run.State.Holds() {
			v.confirmed[i] = ledger.Open
		}
	}

	homes, group := a.Homes(), q.Group
	q.Group = func(account *ledger.Account) (K, bool) { return group(homes.Move(account)) }
	nodes := a.nodeFacts()
	digests := a.digestsWithin(v, nodes, q.Edges)
	adders, workers := make([]*adder[K], runtime.GOMAXPROCS(0)), make([]func(*posting, int64), runtime.GOMAXPROCS(0))
	for i := range adders {
		adders[i] = &adder[K]{Query: q, nodeFacts: nodes, groups: map[K]Steps{}, accounts: v.accounts, byNumber: make([]Steps, len(v.accounts)), byModel: map[modelled]Steps{}}
		workers[i] = adders[i].post
	}
	if err := v.scan(ctx, span, workers...); err != nil {
		return nil, err
	}
	var reading sync.WaitGroup
	for i, one := range adders {
		reading.Go(func() {
			for d := i; d < len(digests); d += len(adders) {
				one.addDigest(digests[d])
			}
		})
	}
	reading.Wait()
	all := adders[0]
	for _, other := range adders[1:] {
		for key, steps := range other.groups {
			for step, u := range steps {
				if u != nil {
					all.group(key).at(step).Merge(u)
				}
			}
		}
	}
	byAccount := map[ledger.Account]Steps{}
	err = a.meter.Read(ctx, q.Edges, a.records(ctx, q.Now.UnixMilli()), meter.Reader{Usage: func(piece ledger.Span, account *ledger.Account, u *ledger.Usage) {
		steps, known := byAccount[*account]
		if !known {
			steps = all.stepsOf(account)
			byAccount[*account] = steps
		}
		if len(steps) > 0 {
			steps.at(stepAt(q.Edges, piece.From)).Merge(u)
		}
	}})
	for key, steps := range all.groups {
		for step, u := range steps {
			if u != nil && u.Entries == 0 {
				steps[step] = nil
			}
		}
		if !slices.ContainsFunc(steps, func(u *ledger.Usage) bool { return u != nil }) {
			delete(all.groups, key)
		}
	}
	return all.groups, err
}

// adder is one worker's part of an answer.
type adder[K comparable] struct {
	Query[K]
	*nodeFacts
	groups   map[K]Steps
	accounts []*account
	byNumber []Steps // Nil until it is looked up, and empty if the account is left out.
	byModel  map[modelled]Steps
}

func (a *adder[K]) group(key K) Steps {
	if a.groups[key] == nil {
		a.groups[key] = make(Steps, len(a.Edges)-1)
	}
	return a.groups[key]
}

func (a *adder[K]) stepsOf(account *ledger.Account) Steps {
	if key, wanted := a.Group(account); wanted {
		return a.group(key)
	}
	return Steps{}
}

// stepsFor is stepsOf, remembered.
func (a *adder[K]) stepsFor(key modelled) Steps {
	if a.byNumber[key.number] == nil {
		a.byNumber[key.number] = a.stepsOf(&a.accounts[key.number].Account)
	}
	if key.model == "" || !a.NeedsModels || len(a.byNumber[key.number]) == 0 {
		return a.byNumber[key.number]
	}
	if a.byModel[key] == nil {
		account := a.accounts[key.number].Account
		account.GPUModel = key.model
		a.byModel[key] = a.stepsOf(&account)
	}
	return a.byModel[key]
}

// stepAt returns the step that a time is in, or the first if it is before them all.
func stepAt(edges []int64, t int64) int {
	if t < edges[1] {
		return 0
	}
	after, _ := slices.BinarySearch(edges, t+1)
	return after - 1
}

func (a *adder[K]) post(p *posting, confirmed int64) {
	steps := a.stepsFor(modelled{number: p.number})
	if len(steps) > 0 && a.NeedsModels {
		steps = a.stepsFor(modelled{p.number, a.missingModel(p)})
	}
	e := &p.Entry
	if e.To == ledger.Open { // Nothing is held in the future. An open posting is the scan's own copy.
		e.Flags &^= ledger.When(e.From > a.Now.UnixMilli(), ledger.First)
		e.Span = ledger.Span{From: min(e.From, a.Now.UnixMilli()), To: a.Now.UnixMilli()}
	}
	for step := stepAt(a.Edges, e.Queued); step < len(steps) && a.Edges[step] <= e.To; step++ {
		if period := (ledger.Span{From: a.Edges[step], To: a.Edges[step+1]}); e.Touches(period) {
			u := steps.at(step)
			if a.add(u, p, period, confirmed); a.NeedsPending {
				u.PostPending(e, period, confirmed, p.sign)
			}
		}
	}
}

func (a *adder[K]) addDigest(d *digest) {
	step := stepAt(a.Edges, d.era.reach().From)
	for key, u := range d.all {
		if steps := a.stepsFor(key); len(steps) > 0 {
			steps.at(step).Merge(u)
		}
	}
}
