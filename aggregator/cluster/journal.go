package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/fleetload/fleetload/aggregator/stream"
)

// journal applies entries in the stream's order. A writer too applies its own
// by reading it back, so that what it does is what every other does.
type journal struct {
	*Member
	stalled atomic.Pointer[error] // Why the next entry could not be stored.

	turn    chan struct{} // A lock on the rest, which a request can give up waiting for.
	tail    *stream.Tail
	last    uint64
	partial []byte
	synced  time.Time // Everything acknowledged before then is applied.
	awaited uint64    // The entry that is being appended.
	outcome *outcome  // Of that, once it is applied.
}

func openJournal(m *Member) (*journal, error) {
	j := &journal{Member: m, tail: m.tail(m.journalStream()), turn: make(chan struct{}, 1)}
	r := m.store().Read()
	defer r.Close()
	stored := mark{Entry: rand.Uint64()} // What came before the journal is in this folder alone.
	err := r.Record(markKey, &stored)
	j.tail.At, j.last = stored.At, stored.Entry
	return j, err
}

func (j *journal) failure() error {
	if err := j.stalled.Load(); err != nil {
		return *err
	}
	return nil
}

func (j *journal) inTurn(ctx context.Context, f func() error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
		return f()
	case <-ctx.Done():
		return errors.New("it has not caught up with the journal")
	}
}

// poll applies a batch of entries, if there are any.
func (j *journal) poll(ctx context.Context) error {
	return j.inTurn(ctx, func() error { return j.readThrough(ctx, 0) })
}

// sync returns once every entry that was acknowledged before the call is applied.
func (j *journal) sync(ctx context.Context) error {
	called := time.Now()
	return j.inTurn(ctx, func() error {
		if j.synced.After(called) {
			return nil
		}
		return j.catchUp(ctx)
	})
}

func (j *journal) catchUp(ctx context.Context) error {
	start := time.Now()
	if err := j.attach(ctx); err != nil {
		return err
	}
	last, err := j.tail.Last(context.WithoutCancel(ctx))
	if err == nil && j.tail.Read() < last {
		err = j.readThrough(ctx, last)
	}
	if err == nil {
		j.synced = start
	}
	return err
}

func (j *journal) attach(ctx context.Context) error {
	if j.tail.Attached() {
		return nil
	}
	return j.tail.Attach(context.WithoutCancel(ctx)) // A request that gives up must not cost the consumer.
}

// readThrough fetches at least once, and until it has read a message.
func (j *journal) readThrough(ctx context.Context, seq uint64) error {
	if err := j.attach(ctx); err != nil {
		return err
	}
	for moved := time.Now(); ctx.Err() == nil; {
		before := j.tail.Read()
		_, err := j.tail.Fetch(func(m stream.Message) error { return j.take(ctx, m) })
		switch {
		case err != nil || j.tail.Read() >= seq:
			return err
		case j.tail.Read() > before:
			moved = time.Now()
		case time.Since(moved) > stream.Patience:
			j.tail.Detach()
			return errors.New("the server that the journal is read from has fallen behind")
		default:
			time.Sleep(time.Millisecond) // The consumer's server hears of a message just after the leader.
		}
	}
	return errors.New("it has not caught up with the journal")
}

func (j *journal) take(ctx context.Context, m stream.Message) error {
	partial, e := assemble(j.partial, m.Data)
	if e != nil {
		if err := j.enter(ctx, e, stream.Position{Seq: m.Seq, Arrived: m.Arrived.UnixNano()}); err != nil {
			return err
		}
	}
	j.partial = partial
	return nil
}

func (j *journal) enter(ctx context.Context, e *entry, at stream.Position) error {
	own := e.id == j.awaited
	if !own {
		j.fenced.Store(false)
	}
	if !own && e.after != j.last {
		if err := j.resume(ctx, errors.New("the journal follows on from changes that this data folder does not have")); err != nil {
			return err
		}
	}
	out, err := j.apply(ctx, e)
	if err == nil {
		err = mark{at, e.id}.write(j.store())
	}
	if j.stalled.Store(&err); err != nil {
		return err
	}
	if j.last = e.id; own {
		j.outcome = &out
	}
	return nil
}
