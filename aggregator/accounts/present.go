package accounts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Hosts returns, by name, the nodes that have an agent, a record or an open allocation.
// With a name, it returns that node alone, if anything has ever named it.
func (a *Accounts) Hosts(now time.Time, name string) []*Host {
	if name == "" {
		return a.HostsOf(now, a.fleet.Nodes(now, nil), func(h *Host) bool { return h.Record != nil || len(h.Runs) > 0 })
	}
	named := func(other string) bool { return firstLabel(other) == firstLabel(name) && sameNode(other, name) }
	return a.HostsOf(now, a.fleet.Nodes(now, func(n *fleet.Node) bool { return named(n.Name) }), func(h *Host) bool { return named(h.Name) })
}

// HostsOf returns the hosts of some agents, and those with no agent among them that others chooses, which may be nil.
func (a *Accounts) HostsOf(now time.Time, agents []fleet.Node, others func(*Host) bool) []*Host {
	a.mu.RLock()
	defer a.mu.RUnlock()
	hosts, joined := make([]*Host, len(agents)), map[*host]bool{}
	for i := range agents {
		n := &agents[i]
		hosts[i] = &Host{Name: n.Name, Cluster: n.Latest.Labels[ledger.ClusterLabel], Agent: n, Capacity: load.Capacity(n.Latest)}
		own := a.hostsOf(n.Name, hosts[i].Cluster)
		for _, h := range own {
			joined[h] = true
		}
		a.describe(hosts[i], own, now.UnixMilli())
	}
	if others == nil {
		return hosts
	}
	for h := range a.hosts.all {
		if joined[h] {
			continue
		}
		// Records with no cluster speak of the same node as those with one.
		own := a.hostsOf(h.name, h.cluster)
		if h.cluster == "" && slices.ContainsFunc(own, func(other *host) bool { return other.cluster != "" }) {
			continue
		}
		for _, other := range own {
			joined[other] = true
		}
		one := &Host{Name: h.name, Cluster: h.cluster, Capacity: resource.Vector{}}
		if a.describe(one, own, now.UnixMilli()); others(one) {
			hosts = append(hosts, one)
		}
	}
	slices.SortFunc(hosts, func(x, y *Host) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Cluster, y.Cluster)) })
	return hosts
}

func (a *Accounts) describe(out *Host, own []*host, now int64) {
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
	if out.Record != nil {
		maps.Copy(out.Capacity, out.Record.Capacity)
	}
	if out.Agent == nil {
		return
	}
	for _, f := range out.Agent.Finished {
		out.Tally.PostFinished(f)
	}
	site := ledger.Site{OnYARN: a.onYARN(own)}
	for i := range out.Agent.Running {
		w := &out.Agent.Running[i]
		claimed := site.Covers(w.Workload) || slices.ContainsFunc(out.Claims, func(c ledger.Claim) bool { return c.Claims(w.Workload) }) ||
			slices.ContainsFunc(own, func(h *host) bool {
				return slices.ContainsFunc(h.lingering, func(e ledger.Entry) bool { return e.To > now-ledger.ClaimSlack && e.Claims(w.Workload) })
			})
		if !claimed {
			out.Unclaimed = append(out.Unclaimed, w)
			out.Tally.PostWorkload(w)
		}
	}
}

// Open returns the runs that have not ended, in no order.
func (a *Accounts) Open() []*OpenRun {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.AppendSeq(make([]*OpenRun, 0, len(a.open)), a.openRuns)
}

// Unconfirmed returns the open runs whose source is quiet and whose workload no agent sees.
func (a *Accounts) Unconfirmed(now time.Time) map[*OpenRun]bool {
	quiet := map[*OpenRun]bool{}
	a.mu.RLock()
	for run := range a.openRuns {
		if !run.State.Waits() && a.confirmed(run, now.UnixMilli()) != ledger.Open {
			quiet[run] = true
		}
	}
	a.mu.RUnlock()
	if len(quiet) == 0 {
		return quiet
	}
	for _, h := range a.HostsOf(now, a.fleet.Nodes(now, nil), nil) {
		for i, run := range h.Runs {
			if slices.ContainsFunc(h.Agent.Running, func(w ledger.Workload) bool { return h.Claims[i].Claims(w.Workload) }) {
				delete(quiet, run)
			}
		}
	}
	return quiet
}

// Queues returns the queue tree within a scope, given all the hosts.
func (a *Accounts) Queues(hosts []*Host, scope ledger.Scope, now time.Time) []*ledger.Queue {
	a.mu.RLock()
	open, limits := slices.AppendSeq(make([]*OpenRun, 0, len(a.open)), a.openRuns), a.limits()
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
		for _, w := range h.Unclaimed {
			tallyOf(w.Owner()).PostWorkload(w)
		}
		if h.Agent != nil {
			for _, f := range h.Agent.Finished {
				tallyOf(f.Owner).PostFinished(f)
			}
		}
	}
	var nowhere ledger.Totals
	jobs := make(map[jobKey]ledger.OpenJob, len(open))
	for _, run := range open {
		e, key := run.Entry(), jobKey{run.Job, run.Cluster}
		jobs[key] = jobs[key].With(&run.Run)
		if len(e.Places) == 0 && e.State != record.Pending && !e.Is(ledger.Opportunistic) && scope.AllUsers().Has(e.Account.Owner) {
			nowhere.Add(&e.Resources, 1)
		}
	}
	for _, j := range jobs {
		j.Post(tallyOf(j.Owner()), now.UnixMilli())
	}
	return ledger.Tree(tallies, active, limits, scope, free.Less(nowhere.Vector()))
}
