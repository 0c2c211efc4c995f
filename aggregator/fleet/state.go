package fleet

import (
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Status says whether a node's latest snapshot describes the present.
type Status string

// The statuses.
const (
	Up     Status = "up"
	Clash  Status = "clash" // Up, and a second machine claims its name.
	Silent Status = "silent"
)

// Node is a node's state at one moment. It does not change, and nor does anything that it points to.
type Node struct {
	Name    string
	Status  Status
	Version uint64 // With Status, changes whenever anything else does.
	Latest  *snapshot.Snapshot
	*Detail
}

// Detail is the part of a node's state that takes work, and so is shared until the node changes.
type Detail struct {
	Missing  uint64 // Snapshots that were taken and have not arrived.
	Capacity resource.Vector
	Finished []ledger.Finished
	// LateFinished rises whenever Finished gains a workload from a backlog.
	LateFinished uint64

	// These are empty while the node is silent.
	Step    load.Step
	Sample  load.Sample
	Running []ledger.Workload

	version uint64
	silent  bool
}

func (n *node) status(now int64) Status {
	switch {
	case now-n.latest.Time > n.patience():
		return Silent
	case n.clashing(now):
		return Clash
	default:
		return Up
	}
}

// Nodes returns, by name, the nodes that have sent a snapshot. If want is not
// nil it chooses among them, and sees no Detail.
func (f *Fleet) Nodes(now time.Time, want func(*Node) bool) []Node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var nodes []Node
	var own []*node
	var state Node
	for _, n := range f.sorted {
		if n.latest == nil {
			continue
		}
		state = Node{Name: n.name, Status: n.status(now.UnixMilli()), Version: n.version, Latest: n.latest}
		if want == nil || want(&state) {
			nodes, own = append(nodes, state), append(own, n)
		}
	}
	parallel.Each(len(nodes), func(i int) { nodes[i].Detail = own[i].describe(nodes[i].Status == Silent) })
	return nodes
}

func (n *node) describe(silent bool) *Detail {
	if d := n.detail.Load(); d != nil && d.version == n.version && d.silent == silent {
		return d
	}
	d := &Detail{
		Missing: n.missing(), Capacity: load.Capacity(n.latest), Finished: n.book.JustEnded(slices.Clone(n.finished)), LateFinished: n.lateFinished,
		version: n.version, silent: silent,
	}
	if !silent {
		var before frame.Frame
		if n.previous != nil {
			before = n.previous.Frame
		}
		d.Step, d.Running = load.Between(before, n.latest.Frame), n.book.Running()
		d.Sample = d.Step.Sample()
	}
	n.detail.Store(d)
	return d
}

// Names returns the sorted names of the nodes that want chooses, seeing only Name and Latest.
func (f *Fleet) Names(want func(*Node) bool) []string {
	var names []string
	f.Nodes(time.Time{}, func(n *Node) bool {
		if want(n) {
			names = append(names, n.Name)
		}
		return false
	})
	return names
}

// Holders returns, for each node, the run that has its name.
func (f *Fleet) Holders() map[string]uint64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	holders := make(map[string]uint64, len(f.nodes))
	for name, n := range f.nodes {
		holders[name] = n.Holder.Run
	}
	return holders
}
