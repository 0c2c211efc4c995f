package fleet

import (
	"slices"
	"sync/atomic"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Beyond these a node's oldest records are forgotten. Only an agent that
// had lost its receipts as well could then have a snapshot's use counted again.
const (
	maxRuns   = 2 * receipt.MaxRuns
	maxRanges = 1024
)

// run is what has come from one run of an agent.
type run struct {
	ID        uint64         `cbor:"1,keyasint"`
	Forgotten uint64         `cbor:"2,keyasint,omitempty"` // Up to this number, Received may be incomplete.
	First     int64          `cbor:"3,keyasint"`           // The times of its accepted snapshots, or 0.
	Last      int64          `cbor:"4,keyasint"`
	Received  receipt.Ranges `cbor:"5,keyasint"`
	stored    receipt.Ranges // Replaced at each flush, never changed.
}

// record is the part of a node that is stored as it is.
type record struct {
	Holder holder     `cbor:"1,keyasint"`
	Runs   []*run     `cbor:"2,keyasint"` // The most recently heard is last.
	GPUs   []GPUCount `cbor:"5,keyasint,omitempty"`
}

type node struct {
	record
	name  string
	rival rival
	book  ledger.Book
	// The workloads that have ended and been stored, and the same once the flush under way is done.
	finished, finishing []ledger.Finished
	lateFinished        uint64

	latest, previous  *snapshot.Snapshot
	cluster, gpuModel string // Of latest.
	lastDecoded       *snapshot.Snapshot
	unflushed         bool
	detail            atomic.Pointer[Detail] // Readers fill it in.
	version           uint64                 // Rises with each snapshot.
}

func (n *node) run(id uint64) *run {
	for _, r := range slices.Backward(n.Runs) {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// receive records that a snapshot need not be sent again.
func (n *node) receive(h snapshot.Header) *run {
	r := n.run(h.Run)
	if r == nil {
		r = &run{ID: h.Run}
	}
	if len(n.Runs) == 0 || n.Runs[len(n.Runs)-1] != r {
		n.Runs = append(slices.DeleteFunc(n.Runs, func(other *run) bool { return other == r }), r)
		n.Runs = n.Runs[max(len(n.Runs)-maxRuns, 0):]
	}
	r.Received.Add(h.Seq)
	if len(r.Received) > maxRanges {
		oldest := 0
		if h.Seq <= r.Received[0].Last {
			oldest = 1 // Its agent must hear that it arrived.
		}
		r.Forgotten = max(r.Forgotten, r.Received[oldest].Last)
		r.Received = slices.Delete(r.Received, oldest, oldest+1)
	}
	n.unflushed = true
	n.version++
	return r
}

// observe applies a snapshot that is new and this node's own.
func (n *node) observe(s *snapshot.Snapshot, rules ledger.Rules) {
	r := n.receive(s.Header)
	if r.First == 0 || s.Time < r.First {
		r.First = s.Time
	}
	r.Last = max(r.Last, s.Time)

	newest := n.follows(s, n.latest)
	if newest {
		n.setLatest(s)
	} else if n.follows(s, n.previous) {
		n.previous = s
	}
	n.book.Observe(n.name, s, newest, rules)
	n.countGPUs(s, newest)
}

// before returns the snapshot just before s, if it is the latest or the other one given.
func (n *node) before(s, other *snapshot.Snapshot) *snapshot.Snapshot {
	for _, before := range [...]*snapshot.Snapshot{n.latest, other} {
		if before != nil && before.Run == s.Run && before.Seq+1 == s.Seq {
			return before
		}
	}
	return nil
}

// follows reports whether s was taken after other. It trusts sequence numbers
// and succession over time, which can step back.
func (n *node) follows(s, other *snapshot.Snapshot) bool {
	switch {
	case other == nil:
		return true
	case s.Run == other.Run:
		return s.Seq > other.Seq
	case s.Run == n.Holder.Run || other.Run == n.Holder.Run:
		return s.Run == n.Holder.Run
	default:
		return s.Time > other.Time
	}
}

// missing counts the snapshots that are known to exist and have not arrived.
func (n *node) missing() (count uint64) {
	for _, r := range n.Runs {
		count += r.Received.HolesAfter(r.Forgotten)
	}
	return count
}
