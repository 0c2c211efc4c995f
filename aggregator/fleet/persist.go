package fleet

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// storedNode is a record of the Nodes table.
type storedNode struct {
	record
	Latest   []byte             `cbor:"3,keyasint,omitempty"`
	Running  []*ledger.Workload `cbor:"4,keyasint,omitempty"`
	Finished []ledger.Finished  `cbor:"6,keyasint,omitempty"`
}

func loadNodes(s *store.Store) (map[string]*node, error) {
	r := s.Read()
	defer r.Close()
	nodes := map[string]*node{}
	return nodes, store.Records(r, store.Nodes, nil, func(name string, stored *storedNode) (err error) {
		n := &node{name: name, record: stored.record, finishing: stored.Finished}
		n.markStored()
		for _, a := range stored.Running {
			n.book.Add(a)
		}
		if stored.Latest != nil {
			if n.lastDecoded, err = snapshot.Decode(stored.Latest, nil); err == nil {
				n.setLatest(n.lastDecoded)
			}
		}
		nodes[name] = n
		return err
	})
}

func (n *node) markStored() {
	for _, r := range n.Runs {
		r.stored = slices.Clone(r.Received)
	}
	for w := range n.book.All() {
		if w.Late && !w.Scheduled() {
			n.lateFinished++
		}
	}
	n.book.ForgetEnded()
	n.finished = n.finishing
	n.detail.Store(nil)
	n.unflushed = false
}

// companion stores nodes along with their rows. Its caller holds Fleet.writing.
type companion struct{ *Fleet }

func (c companion) Stage(r *store.Reader, b *store.Batch, name string) (err error) {
	n := c.nodes[name]
	stored := storedNode{record: n.record, Finished: slices.Clone(n.finished)}
	if n.latest != nil {
		if stored.Latest, err = n.latest.Encode(); err != nil {
			return err
		}
	}
	// Storing a workload twice changes none of its totals, so those that would overfill
	// the node's transaction go ahead of it.
	var ahead store.Batch
	for a := range n.book.All() {
		switch {
		case !a.Ended:
			stored.Running = append(stored.Running, a)
		case !b.Full():
			err = stageEnded(r, b, *a, &stored.Finished)
		default:
			if err = stageEnded(r, &ahead, *a, &stored.Finished); err == nil && ahead.Full() {
				err = c.store.Write(&ahead)
			}
		}
		if err != nil {
			return err
		}
	}
	b.SetRecord(store.Nodes.Key(name), &stored)
	n.finishing = stored.Finished
	return cmp.Or(c.meter.Stage(r, b, name), c.store.Write(&ahead))
}

func (c companion) Stored(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[name].markStored()
	c.meter.Stored(name)
}

// endedKey sorts workloads by their end, so that recent ones are found without reading the rest.
func endedKey(end int64, id string) []byte {
	return append(binary.BigEndian.AppendUint64(store.Ended.Key(""), uint64(end)), id...)
}

// storedEnded returns what is stored of a workload that has ended, or nil.
func storedEnded(r *store.Reader, id string) (*ledger.Workload, error) {
	var end int64
	if err := r.Record(store.EndTimes.Key(id), &end); err != nil || end == 0 {
		return nil, err
	}
	a := new(ledger.Workload)
	return a, r.Record(endedKey(end, id), a)
}

// stageEnded stores a workload, joined to any part of it that was stored before a late snapshot.
func stageEnded(r *store.Reader, b *store.Batch, a ledger.Workload, finished *[]ledger.Finished) error {
	id := a.ID()
	earlier, err := storedEnded(r, id)
	if err != nil {
		return err
	}
	if earlier != nil {
		a.Merge(earlier)
		b.Delete(endedKey(earlier.Last.Time, id))
	} else {
		*finished = a.CountIn(*finished)
	}
	b.SetRecord(store.EndTimes.Key(id), a.Last.Time)
	b.SetRecord(endedKey(a.Last.Time, id), &a)
	return nil
}
