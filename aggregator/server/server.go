// Package server puts the aggregator's parts together, and starts and stops them in order.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ingest"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

// server is an aggregator that is starting or running.
type server struct {
	*api.Service
	cfg       *Config
	authority *auth.Authority
	tls       *tls.Config
	listener  net.Listener
}

// Run serves until ctx ends, and returns once everything received is on disk.
// It calls ready, with the address that tokens carry, when it answers requests.
func Run(ctx context.Context, cfg *Config, ready func(token.Token)) (err error) {
	s := &server{cfg: cfg, Service: &api.Service{
		Refusals: refusal.NewCounter(cfg.Log), Started: time.Now(), Now: time.Now, Prices: cfg.Prices, IdleAfter: cfg.IdleAfter, Advice: &cfg.Advice,
	}}
	if s.Teams, err = cfg.normalize(); err != nil {
		return err
	}
	if s.Store, err = store.Open(cfg.DataDir, cfg.MinFree, cfg.Log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Store.Close()) }()
	if err := s.open(); err != nil {
		return err
	}
	if s.listener, err = net.Listen("tcp", cfg.HTTP); err != nil {
		return fmt.Errorf("%w; choose another address with --http", err)
	}
	defer s.listener.Close()
	if err := s.secure(); err != nil {
		return err
	}
	run := s.runEmbedded
	if cfg.Cluster.Servers != "" {
		run = s.runOnCluster
	}
	return run(ctx, func() { ready(s.Address) })
}

// open fills in the service from its store.
func (s *server) open() (err error) {
	if s.authority, err = auth.OpenAuthority(s.Store); err != nil {
		return err
	}
	if s.Tokens, err = auth.OpenTokens(s.Store); err != nil {
		return err
	}
	if s.History, err = history.Open(s.Store, s.cfg.Retention, s.Now); err != nil {
		return err
	}
	use := meter.Open(s.Store, api.ShortestIdle(s.IdleAfter).Milliseconds())
	if s.Fleet, err = fleet.Open(s.Store, s.History, use, s.cfg.Rules, s.Refusals); err != nil {
		return err
	}
	if s.Accounts, err = accounts.Open(s.Store, use, s.Fleet, s.cfg.Settings, s.Now()); err != nil {
		return err
	}
	return s.OpenAdvice()
}

// secure sets up TLS, and the part of a token that leads to HTTP.
func (s *server) secure() (err error) {
	cfg := s.cfg
	if cfg.Site == (auth.Site{}) {
		s.Certificate = s.authority.PEM()
	}
	httpHost := advertised(cfg.HTTP, cfg.Advertise)
	s.Address = token.Token{HTTP: net.JoinHostPort(httpHost, strconv.Itoa(s.httpPort())), Authority: s.authority.Fingerprint()}
	s.Local = token.Token{HTTP: local(cfg.HTTP, s.httpPort()), Authority: s.Address.Authority}
	if s.tls, err = s.authority.ServerConfig(append(localNames(), advertised(cfg.Listen, cfg.Advertise), httpHost)); err != nil {
		return err
	}
	return cfg.Site.Present(s.tls, cfg.Log)
}

func (s *server) httpPort() int { return s.listener.Addr().(*net.TCPAddr).Port }

func (s *server) ingestConfig(conn *nats.Conn) ingest.Config {
	return ingest.Config{Conn: conn, Store: s.Store, History: s.History, Fleet: s.Fleet, Refusals: s.Refusals, Log: s.cfg.Log}
}

func (s *server) logTrouble(_ *nats.Conn, _ *nats.Subscription, err error) {
	s.cfg.Log.Warn().Err(err).Msg("trouble on the aggregator's own NATS connection")
}

// part runs until its context ends.
type part func(context.Context)

// start runs what every aggregator does, and some other parts.
func (s *server) start(ctx context.Context, in *ingest.Ingester, handler http.Handler, others ...part) (*errgroup.Group, context.Context, error) {
	if err := errors.Join(s.KeepOwnerToken(), renameio.WriteFile(filepath.Join(s.cfg.DataDir, "ca.pem"), s.authority.PEM(), 0o644)); err != nil {
		return nil, nil, err
	}
	s.Ingest = in
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return in.Run(ctx) })
	parts.Go(func() error { return serveHTTP(ctx, s.listener, s.tls, handler, s.cfg.Log) })
	for _, part := range append(others,
		func(ctx context.Context) { s.WatchTokens(ctx, s.cfg.Log) },
		func(ctx context.Context) { maintain(ctx, s.Service, s.cfg.Log) },
		func(ctx context.Context) { program.NotifySystemd(ctx, in.Alive) },
	) {
		parts.Go(func() error {
			part(ctx)
			return nil
		})
	}
	return parts, ctx, nil
}

// maintain merges and expires history and summarises use as they fall due, until ctx ends.
func maintain(ctx context.Context, s *api.Service, log zerolog.Logger) {
	for {
		err := s.History.Expire() // First, because it makes the room that merging needs.
		if err == nil && s.History.MergeDue() {
			err = s.History.Merge(ctx)
		}
		if err == nil {
			err = s.Accounts.Settle(ctx, s.Now())
		}
		if err != nil && ctx.Err() == nil {
			log.Error().Err(err).Msg("could not tidy history; will try again")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(5 * time.Minute):
		}
	}
}
