package ledger

import (
	"iter"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Book holds one node's running workloads, and those that have ended until
// the caller has put them away. The zero value is empty.
type Book struct {
	workloads map[Instance]*Workload
}

// Observe records a snapshot's workloads. Only the node's newest snapshot says
// what is running; one that comes late only adds to what is known.
func (b *Book) Observe(node string, s *snapshot.Snapshot, newest bool, rules Rules) {
	if newest {
		// A list that may be incomplete ends only what has been missing for a while.
		overdue := s.Time - 3*s.Interval.Milliseconds()
		complete, boot := s.ListsAllWorkloads(), bootOf(s)
		for _, w := range b.workloads {
			w.wasRunning = w.wasRunning || !w.Ended
			w.Ended = w.Ended || complete || w.Boot != boot || w.Last.Time < overdue
		}
	}
	for i := range s.OfKind(snapshot.Workload) {
		seen := sighted(node, s, i, rules)
		seen.Ended = true
		if w := b.Add(&seen); newest {
			w.Ended = false
		}
	}
}

// Add merges a workload into the book, and returns the book's own.
func (b *Book) Add(w *Workload) *Workload {
	if own := b.workloads[w.Instance]; own != nil {
		own.Merge(w)
		return own
	}
	if b.workloads == nil {
		b.workloads = map[Instance]*Workload{}
	}
	own := *w
	b.workloads[w.Instance] = &own
	return &own
}

// All yields the workloads in no order.
func (b *Book) All() iter.Seq[*Workload] { return maps.Values(b.workloads) }

// ForgetEnded removes the workloads that have ended.
func (b *Book) ForgetEnded() {
	maps.DeleteFunc(b.workloads, func(_ Instance, w *Workload) bool { return w.Ended })
}

// Running returns copies of the workloads that have not ended.
func (b *Book) Running() []Workload {
	running := make([]Workload, 0, len(b.workloads))
	for _, w := range b.workloads {
		if !w.Ended {
			running = append(running, *w)
		}
	}
	return running
}

// Finished counts the workloads of one owner that have ended on a node.
type Finished struct {
	Owner     Owner `cbor:"1,keyasint"`
	Completed int64 `cbor:"2,keyasint"`
	Failed    int64 `cbor:"3,keyasint"`
}

// JustEnded adds to counts the workloads that the book saw end.
// One that only a late snapshot put there may have been counted before.
func (b *Book) JustEnded(counts []Finished) []Finished {
	for _, w := range b.workloads {
		if w.Ended && w.wasRunning {
			counts = w.CountIn(counts)
		}
	}
	return counts
}

// CountIn adds a workload that has ended to counts, unless a scheduler counts it.
func (w *Workload) CountIn(counts []Finished) []Finished {
	if w.Scheduled() {
		return counts
	}
	i, owner := 0, w.Owner()
	for i < len(counts) && counts[i].Owner != owner {
		i++
	}
	if i == len(counts) {
		counts = append(counts, Finished{Owner: owner})
	}
	if w.Outcome() == record.Failed {
		counts[i].Failed++
	} else {
		counts[i].Completed++
	}
	return counts
}

// Uncount takes a workload out of counts again.
func (w *Workload) Uncount(counts []Finished) {
	for _, own := range w.CountIn(nil) {
		if i := slices.IndexFunc(counts, func(f Finished) bool { return f.Owner == own.Owner }); i >= 0 {
			counts[i].Completed, counts[i].Failed = max(counts[i].Completed-own.Completed, 0), max(counts[i].Failed-own.Failed, 0)
		}
	}
}
