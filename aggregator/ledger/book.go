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
			w.Ended = w.Ended || complete || w.Boot != boot || w.Last.Time < overdue
		}
	}
	for i := range s.OfKind(snapshot.Workload) {
		seen := sighted(node, s, i, rules)
		seen.Ended, seen.Late = true, !newest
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
func (b *Book) JustEnded(counts []Finished) []Finished {
	for _, w := range b.workloads {
		if w.Ended && !w.Late {
			counts = w.CountIn(counts)
		}
	}
	return counts
}

// CountIn adds a workload that has ended to counts, unless a scheduler counts it.
func (w *Workload) CountIn(counts []Finished) []Finished {
	switch {
	case w.Scheduled():
		return counts
	case w.Outcome() == record.Failed:
		return Finished{Owner: w.Owner(), Failed: 1}.AddTo(counts, 1)
	default:
		return Finished{Owner: w.Owner(), Completed: 1}.AddTo(counts, 1)
	}
}

// AddTo adds f to its owner's counts, or with a sign of -1 takes it away.
func (f Finished) AddTo(counts []Finished, sign int64) []Finished {
	i := slices.IndexFunc(counts, func(other Finished) bool { return other.Owner == f.Owner })
	if i < 0 {
		i, counts = len(counts), append(counts, Finished{Owner: f.Owner})
	}
	counts[i].Completed, counts[i].Failed = max(counts[i].Completed+sign*f.Completed, 0), max(counts[i].Failed+sign*f.Failed, 0)
	return counts
}
