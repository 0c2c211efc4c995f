package server

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/cluster"
	"github.com/fleetload/fleetload/shared/token"
)

// Cluster is the settings for an existing JetStream cluster.
type Cluster struct {
	Servers                 string // Empty for the embedded broker.
	CAFile, CredentialsFile string
	Replicas                int
	StreamBytes             int64
}

// runOnCluster serves as the active aggregator or a standby, as the lease decides.
func (s *server) runOnCluster(ctx context.Context, ready func()) error {
	conn, err := s.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	m, err := cluster.Join(ctx, cluster.Config{
		Conn: conn, Replicas: s.cfg.Cluster.Replicas, StreamBytes: s.cfg.Cluster.StreamBytes,
		Site:    hex.EncodeToString(s.Address.Authority[:]),
		Address: net.JoinHostPort(advertised(s.cfg.HTTP, ""), strconv.Itoa(s.httpPort())), // The advertised name may be all of theirs.
		Ingest:  s.ingestConfig(conn), Accounts: s.Accounts, Tokens: s.Tokens, Log: s.cfg.Log,
	})
	if err != nil {
		return err
	}
	herald := cluster.NewHerald(m)
	s.Tokens.ShareThrough(m.EditTokens)
	s.Journal, s.Broker, s.Role = m, foreignBroker{}, m.Role
	s.Outlet = api.Outlet{
		Send: func(to string, data []byte) error {
			herald.Announce(event(to, data))
			return nil
		},
		Watched: func(string) bool { return true }, // A client cannot ask a cluster.
		Log:     s.cfg.Log,
	}

	parts, ctx, err := s.start(ctx, m.Snapshots.Ingester, routes(newGate(s.Service, m, s.operations()), http.NotFoundHandler()),
		herald.Run, func(ctx context.Context) { s.speakWhileActive(ctx, m, conn) })
	if err != nil {
		return err
	}
	parts.Go(func() error { return m.Run(ctx) })
	// From a fleet that is half replayed, these would draw wrong conclusions and store them.
	if until(ctx, func() bool { return m.Current(ctx) == nil && (m.Active() || m.Other() != "") }) {
		ready()
		together(ctx, s.AnnounceIdle, s.Advise)
	}
	return parts.Wait()
}

// connect also completes the address in tokens, which leaves out the credentials.
func (s *server) connect() (conn *nats.Conn, err error) {
	var access token.Token
	if access.NATS, err = token.ParseServers(s.cfg.Cluster.Servers); err != nil {
		return nil, fmt.Errorf("nats: %w", err)
	}
	if err := access.Cluster.Load(s.cfg.Cluster.CAFile, s.cfg.Cluster.CredentialsFile); err != nil {
		return nil, err
	}
	s.Address.NATS, s.Address.Cluster.CA, s.Local.NATS = access.NATS, access.Cluster.CA, access.NATS
	conn, err = access.Connect("fleetload",
		nats.RetryOnFailedConnect(false), nats.CustomInboxPrefix("fleetload.inbox"), nats.ErrorHandler(s.logTrouble),
		// A server that has vanished must be left within the life of a lease.
		nats.Timeout(3*time.Second), nats.PingInterval(2*time.Second), nats.ReconnectJitter(0, 0),
		nats.DisconnectErrHandler(func(c *nats.Conn, err error) {
			if err != nil {
				s.logTrouble(c, nil, err)
			}
		}))
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("connect to %s: %w; name a file of credentials that it knows with --nats-credentials", access.NATS, err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to %s: %w; check --nats, and --nats-ca if its certificate is from an authority of your own", access.NATS, err)
	}
	return conn, nil
}

// speakWhileActive takes records, answers requests and publishes views on NATS in each of the member's terms.
func (s *server) speakWhileActive(ctx context.Context, m *cluster.Member, conn *nats.Conn) {
	for until(ctx, m.Active) {
		takeRecords, err := api.Intake{Service: s.Service, Conn: conn}.Subscribe()
		if err != nil {
			s.logTrouble(conn, nil, err)
			return // The connection has closed, which stops the member too.
		}
		term, end := context.WithCancel(ctx)
		together(term, takeRecords, func(ctx context.Context) { s.ServeNATS(ctx, conn) }, func(ctx context.Context) {
			until(ctx, func() bool { return !m.Active() })
			end()
		})
	}
}

// until reports whether a condition held before ctx ended.
func until(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil {
		if condition() {
			return true
		}
		time.Sleep(100 * time.Millisecond)
	}
	return false
}

// together returns once all the parts have.
func together(ctx context.Context, parts ...part) {
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(func() { part(ctx) })
	}
	running.Wait()
}

// foreignBroker is a NATS cluster, where no connection is made with a token.
type foreignBroker struct{}

func (foreignBroker) Disconnect(string) error { return nil }
