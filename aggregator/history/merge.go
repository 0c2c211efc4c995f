package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
)

const (
	mergePeriod = 4 * time.Hour
	// A long block is closed at this many values, which keeps it under Badger's
	// 1 MiB limit for values that are freed with their keys.
	longBlockValues = 400_000
	// A long block smaller than this is packed again with its day's new rows.
	smallBlockBytes = 16 << 10
)

// startGeneration makes later flushes write to a new generation. The caller holds h.mu.
func (h *History) startGeneration() {
	next := generation(h.now().Unix())
	for slices.Contains(h.generations, next) {
		next++
	}
	h.generations = append(h.generations, next)
}

// MergeDue reports whether short blocks have waited long enough, or a merge was left unfinished.
func (h *History) MergeDue() bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	age := h.now().Sub(time.Unix(int64(h.generations[0]), 0))
	return len(h.generations) > 1 || age.Abs() >= mergePeriod
}

// Merge packs all short blocks into long ones, brings the detail roll-ups up to
// date, and frees the short blocks' space. If it is interrupted nothing is
// lost: rows stored twice are read once, and the next merge finishes the work.
func (h *History) Merge(ctx context.Context) error {
	h.merging.Lock()
	defer h.merging.Unlock()
	if err := h.store.Room(); err != nil {
		return err
	}

	h.writing.Lock()
	h.mu.Lock()
	closed := slices.Clone(h.generations)
	h.startGeneration()
	h.mu.Unlock()
	h.writing.Unlock()

	var batch store.Batch
	for _, node := range h.Nodes() {
		if err := errors.Join(ctx.Err(), h.mergeNode(&batch, node, closed)); err != nil {
			return fmt.Errorf("merge %s: %w", node, err)
		}
	}
	if err := h.store.Write(&batch); err != nil {
		return err
	}

	// Views made from here on have the long blocks, and earlier ones keep the short.
	h.mu.Lock()
	h.generations = h.generations[len(closed):]
	h.mu.Unlock()
	var prefixes [][]byte
	for _, g := range closed {
		prefixes = append(prefixes, numberPrefix(store.ShortBlocks, uint32(g)))
	}
	return h.drop(prefixes)
}

// drop holds flushes back, so that none waits for Badger while it keeps views out.
func (h *History) drop(prefixes [][]byte) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.store.Drop(prefixes...)
}

func (h *History) mergeNode(batch *store.Batch, node string, closed []generation) error {
	v := h.view() // Rows still in memory are not this merge's business.
	defer v.Close()
	v.generations = closed
	spill := func() error {
		if batch.Full() {
			return h.store.Write(batch)
		}
		return nil
	}

	short, err := v.shortBlocks(node, closed, always)
	if err != nil {
		return err
	}
	slices.SortFunc(short, byStart)
	for oneDay := range byDay(short, func(b rawBlock) int64 { return b.From }) {
		if err := v.packDay(batch, node, oneDay, spill); err != nil {
			return err
		}
	}

	w := reviser{view: v, batch: batch, node: node, group: detailGroup}
	err = v.revise(node, detailGroup, nil, always, func(r revision) error {
		if err := w.write(r); err != nil {
			return err
		}
		return spill()
	})
	w.finish()
	return err
}

// packDay turns one day's short blocks into long ones, together with the long
// blocks that are small or that they overlap.
func (v *view) packDay(batch *store.Batch, node string, short []rawBlock, spill func() error) error {
	midnight := floor(short[0].From, day)
	blocks, err := v.longBlocks(node, Span{midnight, midnight + day})
	if err != nil {
		return err
	}
	blocks = slices.DeleteFunc(blocks, func(long rawBlock) bool {
		overlaps := func(b rawBlock) bool { return !b.within(long.Span).empty() }
		return len(long.data) >= smallBlockBytes && !slices.ContainsFunc(short, overlaps)
	})
	blocks = append(blocks, short...)
	slices.SortStableFunc(blocks, byStart)

	var rows []block.Row
	var replaced [][]byte
	written, values := map[string]bool{}, 0
	for i, b := range blocks {
		decoded, err := block.Decode(b.data, nil)
		if err != nil {
			return fmt.Errorf("block %q: %w", b.key, err)
		}
		for _, row := range decoded {
			values += len(row.Values) + 1
		}
		if rows = append(rows, decoded...); store.Table(b.key[0]) == store.LongBlocks {
			replaced = append(replaced, b.key)
		}
		if values < longBlockValues && i < len(blocks)-1 {
			continue
		}

		// Old blocks go in the same transaction as the one that takes their rows.
		for _, key := range replaced {
			if !written[string(key)] {
				batch.Delete(key)
			}
		}
		rows = distinct(rows)
		data := block.Append(nil, rows, block.Packed)
		key := longKey(node, rows, data)
		batch.Set(key, data)
		written[string(key)] = true
		rows, replaced, values = rows[:0], nil, 0
		if err := spill(); err != nil {
			return err
		}
	}
	return nil
}
