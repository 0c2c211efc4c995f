// Package meter keeps what each workload and GPU used, by node and hour, for ever.
//
// Use is stored without knowing whose it is, and joined to allocations when it
// is read, so it does not matter which came first. The join of each whole hour
// and day is kept as a summary, and dropped when either side changes.
package meter

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Meter is safe for concurrent use, except that Observe, Stage and Stored must be called by one goroutine at a time.
type Meter struct {
	store *store.Store
	// ShortestIdle is the shortest idle stretch that can be asked for, in milliseconds.
	ShortestIdle int64

	settler sync.Mutex // Held by Settle.

	mu        sync.RWMutex
	unflushed map[string][]*block
	hours     []int64              // The starts of those with any use, sorted.
	summaries map[ledger.Span]bool // For each that may be stored, whether it is true.
	settling  ledger.Span          // Emptied if it changes while it is being summarised.
}

// Open finds out which hours the store has.
func Open(s *store.Store, shortestIdle int64) *Meter {
	m := &Meter{store: s, ShortestIdle: shortestIdle, unflushed: map[string][]*block{}, summaries: map[ledger.Span]bool{}}
	r := s.Read()
	defer r.Close()
	for key := store.Use.Key(""); ; key = hourKey(startOf(key)+ledger.HourMillis, "") {
		if key = r.Next(store.Use.Key(""), key); key == nil {
			break
		}
		m.hours = append(m.hours, startOf(key))
	}
	for key := store.Summaries.Key(""); ; key = append(key, 0) {
		if key = r.Next(store.Summaries.Key(""), key); key == nil {
			return m
		}
		m.summaries[ledger.Around(startOf(key), int64(key[len(key)-1])*ledger.HourMillis)] = true
	}
}

// Observe adds a snapshot that has not been seen before. See ledger.Observe.
func (m *Meter) Observe(node string, s, before *snapshot.Snapshot, rules ledger.Rules) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ledger.Observe(s, before, rules, func(start int64) *ledger.Hour {
		for _, b := range slices.Backward(m.unflushed[node]) {
			if b.start == start {
				return &b.Hour
			}
		}
		if i, known := slices.BinarySearch(m.hours, start); !known {
			m.hours = slices.Insert(m.hours, i, start)
		}
		m.outdateHour(start)
		b := &block{start: start, stamp: rand.Uint64()}
		m.unflushed[node] = append(m.unflushed[node], b)
		return &b.Hour
	})
}

// Stage adds a node's new use to a batch.
func (m *Meter) Stage(r *store.Reader, batch *store.Batch, node string) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, more := range m.unflushed[node] {
		b := block{start: more.start}
		if err := readBlock(r, node, &b); err != nil {
			return err
		}
		b.Merge(&more.Hour)
		b.stamp = more.stamp
		batch.Set(hourKey(b.start, node), wire.Append(nil, &b, formatBlock))
		m.deleteSummaries(batch, b.start, true)
	}
	return nil
}

// Stored is called once what Stage added is on disk.
func (m *Meter) Stored(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.unflushed, node)
}

func readBlock(r *store.Reader, node string, b *block) error {
	return r.Get(hourKey(b.start, node), func(value []byte) error { return wire.Decode(string(value), b, formatBlock) })
}

// First returns the start of the first hour with any use, or ledger.Open.
func (m *Meter) First() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(m.hours) == 0 {
		return ledger.Open
	}
	return m.hours[0]
}

// hoursIn returns the starts of the hours with any use that overlap a span. The caller holds the lock.
func (m *Meter) hoursIn(span ledger.Span) []int64 {
	if span.Len() == 0 {
		return nil
	}
	first, _ := slices.BinarySearch(m.hours, ledger.Around(span.From, ledger.HourMillis).From)
	last, _ := slices.BinarySearch(m.hours, span.To)
	return m.hours[first:last]
}

// Hours calls f, oldest first, with a node's use in each hour that overlaps a span.
func (m *Meter) Hours(node string, span ledger.Span, f func(start int64, h *ledger.Hour)) error {
	m.mu.RLock()
	starts, additions := slices.Clone(m.hoursIn(span)), map[int64]*block{}
	for _, b := range m.unflushed[node] {
		if ledger.Around(b.start, ledger.HourMillis).Overlaps(span) {
			additions[b.start] = &block{stamp: b.stamp}
			additions[b.start].Merge(&b.Hour)
		}
	}
	r := m.store.Read()
	m.mu.RUnlock()
	defer r.Close()
	for _, start := range starts {
		b := block{start: start}
		if err := readBlock(r, node, &b); err != nil {
			return err
		}
		if more := additions[start]; more != nil && more.stamp != b.stamp {
			b.Merge(&more.Hour)
		}
		f(start, &b.Hour)
	}
	return nil
}
