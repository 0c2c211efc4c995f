package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/dgraph-io/badger/v4"
	"github.com/fxamacker/cbor/v2"
)

// records reads back whatever was written: names from nodes can be any bytes.
var records, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()

// Reader reads one moment of the database, from one goroutine, except that Get may be called from several. The keys and
// values that it passes to a function are valid only during that call.
type Reader struct {
	txn *badger.Txn
	it  *badger.Iterator // Opened at once, because it keeps files from being dropped.
}

// Read returns a Reader, which must be closed.
func (s *Store) Read() *Reader {
	txn := s.db.NewTransaction(false)
	return &Reader{txn: txn, it: txn.NewIterator(badger.IteratorOptions{})}
}

// Close releases the Reader.
func (r *Reader) Close() {
	r.it.Close()
	r.txn.Discard()
}

// Get calls f with a key's value, if there is one.
func (r *Reader) Get(key []byte, f func(value []byte) error) error {
	item, err := r.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	}
	if err == nil {
		err = item.Value(f)
	}
	return describe(key, err)
}

// Record decodes a key's record into v, which is left alone if there is none.
func (r *Reader) Record(key []byte, v any) error {
	return r.Get(key, func(value []byte) error { return records.Unmarshal(value, v) })
}

// Decode reads a record from a value.
func Decode(value []byte, v any) error { return records.Unmarshal(value, v) }

// Scan calls f, in order, for the keys that have the prefix and do not sort
// before from, which may be nil. f must not call Scan or Next.
func (r *Reader) Scan(prefix, from []byte, f func(key, value []byte) error) error {
	if from == nil {
		from = prefix
	}
	for r.it.Seek(from); r.it.ValidForPrefix(prefix); r.it.Next() {
		item := r.it.Item()
		if err := item.Value(func(value []byte) error { return f(item.Key(), value) }); err != nil {
			return describe(item.Key(), err)
		}
	}
	return nil
}

// Next returns a copy of the first key with the prefix that does not sort before from, or nil.
func (r *Reader) Next(prefix, from []byte) []byte {
	if r.it.Seek(from); r.it.ValidForPrefix(prefix) {
		return bytes.Clone(r.it.Item().Key())
	}
	return nil
}

// Records is Scan for a table of records.
func Records[T any](r *Reader, t Table, from []byte, f func(name string, record *T) error) error {
	return r.Scan(t.Key(""), from, func(key, value []byte) error {
		record := new(T)
		if err := records.Unmarshal(value, record); err != nil {
			return err
		}
		return f(string(key[1:]), record)
	})
}

func describe(key []byte, err error) error {
	if err != nil {
		return fmt.Errorf("read key %q: %w", key, err)
	}
	return nil
}

// Batch is changes to write together, in order. It keeps the slices it is given.
type Batch struct {
	changes []change
	size    int
}

type change struct {
	key, value []byte
	deletes    bool
}

// Set adds a write.
func (b *Batch) Set(key, value []byte) { b.add(change{key: key, value: value}) }

func (b *Batch) add(c change) {
	b.changes, b.size = append(b.changes, c), b.size+len(c.key)+len(c.value)
}

// SetRecord adds a write of a struct with CBOR tags.
func (b *Batch) SetRecord(key []byte, v any) {
	value, err := cbor.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("BUG: %T cannot be encoded: %v", v, err))
	}
	b.Set(key, value)
}

// Delete adds a deletion.
func (b *Batch) Delete(key []byte) { b.add(change{key: key, deletes: true}) }

// Size returns the bytes of keys and values so far.
func (b *Batch) Size() int { return b.size }

// Full reports whether the batch should be written before it grows further.
// Badger's own limits are three times the count, and six times the size without values of over 1 MiB.
func (b *Batch) Full() bool { return b.size >= 768<<10 || len(b.changes) >= 16_000 }

// Write applies a batch and empties it.
func (s *Store) Write(b *Batch) error {
	if len(b.changes) == 0 {
		return nil
	}
	if err := s.checkFree(s.reserve()); err != nil {
		return err
	}
	s.dropping.RLock()
	defer s.dropping.RUnlock()
	err := s.db.Update(func(txn *badger.Txn) (err error) {
		for _, c := range b.changes {
			if c.deletes {
				err = txn.Delete(c.key)
			} else {
				err = txn.Set(c.key, c.value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("write to the database: %w", err)
	}
	*b = Batch{}
	return nil
}
