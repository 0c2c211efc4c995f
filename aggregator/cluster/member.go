// Package cluster lets aggregators share a site through an existing JetStream cluster.
//
// Each has its own store, and reads every snapshot and every entry of one
// journal. The one that holds the lease is active: only it writes the journal.
// An entry is replicated, and applied here, when Apply returns.
//
// Safety does not rest on the lease's timing. Each write names the message that
// it must follow, and a new holder writes before it acts, so the late write of an
// old one fails. An aggregator that has missed what another stored stops with ErrTooFarBehind.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ingest"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/stream"
)

// Errors that callers tell apart.
var (
	ErrUnavailable  error = unavailable{}
	ErrTooFarBehind       = errors.New("this aggregator is too far behind to answer rightly")
)

type unavailable struct{}

func (unavailable) Error() string     { return "this aggregator cannot answer now" }
func (unavailable) Unavailable() bool { return true }

// Config is what a Member needs.
type Config struct {
	Conn *nats.Conn
	// For the streams that have to be made.
	Replicas    int
	StreamBytes int64

	Site    string // The same in all copies of a data folder, and in no other.
	Address string // Where the other aggregators reach this one's HTTP.

	Ingest   ingest.Config
	Accounts *accounts.Accounts
	Tokens   *auth.Tokens
	Log      zerolog.Logger
}

// Member is one aggregator's part in a cluster. It is safe for concurrent use.
type Member struct {
	Config
	Snapshots *ingest.Follower // For the caller to run.

	js      jetstream.JetStream
	lease   *lease
	memo    *memo
	journal *journal
	failed  chan error
	claimed chan struct{}

	// fenced says that the journal ends in an entry which this process wrote in its present term.
	fenced atomic.Bool
	// skipped says that this one has read past a break, so that no other can have what it has.
	skipped atomic.Bool
}

// Join makes the streams that are missing, and checks that the store can carry on with them.
func Join(ctx context.Context, cfg Config) (m *Member, err error) {
	m = &Member{Config: cfg, failed: make(chan error, 1), claimed: make(chan struct{}, 1)}
	if m.js, err = jetstream.New(cfg.Conn); err != nil {
		return nil, err
	}
	m.lease = &lease{js: m.js, config: m.leaseStream(), own: claim{Holder: rand.Text(), Site: cfg.Site, Address: cfg.Address}}
	if m.memo, err = openMemo(m.store().Dir()); err != nil {
		return nil, err
	}
	if m.journal, err = openJournal(m); err != nil {
		return nil, err
	}
	snapshots := m.tail(m.sized(ingest.StreamConfig()))
	if m.Snapshots, err = ingest.Follow(cfg.Ingest, snapshots, m.Active); err != nil {
		return nil, err
	}
	return m, m.persist(ctx, func() error {
		if _, err := m.readLease(ctx); err != nil {
			return err
		}
		// A full disk is no reason not to start, as retention may make room.
		if err := m.journal.sync(ctx); err != nil && !errors.Is(err, store.ErrLowSpace) {
			return err
		}
		return snapshots.Attach(ctx)
	})
}

func (m *Member) store() *store.Store { return m.Ingest.Store }

func (m *Member) tail(config jetstream.StreamConfig) *stream.Tail {
	return &stream.Tail{JetStream: m.js, Config: config, Broken: m.resume}
}

// Run follows the journal and contends for the lease, until ctx ends or this aggregator cannot go on.
func (m *Member) Run(ctx context.Context) error {
	var following sync.WaitGroup // Apart, so that applying a large entry does not cost the lease.
	following.Go(func() { m.repeat(ctx, "cannot follow the journal; will try again", m.claimed, m.follow) })
	m.repeat(ctx, "cannot look after the lease; will try again", nil, m.contend)
	following.Wait()
	m.release(context.WithoutCancel(ctx))
	select {
	case err := <-m.failed:
		return err
	default:
		return nil
	}
}

// repeat takes a step at each renewal period and when woken, until ctx ends or the member has failed.
func (m *Member) repeat(ctx context.Context, trouble string, wake <-chan struct{}, step func(context.Context) error) {
	log := m.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	for ticks := time.Tick(renewalPeriod); len(m.failed) == 0; {
		if err := step(ctx); err != nil && ctx.Err() == nil && len(m.failed) == 0 {
			log.Warn().Err(err).Msg(trouble)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-wake:
		}
	}
}

// fail has Run return an error that trying again would not mend.
func (m *Member) fail(err error) error {
	select {
	case m.failed <- err:
	default:
	}
	return err
}

func (m *Member) follow(ctx context.Context) error {
	if err := m.journal.poll(ctx); err != nil || m.Active() || !m.lease.held() {
		return err
	}
	if _, err := m.journal.append(ctx, takeover, nil); err != nil {
		return err
	}
	m.Log.Info().Msg("this aggregator is now active")
	m.Snapshots.Prompt()
	return nil
}

// Active reports whether this is the aggregator that takes orders and publishes.
func (m *Member) Active() bool { return m.fenced.Load() && !m.skipped.Load() && m.lease.held() }

// Other returns the address of another aggregator that was lately seen to hold the lease, or "".
func (m *Member) Other() string { return m.lease.other() }

// Role describes this aggregator's part.
func (m *Member) Role() string {
	if m.Active() {
		return "active"
	}
	return "standby for " + cmp.Or(m.Other(), "whichever is next active")
}

// Current returns nil once this aggregator has every change that was
// acknowledged before the call, and has lately read to the end of the snapshots.
func (m *Member) Current(ctx context.Context) error {
	if m.Active() {
		return nil
	}
	err := m.journal.sync(ctx)
	if err == nil {
		err = m.Snapshots.Behind()
	}
	if err == nil && len(m.failed) > 0 {
		err = errors.New("it is stopping")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
