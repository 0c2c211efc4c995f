package accounts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// host is a node as the records of one cluster name it.
type host struct {
	cluster, name string
	tally         ledger.Tally
	earliest      int64          // No entry on it begins sooner.
	records       []*record.Node // Oldest first. Replaced, never changed.
	configured    *record.Node
	figures       figures
	open          []*OpenRun
	containers    containerClaims
	lingering     []ledger.Entry // Those that have just ended, and whose workloads an agent may still report.
}

type hostKey struct{ cluster, name string }

type figures struct {
	updated time.Time
	values  map[string]float64
}

func formatFigures(c *wire.Codec, f *figures) {
	wire.Time(c, &f.updated)
	wire.Figures(c, &f.values)
}

// history returns the host's records, oldest first.
func (h *host) history() []*record.Node {
	if h.configured == nil {
		return h.records
	}
	return append([]*record.Node{h.configured}, h.records...)
}

// gpuModel returns the last that its records named.
func (h *host) gpuModel() string {
	for _, n := range slices.Backward(h.history()) {
		if n.GPUModel != "" {
			return n.GPUModel
		}
	}
	return ""
}

// directory finds hosts by name. A scheduler often knows a node by the first label
// of its name alone, so a full name is also listed under that label and a dot.
type directory map[string][]*host

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	if strings.Trim(label, "0123456789") == "" {
		return name // An address.
	}
	return label
}

// sameNode reports whether two names are one node's. The directory is an index for this rule.
func sameNode(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return a == b || strings.HasPrefix(a, b) && firstLabel(a) == b
}

func (d directory) find(cluster, name string) *host {
	for _, h := range d[name] {
		if h.cluster == cluster {
			return h
		}
	}
	return nil
}

func (d directory) add(cluster, name string) *host {
	if h := d.find(cluster, name); h != nil {
		return h
	}
	h := &host{cluster: strings.Clone(cluster), name: strings.Clone(name), earliest: ledger.Open}
	if d[h.name] = append(d[h.name], h); firstLabel(name) != name {
		d["."+firstLabel(name)] = append(d["."+firstLabel(name)], h)
	}
	return h
}

// named returns the hosts, in any cluster, whose name may be a node's.
func (d directory) named(node string) []*host {
	other := firstLabel(node)
	if other == node {
		other = "." + node
	}
	return append(slices.Clip(d[node]), d[other]...)
}

func (d directory) all(yield func(*host) bool) {
	for name, hosts := range d {
		for i := 0; i < len(hosts) && name[0] != '.'; i++ {
			if !yield(hosts[i]) {
				return
			}
		}
	}
}

// hostsOf returns the hosts that are an agent's node. Its cluster label chooses among
// clusters that both have the name, and rules out all if it is another known cluster.
func (a *Accounts) hostsOf(node, cluster string) []*host {
	hosts := a.hosts.named(node)
	_, known := a.sources[cluster]
	if !known && !slices.ContainsFunc(hosts, func(h *host) bool { return h.cluster == cluster }) {
		return hosts
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !ledger.SameCluster(h.cluster, cluster) })
}

// withoutAgents groups into nodes the hosts that are not joined yet. One that is in no
// cluster goes to the first cluster that has its name, and those in use come first.
func (d directory) withoutAgents(joined map[*host]bool, want func(name string) bool) (nodes [][]*host) {
	var rest []*host
	for h := range d.all {
		if !joined[h] && want(h.name) && (h.inUse() || !h.tally.Empty()) {
			rest = append(rest, h)
		}
	}
	slices.SortFunc(rest, func(x, y *host) int {
		return cmp.Or(cmp.Compare(x.rank(), y.rank()), strings.Compare(x.name, y.name), strings.Compare(x.cluster, y.cluster))
	})
	for _, first := range rest {
		if joined[first] {
			continue
		}
		own := []*host{first}
		joined[first] = true
		for _, h := range d.named(first.name) {
			if !joined[h] && (h.cluster == first.cluster || h.cluster == "") {
				own, joined[h] = append(own, h), true
			}
		}
		nodes = append(nodes, own)
	}
	return nodes
}

// rank is lowest for the hosts that have the first claim on a name.
func (h *host) rank() int {
	switch {
	case h.cluster == "":
		return 2
	case h.inUse():
		return 0
	default:
		return 1
	}
}

func (h *host) inUse() bool { return len(h.open) > 0 || len(h.history()) > 0 }

func (a *Accounts) onYARN(hosts []*host) bool {
	return slices.ContainsFunc(hosts, func(h *host) bool { return a.sources[h.cluster].Scheduler == snapshot.YARN })
}

// place lists an open run under its nodes, or with a sign of -1 takes it off.
func (d directory) place(run *OpenRun, sign int64) {
	for _, p := range run.Entry().Places {
		if h := d.add(run.Cluster, p.Node); sign > 0 {
			h.open = append(h.open, run)
		} else {
			h.open = slices.DeleteFunc(h.open, func(other *OpenRun) bool { return other == run })
		}
	}
}

// lingers reports whether an entry that has just ended claims a workload.
func (h *host) lingers(workload string, now int64) bool {
	return slices.ContainsFunc(h.lingering, func(e ledger.Entry) bool { return e.To > now-ledger.ClaimSlack && e.Claims(workload) })
}

// linger keeps the claim of an entry that has just ended, and forgets those that ended before a time.
func (h *host) linger(p *posting, since int64) {
	h.lingering = slices.DeleteFunc(h.lingering, func(e ledger.Entry) bool { return e.To <= since || e.ID == p.ID && e.Span == p.Span })
	if p.sign > 0 && p.CanClaim() && len(h.lingering) < snapshot.MaxParts {
		h.lingering = append(h.lingering, ledger.Entry{Span: p.Span, ID: strings.Clone(p.ID), Job: strings.Clone(p.Job), Workload: strings.Clone(p.Workload)})
	}
}
