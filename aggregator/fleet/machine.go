package fleet

import (
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// GPUCount is how many GPUs a node has had since a time.
type GPUCount struct {
	Since int64 `cbor:"1,keyasint"`
	Count int64 `cbor:"2,keyasint"`
}

// countGPUs keeps the history of the node's GPUs. It replaces the slice, which readers may hold.
func (n *node) countGPUs(s *snapshot.Snapshot, newest bool) {
	span, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampSpanMillis)
	now := GPUCount{Since: s.Time - min(span, ledger.QuarterMillis)}
	for range s.OfKind(snapshot.GPU) {
		now.Count++
	}
	switch last := len(n.GPUs) - 1; {
	case last < 0:
		n.GPUs = []GPUCount{now}
	case now.Since < n.GPUs[0].Since:
		n.GPUs = slices.CompactFunc(slices.Concat([]GPUCount{now}, n.GPUs), func(a, b GPUCount) bool { return a.Count == b.Count })
	case newest && now.Count != n.GPUs[last].Count && now.Count > 0: // None at all is a driver's failure.
		n.GPUs = append(slices.Clip(n.GPUs), GPUCount{max(now.Since, n.GPUs[last].Since), now.Count})
	}
}

// Machine is what is known of a node over all its time.
type Machine struct {
	Name, Cluster, GPUModel string
	GPUs                    []GPUCount // From its first snapshot.
}

// Machines returns, in no order, the nodes that have sent a snapshot.
func (f *Fleet) Machines() []Machine {
	f.mu.RLock()
	defer f.mu.RUnlock()
	machines := make([]Machine, 0, len(f.nodes))
	for _, n := range f.sorted {
		if len(n.GPUs) > 0 && n.latest != nil {
			machines = append(machines, Machine{n.name, n.cluster, n.gpuModel, n.GPUs})
		}
	}
	return machines
}

// setLatest keeps what Machines needs of a snapshot at hand, since it is asked of every node at once.
func (n *node) setLatest(s *snapshot.Snapshot) {
	if n.latest == nil || n.latest.Inventory != s.Inventory {
		n.cluster, n.gpuModel = s.Labels[ledger.ClusterLabel], GPUModel(s)
	}
	n.previous, n.latest = n.latest, s
}

// GPUModel returns the model of a node's first GPU.
func GPUModel(s *snapshot.Snapshot) string {
	for i := range s.OfKind(snapshot.GPU) {
		return s.Facts[i].Model
	}
	return ""
}
