package history

import (
	"fmt"
	"math"
	"slices"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Companion is other state of a node that must be stored in the same
// transaction as its rows, so that after a crash both are there or neither is.
type Companion interface {
	// Stage adds the node's changes to a batch.
	Stage(r *store.Reader, b *store.Batch, node string) error
	// Stored is called once they are on disk.
	Stored(node string)
}

var always = Span{0, math.MaxInt64}

// flushNodes bounds one transaction's nodes, and so the heads copied for it.
const flushNodes = 128

// Flush writes the nodes' rows as short blocks, and brings their load roll-ups
// up to date. If it fails, each node is either wholly flushed or unchanged.
func (h *History) Flush(nodes []string, companion Companion) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	for len(nodes) > 0 {
		n, err := h.flushSome(nodes[:min(len(nodes), flushNodes)], companion)
		if err != nil {
			return err
		}
		for _, node := range nodes[:n] {
			companion.Stored(node)
		}
		nodes = nodes[n:]
	}
	return nil
}

// flushSome flushes as many of the nodes as suit one transaction.
func (h *History) flushSome(nodes []string, companion Companion) (n int, err error) {
	v := h.view(nodes...)
	defer v.Close()
	var batch store.Batch
	var fleet fleetChange
	// The fleet's blocks join the batch last, so its hours count towards the size too.
	for ; n < len(nodes) && !batch.Full() && len(fleet.hours) < maxHeadHours; n++ {
		if err := v.stageHead(&batch, &fleet, nodes[n]); err != nil {
			return 0, fmt.Errorf("flush %s: %w", nodes[n], err)
		}
		if err := companion.Stage(v.Reader, &batch, nodes[n]); err != nil {
			return 0, fmt.Errorf("flush %s: %w", nodes[n], err)
		}
	}
	if err := fleet.write(v, &batch); err != nil {
		return 0, fmt.Errorf("flush the fleet's load: %w", err)
	}

	// No view may see the rows both on disk and in the heads.
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.store.Write(&batch); err != nil {
		return 0, err
	}
	for _, node := range nodes[:n] {
		if hd := h.heads[node]; hd != nil {
			h.bytes -= hd.bytes
			*hd = head{last: hd.last, minutes: hd.minutes[:0]}
		}
	}
	return n, nil
}

func (v *view) stageHead(batch *store.Batch, fleet *fleetChange, node string) error {
	hd := v.heads[node]
	if len(hd.rows) == 0 {
		return nil
	}
	rows := hd.rows
	if hd.late {
		rows = distinct(slices.Clone(rows))
	}
	for oneDay := range byDay(rows, func(row block.Row) int64 { return row.Time }) {
		data := block.Append(nil, oneDay, block.Fast)
		batch.Set(shortKey(v.generations[len(v.generations)-1], node, oneDay, data), data)
	}
	batch.Set(store.LastRows.Key(node), block.Append(nil, []block.Row{hd.last}, block.Fast))

	w := reviser{view: v, batch: batch, node: node, group: loadGroup, fleet: fleet}
	if err := v.revise(node, loadGroup, nil, always, w.write); err != nil {
		return err
	}
	w.finish()
	return nil
}
