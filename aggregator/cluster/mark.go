package cluster

import (
	"math/rand/v2"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/stream"
)

var markKey = store.Positions.Key(journalName)

// mark is the last entry that was applied. It is stored after each, so a crash repeats that one at most.
type mark struct {
	At    stream.Position `cbor:"1,keyasint"`
	Entry uint64          `cbor:"2,keyasint"`
}

func (m mark) write(s *store.Store) error {
	var batch store.Batch
	batch.SetRecord(markKey, m)
	return s.Write(&batch)
}

// Leave notes that a store is about to be changed apart from any journal that
// it has followed. Back on that cluster, it and the others then know that they differ.
func Leave(s *store.Store) error {
	r := s.Read()
	defer r.Close()
	var stored mark
	if err := r.Record(markKey, &stored); err != nil || stored == (mark{}) {
		return err
	}
	return mark{stored.At, rand.Uint64()}.write(s)
}
