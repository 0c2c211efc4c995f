package accounts

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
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
	nodes := a.nodeFacts(q.NeedsModels)
	adders, workers := make([]*adder[K], runtime.GOMAXPROCS(0)), make([]func(*posting, int64), runtime.GOMAXPROCS(0))
	for i := range adders {
		adders[i] = &adder[K]{Query: q, nodeFacts: nodes, groups: map[K]Steps{}, byNumber: make([]Steps, len(v.accounts))}
		workers[i] = adders[i].post
	}
	if err := v.scan(ctx, span, workers...); err != nil {
		return nil, err
	}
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
			steps.at(all.stepAt(piece.From)).Merge(u)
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

// nodeFacts is what a report needs to know of the nodes that entries were on.
type nodeFacts struct {
	agents
	firstWatched int64
	models       map[hostKey]string // From records.
}

func (a *Accounts) nodeFacts(withModels bool) *nodeFacts {
	facts := &nodeFacts{agents: a.agents(), firstWatched: ledger.Open, models: map[hostKey]string{}}
	for _, m := range facts.agents {
		facts.firstWatched = min(facts.firstWatched, m.GPUs[0].Since)
	}
	if withModels {
		a.mu.RLock()
		defer a.mu.RUnlock()
		for h := range a.hosts.all {
			for _, n := range h.history() {
				if n.GPUModel != "" {
					facts.models[hostKey{h.cluster, h.name}] = n.GPUModel
				}
			}
		}
	}
	return facts
}

func (f *nodeFacts) modelOf(p *posting) (model string) {
	if p.loadDetail(); len(p.Places) == 0 {
		return ""
	}
	first := hostKey{p.Account.Cluster, p.Places[0].Node}
	if m := f.agents[first]; m != nil {
		model = m.GPUModel
	}
	return cmp.Or(model, f.models[first], f.models[hostKey{name: first.name}])
}

// watchedFrom returns since when an agent has been on any of an entry's nodes.
func (f *nodeFacts) watchedFrom(p *posting) int64 {
	since := int64(ledger.Open)
	if p.To > f.firstWatched {
		p.loadDetail()
		for i := range p.Places {
			if m := f.agents[hostKey{p.Account.Cluster, p.Places[i].Node}]; m != nil {
				since = min(since, m.GPUs[0].Since)
			}
		}
	}
	return since
}

// adder is one worker's part of an answer.
type adder[K comparable] struct {
	Query[K]
	*nodeFacts
	groups   map[K]Steps
	byNumber []Steps // Nil until it is looked up, and empty if the account is left out.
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

func (a *adder[K]) stepAt(t int64) int {
	if t < a.Edges[1] {
		return 0
	}
	after, _ := slices.BinarySearch(a.Edges, t+1)
	return after - 1
}

func (a *adder[K]) post(p *posting, confirmed int64) {
	if a.byNumber[p.number] == nil {
		a.byNumber[p.number] = a.stepsOf(p.Account)
	}
	steps := a.byNumber[p.number]
	if len(steps) > 0 && a.NeedsModels && p.Account.GPUModel == "" && p.Resources.Standard[load.GPU] > 0 {
		account := *p.Account
		account.GPUModel = a.modelOf(p)
		steps = a.stepsOf(&account)
	}
	e := &p.Entry
	if e.To == ledger.Open { // Nothing is held in the future. An open posting is the scan's own copy.
		e.Flags &^= ledger.When(e.From > a.Now.UnixMilli(), ledger.First)
		e.Span = ledger.Span{From: min(e.From, a.Now.UnixMilli()), To: a.Now.UnixMilli()}
	}
	for step := a.stepAt(e.Queued); step < len(steps) && a.Edges[step] <= e.To; step++ {
		period := ledger.Span{From: a.Edges[step], To: a.Edges[step+1]}
		if !e.Touches(period) {
			continue
		}
		u := steps.at(step)
		if a.NeedsPending {
			u.PostPending(e, period, confirmed, p.sign)
		}
		if u.Post(e, period, confirmed, p.sign); e.MeanUse.Known != 0 {
			u.PostMeanUse(e, period.Cut(ledger.Span{To: a.watchedFrom(p)}), p.sign)
		}
	}
}
