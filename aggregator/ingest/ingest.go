// Package ingest moves snapshots from the stream into the fleet, and answers
// agents' inquiries.
//
// A message leaves the embedded stream only once it is stored or was refused. While the
// store cannot take data or this machine's clock is wrong, snapshots are refused and
// every receipt says why, so agents keep them; ingest then resumes by itself.
package ingest

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/stream"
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
	Conn     *nats.Conn
	Store    *store.Store
	History  *history.History
	Fleet    *fleet.Fleet
	Refusals *refusal.Counter
	Log      zerolog.Logger
}

// source is a stream of snapshots and inquiries.
type source interface {
	// mend starts reading if fetch has failed or never begun, and reports whether it did.
	// While this machine is hindered, it does no more than it must.
	mend(ctx context.Context, hindered bool) (mended bool, err error)
	// fetch passes f one batch, and reports whether there may be more.
	fetch(f func(stream.Message), paused bool) (more bool, err error)
	// skew returns an errClock if the stream's clock is too far from this machine's.
	skew(now time.Time) error
	// stored says that everything fetched is on disk.
	stored(context.Context) error
}

// Ingester reads the stream.
type Ingester struct {
	Config
	takesAll bool        // It refuses no snapshot that it has fetched, even while paused.
	speaks   func() bool // Whether it is the one that sends receipts.
	flushes  chan chan error
	paused   atomic.Pointer[error]
	checked  atomic.Pointer[time.Time]

	// The rest belongs to the goroutine in Start and then Run.
	source   source
	clocks   witnesses
	bytes    int // Read since the last flush.
	flushed  time.Time
	flushErr error
}

func newIngester(cfg Config, from source) *Ingester {
	in := &Ingester{Config: cfg, speaks: func() bool { return true }, flushes: make(chan chan error), source: from, clocks: witnesses{}, flushed: time.Now()}
	if cause := in.obstacle(); cause != nil {
		in.paused.Store(&cause)
		in.logPause(cause)
	}
	return in
}

// Start replays what the embedded broker's stream holds from before a crash.
// health returns an error if the broker can no longer write to the stream.
func Start(ctx context.Context, cfg Config, health func() error) (*Ingester, error) {
	js, err := jetstream.New(cfg.Conn)
	if err != nil {
		return nil, err
	}
	own := &ownStream{js: js, health: health, log: cfg.Log}
	in := newIngester(cfg, own)
	if err := own.replay(ctx, in.handle); err != nil {
		if err := own.discard(ctx, err); err != nil {
			return nil, err
		}
		return in, own.replay(ctx, in.handle)
	}
	return in, nil
}

// obstacle returns what keeps this machine from taking snapshots, if anything does.
func (in *Ingester) obstacle() error {
	now := time.Now()
	return cmp.Or(in.clocks.verdict(now), in.source.skew(now), in.Store.Room())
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
	if (was == nil) != (cause == nil) {
		in.logPause(cause)
		in.Prompt()
	}
}

func (in *Ingester) logPause(cause error) {
	if cause != nil {
		in.Log.Error().Err(cause).Msg("not taking snapshots; agents are keeping them")
	} else {
		in.Log.Info().Msg("taking snapshots again")
	}
}

// poll reads one batch, and reports whether there is more.
func (in *Ingester) poll(ctx context.Context) bool {
	more, err := in.source.fetch(in.handle, in.Paused() != nil)
	if err != nil {
		in.Log.Warn().Err(err).Msg("lost the snapshot consumer; making it again")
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

	if mended, err := in.source.mend(ctx, obstacle != nil); mended {
		in.Prompt()
	} else if err != nil && ctx.Err() == nil {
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
	if err := in.source.stored(ctx); err != nil {
		in.Log.Warn().Err(err).Msg("could not mark the snapshot stream as read; the next flush will")
	}
}
