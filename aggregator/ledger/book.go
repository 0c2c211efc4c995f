package ledger

import (
	"iter"
	"maps"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Book holds one node's running allocations, and those that have ended until
// the caller has put them away. The zero value is empty.
type Book struct {
	allocations map[Instance]*Allocation
}

// Observe records a snapshot's workloads. Only the node's newest snapshot says
// what is running; one that comes late only adds to what is known.
func (b *Book) Observe(node string, s *snapshot.Snapshot, newest bool) {
	boot, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampBoot)
	if newest {
		// A list that may be incomplete ends only what has been missing for a while.
		overdue := s.Time - 3*s.Interval.Milliseconds()
		complete := s.ListsAllWorkloads()
		for _, a := range b.allocations {
			a.Ended = a.Ended || complete || a.Boot != boot || a.Last.Time < overdue
		}
	}
	for i := range s.OfKind(snapshot.Workload) {
		seen := sighted(node, s, i, boot)
		seen.Ended = true
		if a := b.Add(&seen); newest {
			a.Ended = false
		}
	}
}

// Add merges an allocation into the book, and returns the book's own.
func (b *Book) Add(a *Allocation) *Allocation {
	if own := b.allocations[a.Instance]; own != nil {
		own.Merge(a)
		return own
	}
	if b.allocations == nil {
		b.allocations = map[Instance]*Allocation{}
	}
	own := *a
	b.allocations[a.Instance] = &own
	return &own
}

// All yields the allocations in no order.
func (b *Book) All() iter.Seq[*Allocation] { return maps.Values(b.allocations) }

// ForgetEnded removes the allocations that have ended.
func (b *Book) ForgetEnded() {
	maps.DeleteFunc(b.allocations, func(_ Instance, a *Allocation) bool { return a.Ended })
}

// Allocated totals what the running allocations hold, and counts them.
func (b *Book) Allocated() (total resource.Vector, running int) {
	total = resource.Vector{}
	for _, a := range b.allocations {
		if !a.Ended {
			total.Add(a.Held())
			running++
		}
	}
	return total, running
}
