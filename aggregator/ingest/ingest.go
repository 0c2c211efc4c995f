// Package ingest moves snapshots from the stream into the fleet, and answers
// agents' inquiries.
//
// A message leaves the stream only once it is stored or was refused. While the
// store cannot take data, snapshots are refused and every receipt says why, so
// agents keep them; ingest resumes by itself when the store can.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	// Reading in batches costs far less than waking for each message.
	pollPeriod  = 100 * time.Millisecond
	checkPeriod = time.Second
	// A flush is due after this time or this many bytes, in memory or in the
	// stream. Together they bound memory, and the replay after a crash.
	flushPeriod = 5 * time.Minute
	flushBytes  = 128 << 20
)

// Config is what an Ingester needs.
type Config struct {
	Conn *nats.Conn
	// StreamHealth returns an error if the broker can no longer write to the stream.
	StreamHealth func() error
	Store        *store.Store
	History      *history.History
	Fleet        *fleet.Fleet
	Refusals     *refusal.Counter
	Log          zerolog.Logger
}

// Ingester reads the stream.
type Ingester struct {
	Config
	flushes chan chan error
	paused  atomic.Pointer[error]
	checked atomic.Pointer[time.Time]

	// The rest belongs to the goroutine in Start and then Run.
	stream   stream
	bytes    int // Read since the last flush.
	flushed  time.Time
	flushErr error
}

// Start replays what the stream holds from before a crash.
func Start(ctx context.Context, cfg Config) (*Ingester, error) {
	js, err := jetstream.New(cfg.Conn)
	if err != nil {
		return nil, err
	}
	in := &Ingester{Config: cfg, flushes: make(chan chan error), stream: stream{js: js}, flushed: time.Now()}
	in.setPaused(in.obstacle())
	if err := in.replay(ctx); err != nil {
		in.Log.Warn().Err(err).Msg("replacing the snapshot stream; agents will send again what was in it")
		if err := in.stream.discard(ctx); err != nil {
			return nil, err
		}
		return in, in.replay(ctx)
	}
	return in, nil
}

func (in *Ingester) replay(ctx context.Context) error {
	last, err := in.stream.attach(ctx)
	for more := true; err == nil && more && in.stream.read < last; {
		more, err = in.stream.fetch(in.handle)
	}
	return err
}

// obstacle returns what keeps this machine from taking snapshots, if anything does.
func (in *Ingester) obstacle() error {
	if time.Now().UnixMilli() < snapshot.EarliestTime {
		return errors.New("the aggregator's clock is not set; set it, and it will resume by itself")
	}
	return in.Store.Room()
}

// Run reads until ctx ends, then stores everything that has arrived.
func (in *Ingester) Run(ctx context.Context) error {
	poll, check := time.NewTimer(0), time.NewTicker(checkPeriod)
	defer poll.Stop()
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return in.drainAndFlush(context.WithoutCancel(ctx))
		case done := <-in.flushes:
			done <- in.drainAndFlush(ctx)
		case <-check.C:
			in.check(ctx)
			in.checked.Store(new(time.Now()))
		case <-poll.C:
			if in.poll(ctx) {
				poll.Reset(0)
			} else {
				poll.Reset(pollPeriod)
			}
		}
	}
}

// Flush returns once every snapshot that has reached the stream is on disk.
func (in *Ingester) Flush(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case in.flushes <- done:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Alive reports whether Run is getting round to its checks. A flush of a large fleet can hold it up for a while.
func (in *Ingester) Alive() bool {
	checked := in.checked.Load()
	return checked == nil || time.Since(*checked) < 5*time.Minute
}

// Paused returns why snapshots are being refused, or nil.
func (in *Ingester) Paused() error {
	if err := in.paused.Load(); err != nil {
		return *err
	}
	return nil
}

func (in *Ingester) setPaused(cause error) {
	was := in.Paused()
	in.paused.Store(&cause)
	switch {
	case (was == nil) == (cause == nil):
		return
	case cause != nil:
		in.Log.Error().Err(cause).Msg("not taking snapshots; agents are keeping them")
	default:
		in.Log.Info().Msg("taking snapshots again")
	}
	in.prompt()
}

// poll reads one batch, and reports whether there is more.
func (in *Ingester) poll(ctx context.Context) bool {
	if !in.stream.attached() {
		return false
	}
	more, err := in.stream.fetch(in.handle)
	if err != nil {
		in.Log.Warn().Err(err).Msg("lost the snapshot consumer; making it again")
		in.stream.detach()
	}
	if in.flushErr == nil && max(in.bytes, in.History.Unflushed()) >= flushBytes {
		in.flush(ctx)
	}
	return more
}

// check does what is due, and mends what it can.
func (in *Ingester) check(ctx context.Context) {
	obstacle := in.obstacle()
	justMet := obstacle != nil && in.Paused() == nil
	if justMet || in.flushErr != nil || time.Since(in.flushed) >= flushPeriod {
		in.flush(ctx)
	}
	in.setPaused(cmp.Or(obstacle, in.flushErr))

	var err error
	if broken := in.StreamHealth(); broken != nil && obstacle == nil {
		in.Log.Warn().Err(broken).Msg("replacing the snapshot stream; agents will send again what was in it")
		err = in.stream.discard(ctx)
	}
	if err == nil && !in.stream.attached() {
		if _, err = in.stream.attach(ctx); err == nil {
			in.prompt()
		}
	}
	if err != nil && ctx.Err() == nil {
		in.Log.Error().Err(err).Msg("cannot read snapshots; will try again")
	}
}

func (in *Ingester) drainAndFlush(ctx context.Context) error {
	for deadline := time.Now().Add(callTimeout); in.poll(ctx) && time.Now().Before(deadline); {
		continue // Under a flood the stream might never be empty.
	}
	in.flush(ctx)
	return in.flushErr
}

func (in *Ingester) flush(ctx context.Context) {
	if in.flushErr = in.Fleet.Flush(); in.flushErr != nil {
		in.setPaused(in.flushErr)
		return
	}
	in.bytes, in.flushed = 0, time.Now()
	if err := in.stream.trim(ctx); err != nil {
		in.Log.Warn().Err(err).Msg("could not trim the snapshot stream; the next flush will")
	}
}
