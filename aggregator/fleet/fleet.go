// Package fleet decides which snapshots are new and whose they are, passes
// them to history and the ledger, and knows the present state of every node.
//
// A snapshot is applied once however often it comes. A node's rows, its
// workloads, its use and the record of what it has sent are stored in one transaction,
// so after a crash, replaying any part of the stream gives the same state.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// MaxNodes is the most nodes that one aggregator takes.
const MaxNodes = 100_000

// maxAhead is how far in the future a snapshot may be. Like every time in this
// package, it is in milliseconds.
const maxAhead = 60_000

// Fleet is safe for concurrent use.
type Fleet struct {
	store    *store.Store
	history  *history.History
	meter    *meter.Meter
	rules    ledger.Rules
	refusals *refusal.Counter

	writing   sync.Mutex // Held to change anything, and enough to read by.
	listening int64

	mu     sync.RWMutex // Also held for each change, so that readers need not wait for a flush.
	nodes  map[string]*node
	sorted []*node // By name.
}

// Open loads the nodes as they were last flushed.
func Open(s *store.Store, h *history.History, m *meter.Meter, rules ledger.Rules, refusals *refusal.Counter) (*Fleet, error) {
	f := &Fleet{store: s, history: h, meter: m, rules: rules, refusals: refusals}
	var err error
	if f.nodes, err = loadNodes(s); err != nil {
		return nil, fmt.Errorf("load the nodes: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		f.sorted = append(f.sorted, f.nodes[name])
	}
	return f, nil
}

// Listening tells the fleet since when agents could reach it, so that it does
// not take a node's silence before then for its death.
func (f *Fleet) Listening(since time.Time) {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.listening = since.UnixMilli()
}

// Accept applies a snapshot, or counts why it is refused. It fails only if the store does.
func (f *Fleet) Accept(name string, msg []byte, arrived time.Time) error {
	f.writing.Lock()
	defer f.writing.Unlock()

	s, cause, err := f.apply(name, msg, arrived.UnixMilli())
	if err != nil {
		f.refusals.Add(cause, fmt.Errorf("snapshot from %s: %w", name, err))
	}
	if s == nil {
		return nil
	}
	if full := f.history.Append(name, block.Row{ID: block.ID{Time: s.Time, Run: s.Run, Seq: s.Seq}, Frame: s.Frame}); full {
		return f.history.Flush([]string{name}, companion{f})
	}
	return nil
}

// apply returns the snapshot if it is new and good. One that is refused for
// good is recorded as received, so that its agent stops sending it.
func (f *Fleet) apply(name string, msg []byte, arrived int64) (*snapshot.Snapshot, refusal.Cause, error) {
	if err := snapshot.CheckSize(msg); err != nil {
		return nil, refusal.Oversized, err
	}
	h, err := snapshot.DecodeHeader(msg)
	if err != nil {
		return nil, refusal.Malformed, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.node(name)
	if err != nil {
		return nil, refusal.Oversized, err
	}
	if r := n.run(h.Run); r != nil && r.Received.Has(h.Seq) {
		return nil, "", nil
	}

	if h.Time < snapshot.EarliestTime || h.Time > arrived+maxAhead {
		// One from the future stays with its agent: it may be this machine's clock that is wrong.
		if h.Time < snapshot.EarliestTime {
			n.receive(h)
		}
		return nil, refusal.WrongClock, fmt.Errorf("it is stamped %s but arrived at %s; check the clocks of both machines", stamp(h.Time), stamp(arrived))
	}
	s, err := snapshot.Decode(msg, n.lastDecoded)
	if err != nil {
		n.receive(h)
		return nil, refusal.Malformed, err
	}
	decodedBefore := n.lastDecoded
	n.lastDecoded = s
	if s.Run == n.Holder.Run || s.Time > n.Holder.Since {
		if err := n.claim(s.Run, s.PreviousRun, s.Time, f.listening); err != nil {
			return nil, refusal.NameClash, err
		}
	}
	if n.overlaps(s) {
		n.receive(h)
		return nil, refusal.NameClash, errors.New("it was taken while another machine had this name, so it is left out of history")
	}
	f.meter.Observe(name, s, n.before(s, decodedBefore), f.rules)
	n.observe(s, f.rules)
	return s, "", nil
}

func stamp(t int64) string { return time.UnixMilli(t).UTC().Format(time.RFC3339) }

// node returns a node, adding it if it is new.
func (f *Fleet) node(name string) (*node, error) {
	n := f.nodes[name]
	if n == nil {
		if len(f.nodes) >= MaxNodes {
			return nil, fmt.Errorf("the aggregator already has %d nodes, which is the limit", MaxNodes)
		}
		n = &node{name: name}
		i, _ := slices.BinarySearchFunc(f.sorted, name, func(n *node, name string) int { return cmp.Compare(n.name, name) })
		f.nodes[name], f.sorted = n, slices.Insert(f.sorted, i, n)
	}
	return n, nil
}

// Answer says what has become of a node's snapshots, and whether the run that asks may send more.
func (f *Fleet) Answer(name string, q receipt.Inquiry, arrived time.Time) receipt.Receipt {
	answer := receipt.Receipt{Nonce: q.Nonce, Arrived: arrived.UnixMilli(), Runs: map[uint64]receipt.Progress{}}
	if q.Run == 0 {
		return answer
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()

	n, err := f.node(name)
	if err == nil {
		n.rewind(answer.Arrived)
		err = n.claim(q.Run, q.PreviousRun, answer.Arrived, f.listening)
		if errors.Is(err, errClash) {
			f.refusals.Add(refusal.NameClash, fmt.Errorf("%s: %w", name, err))
		}
		for _, id := range q.About {
			answer.Runs[id] = receipt.Progress{}
			if r := n.run(id); r != nil {
				answer.Runs[id] = receipt.Progress{Received: slices.Clone(r.Received), Stored: r.stored}
			}
		}
	}
	if err != nil {
		answer.Refusal = err.Error()
	}
	return answer
}

// Flush returns once everything accepted so far is on disk.
func (f *Fleet) Flush() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	var names []string
	for _, n := range f.sorted {
		if n.unflushed {
			names = append(names, n.name)
		}
	}
	return f.history.Flush(names, companion{f})
}
