// Package history keeps every node's snapshots, and answers for any period.
//
// Rows collect in memory, are flushed as short column blocks, and are later
// merged into long, packed ones. Minute and hour roll-ups are a function of the
// set of rows alone, so a row that is late, out of order or repeated changes no
// answer but by being there. Queries see a row as soon as it is appended.
//
// Append and Flush must be called by one goroutine at a time. Everything else
// may run beside them.
package history

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
)

// History is the history of all nodes.
type History struct {
	store     *store.Store
	retention Retention
	now       func() time.Time

	merging   sync.Mutex // Held by Merge and Expire.
	fullSince time.Time  // Under merging: since when the store has had no room.
	writing   sync.Mutex // Held while flushing, and while a flush must not start.

	mu          sync.RWMutex
	heads       map[string]*head
	bytes       int          // In all heads.
	generations []generation // Oldest first. Flushes write to the last.
	extent      Span         // No row lies outside it.
}

// head is what is in memory of one node.
type head struct {
	last  block.Row   // The latest, whether flushed or not.
	rows  []block.Row // Not yet flushed, in order of arrival. Only ever appended to.
	bytes int
	hours int // How often consecutive rows fell in different hours.

	// While each row has come after the last, minutes is what they add to the
	// load roll-up. After a late row, the hours they touch are worked out afresh.
	minutes series
	late    bool
}

// A node is flushed early beyond these, so that its flush fits one transaction.
const (
	maxHeadBytes = 768 << 10
	maxHeadHours = 100
)

// Open loads what history keeps in memory.
func Open(s *store.Store, retention Retention, now func() time.Time) (*History, error) {
	h := &History{store: s, retention: retention, now: now, heads: map[string]*head{}}
	r := s.Read()
	defer r.Close()

	err := r.Scan(store.LastRows.Key(""), nil, func(key, value []byte) error {
		rows, err := block.Decode(value, loadGroup.selector(nil))
		for _, row := range rows {
			h.heads[string(key[1:])] = &head{last: row}
			h.extent = h.extent.including(row.Time)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open history: %w", err)
	}
	for _, t := range []store.Table{store.LongBlocks, store.LoadMinutes, store.LoadHours} {
		for d := range prefixNumbers(r, t) {
			h.extent = h.extent.including(int64(d) * day)
			break
		}
	}
	for number := range prefixNumbers(r, store.ShortBlocks) {
		h.generations = append(h.generations, generation(number))
	}
	if len(h.generations) == 0 {
		h.startGeneration()
	}
	return h, nil
}

// Append adds a row, and reports whether its node should be flushed at once.
func (h *History) Append(node string, row block.Row) (full bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hd := h.heads[node]
	if hd == nil {
		hd = &head{}
		h.heads[node] = hd
	}

	if row.Compare(hd.last.ID) > 0 {
		if !hd.late {
			step, covered := stepTo(hd.last, row)
			hd.minutes.add(covered, new(loadSample(step)))
		}
		hd.last = row
	} else {
		hd.late, hd.minutes = true, nil
		// Once a clock that was far ahead is put right, its rows must not make all others late.
		if now := h.now().UnixMilli(); hd.last.Time > now+7*day && row.Time > now-minute {
			hd.last = row
		}
	}
	var before block.Row
	if n := len(hd.rows); n > 0 {
		before = hd.rows[n-1]
	}
	if floor(before.Time, hour) != floor(row.Time, hour) {
		hd.hours++
	}
	size := sizeAfter(before, row)
	hd.rows, hd.bytes, h.bytes = append(hd.rows, row), hd.bytes+size, h.bytes+size
	h.extent = h.extent.including(row.Time)
	return hd.bytes >= maxHeadBytes || hd.hours >= maxHeadHours
}

// sizeAfter estimates the memory that a row adds to the one before it.
func sizeAfter(before, row block.Row) int {
	size := int(unsafe.Sizeof(row)) + 8*len(row.Values)
	if !row.SharesParts(before.Frame) {
		for _, p := range row.Parts {
			size += int(unsafe.Sizeof(p)) + len(p.ID)
		}
	}
	return size
}

// Unflushed returns roughly how many bytes of rows are in memory.
func (h *History) Unflushed() int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.bytes
}

// Nodes returns the names of all nodes with any history, sorted.
func (h *History) Nodes() []string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Sorted(maps.Keys(h.heads))
}
