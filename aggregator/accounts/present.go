package accounts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Hosts returns, by name, the nodes that have an agent, a record or an open allocation.
// With a name, it returns that node alone, if anything has ever named it.
func (a *Accounts) Hosts(now time.Time, name string) []*Host {
	if name == "" {
		all := a.HostsOf(now, a.fleet.Nodes(now, nil), func(string) bool { return true })
		return slices.DeleteFunc(all, func(h *Host) bool { return h.Agent == nil && h.Record == nil && len(h.Runs) == 0 })
	}
	named := func(other string) bool { return sameNode(other, name) }
	return a.HostsOf(now, a.fleet.Nodes(now, func(n *fleet.Node) bool { return named(n.Name) }), named)
}

// HostsOf returns the hosts of some agents, and those with no agent among them that others chooses, which may be nil.
func (a *Accounts) HostsOf(now time.Time, agents []fleet.Node, others func(name string) bool) []*Host {
	a.mu.RLock()
	defer a.mu.RUnlock()
	hosts := make([]*Host, len(agents))
	parallel.Each(len(agents), func(i int) { hosts[i] = a.hostOf(&agents[i], now.UnixMilli()) })
	if others == nil {
		return hosts
	}
	joined := make(map[*host]bool, len(hosts))
	for _, h := range hosts {
		for _, own := range h.own {
			joined[own] = true
		}
	}
	for _, own := range a.hosts.withoutAgents(joined, others) {
		hosts = append(hosts, &Host{Name: own[0].name, Cluster: own[0].cluster, Capacity: resource.Vector{}, own: own})
	}
	if len(hosts) == len(agents) {
		return hosts
	}
	rest := hosts[len(agents):]
	parallel.Each(len(rest), func(i int) { a.describe(rest[i], now.UnixMilli()) })
	slices.SortFunc(hosts, func(x, y *Host) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Cluster, y.Cluster)) })
	return hosts
}

// A host also changes with time alone, as claims lapse and sources go quiet.
const hostLifetime = 10_000

// hostOf returns an agent's host, which it keeps until the agent or the ledger changes. The caller holds the lock.
func (a *Accounts) hostOf(n *fleet.Node, now int64) *Host {
	if kept, ok := a.recent.Load(n.Name); ok {
		if h := kept.(*Host); *h.Agent == *n && h.revision == a.revision && h.made <= now && now < h.made+hostLifetime {
			return h
		}
	}
	h := &Host{Name: n.Name, Cluster: n.Latest.Labels[ledger.ClusterLabel], Agent: new(*n), Capacity: n.Capacity, revision: a.revision, made: now}
	h.own = a.hostsOf(n.Name, h.Cluster)
	a.describe(h, now)
	a.recent.Store(n.Name, h)
	return h
}

func (a *Accounts) describe(out *Host, now int64) {
	own := out.own
	defer out.fillReservations()
	out.Decommissioned = a.until(out.Name) != ledger.Open
	for _, h := range own {
		out.Tally.Merge(&h.tally)
		out.Aliases = append(out.Aliases, h.name)
		if history := h.history(); len(history) > 0 && history[len(history)-1].State != record.Removed &&
			(out.Record == nil || history[len(history)-1].Updated.After(out.Record.Updated)) {
			newest := *history[len(history)-1]
			out.Record, newest.Figures, out.Cluster = &newest, h.figures.values, cmp.Or(h.cluster, out.Cluster)
		}
		for _, run := range h.open {
			e := run.Entry()
			out.Runs = append(out.Runs, run)
			out.Claims = append(out.Claims, ledger.Claim{Entry: e, Place: e.PlaceOn(h.name), Confirmed: a.confirmed(run, now)})
		}
	}
	if out.Record != nil && len(out.Capacity) == 0 && len(out.Record.Capacity) > 0 {
		out.Capacity = out.Record.Capacity
	} else if out.Record != nil {
		out.Capacity = maps.Clone(out.Capacity)
		maps.Copy(out.Capacity, out.Record.Capacity)
	}
	if out.Agent == nil {
		return
	}
	out.Finished = a.finishedUnclaimed(out.Agent, own)
	for _, f := range out.Finished {
		out.Tally.PostFinished(f)
	}
	site := ledger.Site{OnYARN: a.onYARN(own)}
	for i := range out.Agent.Running {
		w := &out.Agent.Running[i]
		claimed := site.Covers(w.Workload) || slices.ContainsFunc(out.Claims, func(c ledger.Claim) bool { return c.Claims(w.Workload) }) ||
			slices.ContainsFunc(own, func(h *host) bool { return h.lingers(w.Workload, now) }) || a.nowhere.lingers(w.Workload, now) ||
			slices.ContainsFunc(a.unplaced()[w.Workload], func(run *OpenRun) bool { return ledger.SameCluster(run.Cluster, w.Cluster) })
		if !claimed {
			out.Unclaimed = append(out.Unclaimed, w)
			out.Tally.PostWorkload(w)
		}
	}
}

// Open returns the runs that have not ended, in no order. The caller must not change the slice.
func (a *Accounts) Open() []*OpenRun {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.openRuns()
}

// Queues returns the queue tree within a scope, given all the hosts.
func (a *Accounts) Queues(hosts []*Host, scope ledger.Scope, now time.Time) []*ledger.Queue {
	a.mu.RLock()
	open, jobs, limits := a.openRuns(), a.openJobs(), a.limits()
	tallies, homes := ledger.Tallies{}, ledger.NewHomes(limits)
	// Owners are told apart only as far as the scope needs, since there may be very many.
	tallyOf := func(o ledger.Owner) *ledger.Tally {
		o.Queue = homes.Of(o)
		return tallies.Of(scope.Blur(o))
	}
	active := map[ledger.Owner]bool{}
	for owner, t := range a.owners {
		if scope.AllUsers().Has(owner) {
			tallyOf(owner).Merge(t)
		}
		if t.Counts[ledger.CountPending] > 0 && scope.Has(owner) {
			active[ledger.Owner{Queue: homes.Of(owner), User: owner.User}] = true
		}
	}
	a.mu.RUnlock()

	free := resource.Vector{}
	for _, h := range hosts {
		inPartition := scope.Partition == "" || h.Record != nil && slices.Contains(h.Record.Partitions, scope.Partition)
		if h.Usable() && inPartition && (scope.Cluster == "" || scope.Cluster == h.Cluster) {
			free.Add(h.Available())
		}
		for _, r := range h.Reservations {
			if owner := r.Entry().Account.Owner; scope.AllUsers().Has(owner) {
				tallyOf(owner).Reserved.Add(r.filled(), -1)
			}
		}
		for _, w := range h.Unclaimed {
			tallyOf(w.Owner()).PostWorkload(w)
		}
		for _, f := range h.Finished {
			tallyOf(f.Owner).PostFinished(f)
		}
	}
	var nowhere ledger.Totals
	counted := map[*ledger.Account]*ledger.Tally{}
	for _, run := range open {
		if e := run.Entry(); len(e.Places) == 0 && e.State != record.Pending && !e.Is(ledger.Opportunistic) && scope.AllUsers().Has(e.Account.Owner) {
			nowhere.Add(&e.Resources, 1)
		}
	}
	for _, j := range jobs {
		if counted[j.account] == nil {
			counted[j.account] = tallyOf(j.account.Owner)
		}
		j.Post(counted[j.account], now.UnixMilli())
	}
	return ledger.Tree(tallies, active, limits, scope, free.Less(nowhere.Vector()))
}
