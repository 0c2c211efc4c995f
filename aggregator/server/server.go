// Package server puts the aggregator's parts together, and starts and stops them in order.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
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
	"github.com/fleetload/fleetload/aggregator/broker"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ingest"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

// Config is the aggregator's settings.
type Config struct {
	DataDir   string
	Listen    string // NATS. In both addresses, port 0 picks a free one.
	HTTP      string
	Advertise string // The host to put in tokens, if not the one listened on.
	MinFree   int64
	Retention history.Retention
	IdleAfter time.Duration
	Site      auth.Site // The site's own certificate, if it has one.
	Accounting
	// Formats adds formats other than JSON to the operations served over HTTP.
	Formats func(http.Handler) http.Handler
	Advice  api.Advice
	Log     zerolog.Logger
}

// Run serves until ctx ends, and returns once everything received is on disk.
// It calls ready, with the address that tokens carry, when it answers requests.
func Run(ctx context.Context, cfg *Config, ready func(token.Token)) (err error) {
	s := &api.Service{Refusals: refusal.NewCounter(cfg.Log), Started: time.Now(), Now: time.Now, Prices: cfg.Prices, IdleAfter: cfg.IdleAfter, Advice: &cfg.Advice}
	if s.Teams, err = cfg.normalize(); err != nil {
		return err
	}
	if s.Store, err = store.Open(cfg.DataDir, cfg.MinFree, cfg.Log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Store.Close()) }()
	authority, err := open(s, cfg)
	if err != nil {
		return err
	}

	natsAddress, err := net.ResolveTCPAddr("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	listener, err := net.Listen("tcp", cfg.HTTP)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --http", err)
	}
	defer listener.Close()
	natsHost, httpHost := advertised(cfg.Listen, cfg.Advertise), advertised(cfg.HTTP, cfg.Advertise)
	tlsConfig, err := authority.ServerConfig(append(localNames(), natsHost, httpHost))
	if err == nil {
		err = cfg.Site.Present(tlsConfig, cfg.Log)
	}
	if err != nil {
		return err
	}

	b, err := broker.Start(broker.Config{
		Listen: natsAddress, Dir: cfg.DataDir, TLS: tlsConfig, Tokens: s.Tokens, Refusals: s.Refusals, Operations: api.SubjectsFor, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	defer b.Close()
	conn, err := b.Connect(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		cfg.Log.Warn().Err(err).Msg("trouble on the aggregator's own NATS connection")
	}))
	if err != nil {
		return err
	}
	defer conn.Close()

	in, err := ingest.Start(ctx, ingest.Config{
		Conn: conn, StreamHealth: b.Health, Store: s.Store, History: s.History, Fleet: s.Fleet, Refusals: s.Refusals, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	takeRecords, err := api.Intake{Service: s, Conn: conn}.Subscribe()
	if err != nil {
		return err
	}
	s.Fleet.Listening(time.Now())
	natsPort, err := b.Listen()
	if err != nil {
		return err
	}
	s.Ingest, s.Broker, s.Outlet = in, b, api.Outlet{Send: conn.Publish, Watched: b.Watched, Log: cfg.Log}
	s.Address = token.Token{
		NATS:      net.JoinHostPort(natsHost, strconv.Itoa(natsPort)),
		HTTP:      net.JoinHostPort(httpHost, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)),
		Authority: authority.Fingerprint(),
	}
	s.Local = s.Address
	s.Local.NATS, s.Local.HTTP = local(cfg.Listen, natsPort), local(cfg.HTTP, listener.Addr().(*net.TCPAddr).Port)
	if err := errors.Join(s.KeepOwnerToken(), renameio.WriteFile(filepath.Join(cfg.DataDir, "ca.pem"), authority.PEM(), 0o644)); err != nil {
		return err
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return in.Run(ctx) })
	parts.Go(func() error { return serveHTTP(ctx, listener, tlsConfig, routes(s, b.WebSocket(), cfg), cfg.Log) })
	for _, part := range []func(context.Context){
		takeRecords, s.AnnounceIdle, s.Advise,
		func(ctx context.Context) { s.ServeNATS(ctx, conn) },
		func(ctx context.Context) { s.WatchTokens(ctx, cfg.Log) },
		func(ctx context.Context) { maintain(ctx, s, cfg.Log) },
		func(ctx context.Context) { program.NotifySystemd(ctx, in.Alive) },
	} {
		parts.Go(func() error {
			part(ctx)
			return nil
		})
	}
	ready(s.Address)
	return parts.Wait()
}

// open fills in the service from its store.
func open(s *api.Service, cfg *Config) (*auth.Authority, error) {
	authority, err := auth.OpenAuthority(s.Store)
	if err != nil {
		return nil, err
	}
	if cfg.Site == (auth.Site{}) {
		s.Certificate = authority.PEM()
	}
	if s.Tokens, err = auth.OpenTokens(s.Store); err != nil {
		return nil, err
	}
	if s.History, err = history.Open(s.Store, cfg.Retention, s.Now); err != nil {
		return nil, err
	}
	use := meter.Open(s.Store, api.ShortestIdle(cfg.IdleAfter).Milliseconds())
	if s.Fleet, err = fleet.Open(s.Store, s.History, use, cfg.Rules, s.Refusals); err != nil {
		return nil, err
	}
	if s.Accounts, err = accounts.Open(s.Store, use, s.Fleet, cfg.Settings, s.Now()); err != nil {
		return nil, err
	}
	s.Journal = s.Accounts
	return authority, s.OpenAdvice()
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

// advertised returns the host by which others reach an address.
func advertised(listen, chosen string) string {
	host, _, _ := net.SplitHostPort(listen)
	switch ip := net.ParseIP(host); {
	case ip.IsLoopback() || host == "localhost":
		return host // No other name would reach it.
	case chosen != "":
		return chosen
	case host == "" || ip.IsUnspecified():
		host, _ = os.Hostname()
	}
	return host
}

// local returns the address by which this machine reaches one that it listens on.
func local(listen string, port int) string {
	host, _, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// localNames returns the names and addresses under which a stock client may know this machine.
func localNames() []string {
	host, _ := os.Hostname()
	names := []string{"localhost", "127.0.0.1", "::1", host}
	addresses, _ := net.InterfaceAddrs() // The advertised name is enough if this fails.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}
