package accounts

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
)

// Part places some records within an import.
type Part struct {
	Import        uint64 // A hash of all its records, so that importing them again is the same import. Never 0.
	Name          string
	Number, Parts int // Counted from 0, and how many there are.
}

func formatPart(c *wire.Codec, p *Part) {
	wire.Uint(c, &p.Import)
	wire.String(c, &p.Name)
	wire.Uint(c, &p.Number)
	wire.Uint(c, &p.Parts)
}

// Import is a file that was imported. Times are Unix milliseconds.
type Import struct {
	ID      uint64 `cbor:"1,keyasint"`
	Name    string `cbor:"2,keyasint"`
	Time    int64  `cbor:"3,keyasint"`
	Parts   int    `cbor:"4,keyasint"`
	Stored  int    `cbor:"5,keyasint"` // How many of its parts.
	Records int    `cbor:"6,keyasint"`
	Undone  int64  `cbor:"7,keyasint"` // Or 0.
}

// index lists what one part of an import spoke of, so that it can be undone.
type index struct {
	finished                   bool
	allocations, nodes, queues []string
}

func formatIndex(c *wire.Codec, x *index) {
	c.Bool(&x.finished)
	wire.Slice(c, &x.allocations, wire.String)
	wire.Slice(c, &x.nodes, wire.String)
	wire.Slice(c, &x.queues, wire.String)
}

func importKey(t store.Table, id uint64) []byte { return binary.BigEndian.AppendUint64(t.Key(""), id) }

func (p Part) key() []byte {
	return binary.BigEndian.AppendUint32(importKey(store.ImportParts, p.Import), uint32(p.Number))
}

func (a *Accounts) loadImports(r *store.Reader) error {
	return store.Records(r, store.Imports, nil, func(_ string, i *Import) error {
		a.imports[i.ID] = *i
		return nil
	})
}

// Imports returns the imports, oldest first.
func (a *Accounts) Imports() []Import {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.SortedFunc(maps.Values(a.imports), func(x, y Import) int { return cmp.Or(cmp.Compare(x.Time, y.Time), cmp.Compare(x.ID, y.ID)) })
}

func (t *txn) setImport(i Import) {
	t.batch.SetRecord(importKey(store.Imports, i.ID), i)
	t.effects = append(t.effects, func() { t.imports[i.ID] = i })
}

// notePart lists a part's records ahead of them, so that even an interrupted import can be undone.
func (t *txn) notePart() error {
	part, records := t.change.Part, t.change.Records
	if part.Import == live {
		return nil
	}
	t.index = &index{}
	err := t.r.Get(part.key(), func(value []byte) error { return wire.Decode(string(value), t.index, formatIndex) })
	if err != nil || t.index.finished {
		t.change = &Change{Arrived: t.change.Arrived} // Its records with no time of their own must not be stated anew.
		return err
	}
	*t.index = index{}
	for i := range records.Allocations {
		t.index.allocations = append(t.index.allocations, records.Allocations[i].ID)
	}
	for _, n := range records.Nodes {
		t.index.nodes = append(t.index.nodes, nodeName(n.Cluster, n.Name))
	}
	for _, q := range records.Queues {
		t.index.queues = append(t.index.queues, queueName(&q))
	}
	t.batch.Set(part.key(), wire.Append(nil, t.index, formatIndex))
	t.setImport(t.importOf(part))
	return nil
}

func (t *txn) importOf(part Part) Import {
	if i, known := t.imports[part.Import]; known && i.Undone == 0 {
		return i
	}
	return Import{ID: part.Import, Name: part.Name, Time: t.change.Arrived.UnixMilli(), Parts: part.Parts}
}

func (t *txn) finishPart() error {
	if part := t.change.Part; part.Import != live {
		i := t.importOf(part)
		i.Stored, i.Records, t.index.finished = i.Stored+1, i.Records+t.change.Records.Len(), true
		t.batch.Set(part.key(), wire.Append(nil, t.index, formatIndex))
		t.setImport(i)
	}
	return nil
}

// undo withdraws an import's records, a part at a time. Until the end it is listed as incomplete.
func (t *txn) undo() error {
	i, known := t.imports[t.change.Undo]
	if !known || i.Undone != 0 {
		return nil
	}
	prefix := importKey(store.ImportParts, i.ID)
	for key := t.r.Next(prefix, prefix); key != nil; key = t.r.Next(prefix, key) {
		var x index
		if err := t.r.Get(key, func(value []byte) error { return wire.Decode(string(value), &x, formatIndex) }); err != nil {
			return err
		}
		if x.finished {
			i.Stored, x.finished = i.Stored-1, false
			t.batch.Set(key, wire.Append(nil, &x, formatIndex))
			t.setImport(i)
		}
		if err := t.withdraw(&x, i.ID); err != nil {
			return fmt.Errorf("undo the import of %s: %w", i.Name, err)
		}
		t.batch.Delete(key)
		if err := t.commit(); err != nil {
			return err
		}
	}
	i.Undone = t.change.Arrived.UnixMilli()
	t.setImport(i)
	return nil
}

func (t *txn) withdraw(x *index, origin uint64) error {
	edit := func(s *statements) bool { return s.withdraw(origin) }
	var err error
	each := func(names []string, revise func(name string) error) {
		// Twice in one transaction, a name would have its entries reversed twice.
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if err == nil {
				err = revise(name)
			}
		}
	}
	each(x.allocations, func(id string) error { return t.revise(id, nil, edit) })
	each(x.nodes, func(name string) error { return t.reviseNode(name, edit) })
	each(x.queues, func(name string) error { return t.reviseQueue(name, edit) })
	return err
}
