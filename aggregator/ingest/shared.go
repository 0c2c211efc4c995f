package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/stream"
)

// maxLag is how long ago a follower may last have reached the end of the stream.
const maxLag = 10 * time.Second

// Follower is an Ingester on a stream that other aggregators read too.
//
// It passes over no snapshot, because another may confirm it, and its agent
// would then forget it. While paused it stops reading instead.
type Follower struct {
	*Ingester
	shared *sharedStream
}

// Follow returns a Follower that carries on from the position in its store.
// It sends receipts only while active says so.
func Follow(cfg Config, tail *stream.Tail, active func() bool) (*Follower, error) {
	shared := &sharedStream{tail: tail, store: cfg.Store, key: store.Positions.Key(tail.Config.Name)}
	f := &Follower{newIngester(cfg, shared), shared}
	f.takesAll, f.speaks = true, active
	r := cfg.Store.Read()
	defer r.Close()
	return f, r.Record(shared.key, &tail.At)
}

// Behind returns why the fleet may lack snapshots that are in the stream, or nil.
func (f *Follower) Behind() error {
	if cause := f.Paused(); cause != nil {
		return cause
	}
	if at := f.shared.drained.Load(); at == nil || time.Since(*at) > maxLag {
		return errors.New("it has not caught up with the snapshots")
	}
	return nil
}

// sharedStream stores its position after the snapshots before it, so a crash between the two only repeats some.
type sharedStream struct {
	tail    *stream.Tail
	store   *store.Store
	key     []byte
	drained atomic.Pointer[time.Time]
	server  testimony // The stamp of a message that had only just arrived.
}

func (s *sharedStream) mend(ctx context.Context, hindered bool) (mended bool, err error) {
	if s.tail.Attached() || hindered {
		return false, nil
	}
	err = s.tail.Attach(ctx)
	return err == nil, err
}

func (s *sharedStream) fetch(f func(stream.Message), paused bool) (more bool, err error) {
	if !s.tail.Attached() || paused {
		return false, nil
	}
	start := time.Now()
	drained := s.drained.Load()
	more, err = s.tail.Fetch(func(m stream.Message) error {
		if drained != nil && time.Since(*drained) < maxLag {
			s.server = testimony{m.Arrived, time.Now()}
		}
		f(m)
		return nil
	})
	if err == nil && !more {
		s.drained.Store(&start)
	}
	return more, err
}

// skew matters because every inquiry would look stale, and go unanswered.
func (s *sharedStream) skew(now time.Time) error {
	if ahead := s.server.ahead(now); now.Sub(s.server.heard) <= staleInquiry && ahead.Abs() > staleInquiry {
		return fmt.Errorf("%w: it says %s, and the NATS server says %s; set one of them, and it will resume by itself",
			errClock, now.UTC().Format(time.RFC3339), now.Add(ahead).UTC().Format(time.RFC3339))
	}
	return nil
}

func (s *sharedStream) stored(context.Context) error {
	var batch store.Batch
	batch.SetRecord(s.key, s.tail.At)
	return s.store.Write(&batch)
}
