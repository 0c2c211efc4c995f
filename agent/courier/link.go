package courier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// link is a connection that mends itself, with its events as channels.
type link struct {
	conn      *nats.Conn
	receipts  chan *nats.Msg
	connected chan struct{}
	closed    chan struct{}
}

func dial(t token.Token, node string, run uint64, log zerolog.Logger) (*link, error) {
	l := &link{receipts: make(chan *nats.Msg, maxUnanswered), connected: make(chan struct{}, 1), closed: make(chan struct{})}

	// The library calls its handlers one at a time.
	var lastProblem string
	up := func(*nats.Conn) {
		lastProblem = ""
		log.Info().Str("aggregator", t.NATS).Msg("connected")
		select {
		case l.connected <- struct{}{}:
		default:
		}
	}
	down := func(_ *nats.Conn, err error) {
		if err != nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			log.Warn().Err(explain(t, err)).Str("aggregator", t.NATS).Msg("cannot deliver; keeping snapshots in the spool")
		}
	}

	var err error
	l.conn, err = t.Connect(node,
		nats.ConnectHandler(up), nats.ReconnectHandler(up),
		nats.DisconnectErrHandler(down), nats.ReconnectErrHandler(down),
		nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, err error) { down(nc, err) }),
		nats.ClosedHandler(func(*nats.Conn) { close(l.closed) }),
	)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", t.NATS, err)
	}
	if _, err := l.conn.ChanSubscribe(subject.RunReceipt(node, run), l.receipts); err != nil {
		down(l.conn, err)
		l.conn.Close() // The caller dials again.
	}
	return l, nil
}

// close gives the last snapshot a moment to leave.
func (l *link) close() {
	if l.conn.IsConnected() {
		_ = l.conn.FlushTimeout(time.Second) // It is in the spool either way.
	}
	l.conn.Close()
}

// explain adds the remedy to the errors that an operator can fix.
func explain(t token.Token, err error) error {
	if t.OnCluster() {
		return explainCluster(err)
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("%w: the token is unknown, revoked or expired, or this node is shut out or has a token of its own; "+
			"make a new one with `fleetload token create --role agent`, adding --node if `fleetload token list` names this node", err)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("the aggregator closed the connection, as it does when it stops, when the token ends or when this node is shut out; trying again")
	case errors.Is(err, nats.ErrPermissionViolation):
		return errors.New("this is not an agent's token; make one with `fleetload token create --role agent`")
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("%w: check that `fleetload serve` is running and that its --listen address can be reached from here", err)
	default:
		return err
	}
}

func explainCluster(err error) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fmt.Errorf("%w: this NATS cluster has its own users; name a file of credentials that it knows with --nats-credentials", err)
	case errors.Is(err, nats.ErrPermissionViolation):
		return fmt.Errorf("%w: let this NATS user publish the node's snapshots and inquiries, and subscribe to its receipts", err)
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("NATS let this node in, but no aggregator answered: check that one is active, and in the same NATS account")
	default:
		return err
	}
}
