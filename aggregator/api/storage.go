package api

import (
	"context"
	"errors"
	"io"

	"github.com/fleetload/fleetload/aggregator/store"
)

// Storage is the state of the data folder.
type Storage struct {
	UsedBytes int64 `json:"used_bytes"`
	FreeBytes int64 `json:"free_bytes"`
}

func (s *Service) storage() (Storage, error) {
	free, err := s.Store.Free()
	return Storage{UsedBytes: s.Store.Size(), FreeBytes: free}, err
}

// FlushInput says how much of the aggregator's routine work to do now.
type FlushInput struct {
	Merge bool `json:"merge,omitempty"` // Also pack short blocks, apply retention and summarise use.
}

func (s *Service) flush(ctx context.Context, in FlushInput) (Storage, error) {
	err := s.Ingest.Flush(ctx)
	if err == nil && in.Merge {
		err = errors.Join(s.History.Merge(ctx), s.History.Expire(), s.Accounts.Settle(ctx, s.Now()))
	}
	if err != nil {
		return Storage{}, err
	}
	return s.storage()
}

// backup writes everything that has arrived so far. On a full disk, when a
// backup is most wanted, it writes everything that is stored.
func (s *Service) backup(ctx context.Context, w io.Writer) error {
	if err := s.Ingest.Flush(ctx); err != nil && !errors.Is(err, store.ErrLowSpace) {
		return err
	}
	return s.Store.Backup(w)
}
