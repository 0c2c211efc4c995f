package advisor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// Site is the nodes and jobs that there are now.
type Site struct {
	Nodes []Node
	Jobs  []Job
}

// Node is what its agent and its scheduler say of a node.
type Node struct {
	Name   string
	Labels map[string]string
	sizing.Hardware
	Service  load.Service
	Silent   bool
	Retiring bool

	Scheduled  bool
	Cluster    string
	Partitions []string
	Host       *sizing.Host // Nil unless it can take jobs.
}

// Job is an allocation that runs or waits.
type Job struct {
	Cluster, Partition, GPUModel string
	Node                         string // Empty while it waits. A job is listed once for each node that it runs on.
	Blocked                      bool   // It waits for something that more nodes would not bring,
	OverLimit                    string // such as room within this queue's limit.
	Size                         sizing.Vector
}

// The labels that say where a node belongs in its pool.
const (
	flavorLabel = "flavor"
	groupLabel  = "group"
)

// members are a pool's nodes.
type members struct {
	Pool
	nodes    []*Node // Those that count towards its size.
	absent   []*Node // Silent or being retired.
	schedule sizing.Schedule
}

func (m *members) add(n *Node) {
	// In a batch pool, only the scheduler says which nodes there are.
	if (n.Retiring || n.Silent) && (m.Kind != sizing.Batch || !n.Scheduled) {
		m.absent = append(m.absent, n)
		return
	}
	if m.nodes = append(m.nodes, n); n.Host != nil {
		m.schedule.Hosts = append(m.schedule.Hosts, *n.Host)
	}
}

func (p *Pool) selects(n *Node) bool {
	for key, value := range p.labels {
		if n.Labels[key] != value {
			return false
		}
	}
	return true
}

// divide returns the configured pools in order, and then, by name, one for each kind of node that is in none.
func divide(configured []Pool, site Site) []*members {
	pools, automatic := make([]*members, len(configured)), map[string]*members{}
	for i, p := range configured {
		pools[i] = &members{Pool: p}
	}
	names := automaticNames{}
	for i := range site.Nodes {
		n, taken := &site.Nodes[i], false
		for _, m := range pools {
			if m.selects(n) {
				m.add(n)
				taken = true
			}
		}
		if !taken {
			name := names.of(n)
			if automatic[name] == nil {
				automatic[name] = &members{Pool: automaticPool(name, n)}
			}
			automatic[name].add(n)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(automatic)) {
		if m := automatic[name]; len(m.nodes) > 0 {
			for slices.ContainsFunc(configured, func(p Pool) bool { return p.Name == m.Name }) {
				m.Name += "-rest"
			}
			pools = append(pools, m)
		}
	}
	assignJobs(pools, site.Jobs)
	return pools
}

// automaticNames remembers names, since most nodes are like many others.
type automaticNames map[nodeKind]string

type nodeKind struct {
	sizing.Hardware
	scheduled           bool
	cluster, partitions string
}

func (names automaticNames) of(n *Node) string {
	kind := nodeKind{n.Hardware, n.Scheduled, n.Cluster, strings.Join(slices.Sorted(slices.Values(n.Partitions)), " ")}
	if names[kind] == "" {
		scheduler := ""
		if n.Scheduled {
			scheduler = cmp.Or(strings.TrimSpace(kind.cluster+" "+kind.partitions), string(sizing.Batch))
		}
		names[kind] = n.PoolName(scheduler)
	}
	return names[kind]
}

func automaticPool(name string, n *Node) Pool {
	kind := sizing.Unrelated
	if n.Scheduled {
		kind = sizing.Batch
	}
	return Pool{Pool: sizing.Pool{Name: name, Kind: kind, Policy: sizing.DefaultPolicy(kind), Limits: sizing.Limits{Groups: sizing.Range{Max: 1}}}}
}
