package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/stream"
)

const (
	appendPatience = 20 * time.Second // Enough for an election.
	headerRoom     = 256
)

// append writes an entry and applies it. Once it has begun, ctx does not stop it.
func (j *journal) append(ctx context.Context, k kind, body []byte) (result accounts.Result, err error) {
	err = j.inTurn(ctx, func() error {
		if k != takeover && !j.Active() {
			return fmt.Errorf("%w: it is not the active one; try again", ErrUnavailable)
		}
		e := entry{id: rand.Uint64(), kind: k, body: string(body)}
		j.awaited, j.outcome = e.id, nil
		defer func() { j.awaited = 0 }()
		if err := j.deliver(context.WithoutCancel(ctx), e); err != nil {
			j.fenced.Store(false) // It may yet arrive, so nothing more is decided until a takeover has shut it out.
			return fmt.Errorf("%w: %w; the change may still take effect", ErrUnavailable, err)
		}
		if k == takeover {
			j.fenced.Store(true)
		}
		result = j.outcome.result
		return j.outcome.refusal
	})
	return result, err
}

// deliver publishes an entry until it has been read back. Every copy names the message
// that it must follow, so no second one gets in beside one whose answer was lost.
func (j *journal) deliver(ctx context.Context, e entry) error {
	skipped := e.kind == takeover && j.skipped.Swap(false)
	for deadline := time.Now().Add(appendPatience); ; time.Sleep(100 * time.Millisecond) {
		if e.after = j.last; skipped {
			e.after = rand.Uint64()
		}
		seq, err := j.publish(ctx, e)
		if err == nil {
			err = j.readThrough(ctx, seq)
		}
		if j.outcome == nil {
			err = errors.Join(err, j.catchUp(ctx))
		}
		if j.outcome != nil {
			return nil
		}
		deposed := e.kind != takeover && !j.fenced.Load() || j.lease.other() != ""
		if deposed || j.failure() != nil || time.Now().After(deadline) {
			j.skipped.CompareAndSwap(false, skipped)
			return fmt.Errorf("write to the journal: %w", cmp.Or(err, errors.New("another aggregator has taken over")))
		}
	}
}

func (j *journal) publish(ctx context.Context, e entry) (seq uint64, err error) {
	seq = j.tail.Read()
	for _, piece := range e.pieces(int(min(j.Conn.MaxPayload(), 1<<20)) - headerRoom) {
		ctx, cancel := context.WithTimeout(ctx, stream.Patience)
		ack, err := j.js.Publish(ctx, journalSubject, piece, jetstream.WithExpectLastSequence(seq))
		if cancel(); err != nil {
			return 0, err
		}
		seq = ack.Sequence
	}
	return seq, nil
}
