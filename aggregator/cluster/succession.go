package cluster

import (
	"context"
	"errors"
	"fmt"
)

// readLease also checks that the account is this site's.
func (m *Member) readLease(ctx context.Context) (claim, error) {
	c, err := m.lease.read(ctx)
	if err == nil && c.Holder != "" && c.Site != m.Site {
		err = m.fail(fmt.Errorf("this NATS account belongs to the site of the aggregator at %s: give each site an account of its own, "+
			"and start a standby from a backup of that aggregator", c.Address))
	}
	return c, err
}

// contend renews the lease, gives it up, or takes it if it is free.
func (m *Member) contend(ctx context.Context) error {
	if m.Conn.IsClosed() {
		return m.fail(fmt.Errorf("the NATS cluster has closed the connection: %w", m.Conn.LastError()))
	}
	c, err := m.readLease(ctx)
	if err != nil {
		return err
	}
	switch own, unfit := m.lease.isOwn(c), m.unfit(); {
	case own && unfit != nil:
		m.release(ctx)
		return fmt.Errorf("gave it up: %w", unfit)
	case own, m.lease.held():
		return m.hold(ctx, c)
	}

	m.fenced.Store(false)
	if caughtUp := m.Snapshots.Behind() == nil; !caughtUp {
		return nil
	}
	// The store's lock shows that an earlier process of this folder has ended.
	if m.Other() != "" && !m.wasLast(c) {
		if m.memo.get() != standby {
			m.Log.Info().Str("active", c.Address).Msg("this aggregator is now a standby")
		}
		return m.memo.set(standby)
	}
	// Whoever is the last holder must have on disk all that those before it confirmed.
	if err := errors.Join(m.Current(ctx), m.Snapshots.Flush(ctx)); err != nil {
		return err
	}
	return m.hold(ctx, c)
}

func (m *Member) hold(ctx context.Context, read claim) error {
	if err := m.lease.write(ctx, read, false); err != nil {
		return err
	}
	if !m.Active() {
		select {
		case m.claimed <- struct{}{}:
		default:
		}
	}
	return m.memo.set(m.lease.own.Holder)
}

// unfit returns what keeps this aggregator from storing what it is sent.
func (m *Member) unfit() error {
	if !m.Snapshots.Alive() {
		return errors.New("it has stopped reading snapshots")
	}
	return errors.Join(m.Snapshots.Paused(), m.journal.failure())
}

// release lets another take over at once. If it fails, the lease lapses.
func (m *Member) release(ctx context.Context) {
	m.lease.drop()
	m.fenced.Store(false)
	if c, err := m.lease.read(ctx); err == nil && m.lease.isOwn(c) {
		_ = m.lease.write(ctx, c, true)
	}
}

// wasLast reports whether a claim was made from this data folder.
func (m *Member) wasLast(c claim) bool {
	return c.Holder != "" && (c.Holder == m.lease.own.Holder || c.Holder == m.memo.get())
}

// resume decides about a break in a stream. The last holder has stored all that was ever
// acknowledged, so it has missed nothing that senders will not repeat. Any other may have.
func (m *Member) resume(ctx context.Context, how error) error {
	c, err := m.readLease(ctx)
	switch {
	case err != nil:
		return err
	case c.Holder != "" && !m.wasLast(c):
		return m.fail(fmt.Errorf("%w: %w; restore a new backup of the aggregator at %s, or if that is lost for good, "+
			"accept the gap by deleting the stream %s", ErrTooFarBehind, how, c.Address, m.lease.config.Name))
	case c.Holder == "" && m.memo.get() == standby:
		return m.fail(fmt.Errorf("%w: %w; start the aggregator that was active and restore a new backup of it, or if that is lost for good, "+
			"accept the gap by deleting %s", ErrTooFarBehind, how, m.memo.path))
	}
	m.Log.Warn().Err(how).Msg("reading on, as no other aggregator can have more; any standby will need a new backup")
	m.skipped.Store(true)
	return nil
}
