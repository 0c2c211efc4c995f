package accounts

import (
	"cmp"
	"hash/maphash"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
)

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

// nodeFacts is what a report needs to know of the nodes that entries were on.
type nodeFacts struct {
	byHost       map[hostKey]nodeFact
	firstWatched int64
	marks        []mark
}

type nodeFact struct {
	model   string
	watched int64 // Since when it has had an agent, or ledger.Open.
}

// mark stands for the facts of one host, which bear on no entry before a time.
type mark struct {
	from int64
	hash uint64
}

var markSeed = maphash.MakeSeed()

func (a *Accounts) nodeFacts() *nodeFacts {
	agents := a.agents()
	facts := &nodeFacts{byHost: make(map[hostKey]nodeFact, len(agents)), firstWatched: ledger.Open}
	a.mu.RLock()
	defer a.mu.RUnlock()
	for h := range a.hosts.all {
		key, fact := hostKey{h.cluster, h.name}, nodeFact{h.gpuModel(), ledger.Open}
		if m := agents[key]; m != nil {
			fact = nodeFact{cmp.Or(m.GPUModel, fact.model), m.GPUs[0].Since}
		}
		if fact.model == "" {
			if anywhere := a.hosts.find("", h.name); anywhere != nil {
				fact.model = anywhere.gpuModel()
			}
		}
		if fact != (nodeFact{watched: ledger.Open}) {
			facts.byHost[key], facts.firstWatched = fact, min(facts.firstWatched, fact.watched)
			facts.marks = append(facts.marks, mark{h.earliest, maphash.Comparable(markSeed, struct {
				hostKey
				nodeFact
			}{key, fact})})
		}
	}
	return facts
}

// fingerprint changes with the facts that bear on entries before a time, and so not when a new node joins.
func (f *nodeFacts) fingerprint(before int64) (sum uint64) {
	for _, m := range f.marks {
		if m.from < before {
			sum += m.hash
		}
	}
	return sum
}

// missingModel returns the GPU model of an entry's first node, if it has GPUs and names no model of its own.
func (f *nodeFacts) missingModel(p *posting) string {
	if p.Account.GPUModel != "" || p.Resources.Standard[load.GPU] == 0 {
		return ""
	}
	if p.loadDetail(); len(p.Places) == 0 {
		return ""
	}
	return f.byHost[hostKey{p.Account.Cluster, p.Places[0].Node}].model
}

// watchedFrom returns since when an agent has been on any of an entry's nodes.
func (f *nodeFacts) watchedFrom(p *posting) int64 {
	since := int64(ledger.Open)
	if p.To > f.firstWatched {
		p.loadDetail()
		for i := range p.Places {
			if fact, known := f.byHost[hostKey{p.Account.Cluster, p.Places[i].Node}]; known {
				since = min(since, fact.watched)
			}
		}
	}
	return since
}

// add adds the part of a posting that lies in a period, with its scheduler's measure of use where no agent was.
func (f *nodeFacts) add(u *ledger.Usage, p *posting, period ledger.Span, confirmed int64) {
	if u.Post(&p.Entry, period, confirmed, p.sign); p.MeanUse.Known != 0 {
		u.PostMeanUse(&p.Entry, period.Cut(ledger.Span{To: f.watchedFrom(p)}), p.sign)
	}
}
