// Package server puts the aggregator's parts together, and starts and stops them in order.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/broker"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ingest"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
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
	Log       zerolog.Logger
}

// Run serves until ctx ends, and returns once everything received is on disk.
// It calls ready, with the address that tokens carry, when it answers requests.
func Run(ctx context.Context, cfg Config, ready func(token.Token)) (err error) {
	s := &api.Service{Refusals: refusal.NewCounter(cfg.Log), Started: time.Now(), Now: time.Now}
	if s.Store, err = store.Open(cfg.DataDir, cfg.MinFree, cfg.Log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Store.Close()) }()
	authority, err := load(s, cfg)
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
	if err != nil {
		return err
	}

	b, err := broker.Start(broker.Config{
		Listen: natsAddress, Dir: cfg.DataDir, TLS: tlsConfig, Tokens: s.Tokens, Refusals: s.Refusals, Log: cfg.Log,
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
	s.Fleet.Listening(time.Now())
	natsPort, err := b.Listen()
	if err != nil {
		return err
	}
	s.Ingest, s.Broker = in, b
	s.Address = token.Token{
		NATS:      net.JoinHostPort(natsHost, strconv.Itoa(natsPort)),
		HTTP:      net.JoinHostPort(httpHost, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)),
		Authority: authority.Fingerprint(),
	}
	if err := errors.Join(s.KeepOwnerToken(), renameio.WriteFile(filepath.Join(cfg.DataDir, "ca.pem"), s.Certificate, 0o644)); err != nil {
		return err
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return in.Run(ctx) })
	parts.Go(func() error { return serveHTTP(ctx, listener, tlsConfig, api.Handler(s, cfg.Log), cfg.Log) })
	parts.Go(func() error {
		api.Views{Service: s, Publish: conn.Publish, Watched: b.Watched, Log: cfg.Log}.Run(ctx)
		return nil
	})
	parts.Go(func() error {
		maintain(ctx, s.History, cfg.Log)
		return nil
	})
	ready(s.Address)
	return parts.Wait()
}

// load fills in the service from its store.
func load(s *api.Service, cfg Config) (*auth.Authority, error) {
	authority, err := auth.OpenAuthority(s.Store)
	if err != nil {
		return nil, err
	}
	s.Certificate = authority.PEM()
	if s.Tokens, err = auth.OpenTokens(s.Store); err != nil {
		return nil, err
	}
	if s.History, err = history.Open(s.Store, cfg.Retention, s.Now); err != nil {
		return nil, err
	}
	s.Fleet, err = fleet.Open(s.Store, s.History, s.Refusals)
	return authority, err
}

// maintain merges and expires history as they fall due, until ctx ends.
func maintain(ctx context.Context, h *history.History, log zerolog.Logger) {
	for {
		err := h.Expire() // First, because it makes the room that merging needs.
		if err == nil && h.MergeDue() {
			err = h.Merge(ctx)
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
