package accounts

import (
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
	records       []*record.Node // Oldest first. Replaced, never changed.
	configured    *record.Node
	figures       figures
	open          []*OpenRun
	lingering     []ledger.Entry // Those that have just ended, and whose workloads an agent may still report.
}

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

// directory finds hosts by the first label of their names. A scheduler often
// knows a node by that alone, and its agent by its full name.
type directory map[string][]*host

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	if strings.Trim(label, "0123456789") == "" {
		return name // An address.
	}
	return label
}

// sameNode reports whether two names with the same first label are one node's.
func sameNode(a, b string) bool { return a == b || a == firstLabel(a) || b == firstLabel(b) }

func (d directory) add(cluster, name string) *host {
	for _, h := range d[firstLabel(name)] {
		if h.name == name && h.cluster == cluster {
			return h
		}
	}
	h := &host{cluster: strings.Clone(cluster), name: strings.Clone(name)}
	d[firstLabel(h.name)] = append(d[firstLabel(h.name)], h)
	return h
}

// hostsOf returns the hosts that are an agent's node. Its cluster label chooses among
// clusters that both have the name, and rules out all if it is another known cluster.
func (a *Accounts) hostsOf(node, cluster string) (hosts []*host) {
	candidates := a.hosts[firstLabel(node)]
	_, known := a.sources[cluster]
	known = cluster != "" && (known || slices.ContainsFunc(candidates, func(h *host) bool { return h.cluster == cluster }))
	for _, h := range candidates {
		if sameNode(h.name, node) && (!known || h.cluster == cluster || h.cluster == "") {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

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

// linger keeps the claim of an entry that has just ended, and forgets those that ended before a time.
func (h *host) linger(p *posting, since int64) {
	h.lingering = slices.DeleteFunc(h.lingering, func(e ledger.Entry) bool { return e.To <= since || e.ID == p.ID && e.Span == p.Span })
	if p.sign > 0 && p.IsOnNodes() && len(h.lingering) < snapshot.MaxParts {
		h.lingering = append(h.lingering, ledger.Entry{Span: p.Span, ID: strings.Clone(p.ID), Job: strings.Clone(p.Job), Workload: strings.Clone(p.Workload)})
	}
}
