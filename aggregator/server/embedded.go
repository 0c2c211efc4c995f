package server

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/broker"
	"github.com/fleetload/fleetload/aggregator/cluster"
	"github.com/fleetload/fleetload/aggregator/ingest"
)

// runEmbedded serves with a NATS server of its own.
func (s *server) runEmbedded(ctx context.Context, ready func()) error {
	cfg := s.cfg
	address, err := net.ResolveTCPAddr("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if err := cluster.Leave(s.Store); err != nil {
		return err
	}
	b, err := broker.Start(broker.Config{
		Listen: address, Dir: cfg.DataDir, TLS: s.tls, Tokens: s.Tokens, Refusals: s.Refusals, Operations: api.SubjectsFor, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	defer b.Close()
	conn, err := b.Connect(nats.ErrorHandler(s.logTrouble))
	if err != nil {
		return err
	}
	defer conn.Close()
	events, err := b.Connect(nats.ErrorHandler(s.logTrouble)) // Apart, so that a slow subscriber never holds up ingest.
	if err != nil {
		return err
	}
	defer events.Close()
	s.Journal, s.Broker, s.Outlet = s.Accounts, b, api.Outlet{Send: events.Publish, Watched: b.Watched, Log: cfg.Log}

	in, err := ingest.Start(ctx, s.ingestConfig(conn), b.Health)
	if err != nil {
		return err
	}
	takeRecords, err := api.Intake{Service: s.Service, Conn: conn}.Subscribe()
	if err != nil {
		return err
	}
	s.Fleet.Listening(time.Now())
	port, err := b.Listen()
	if err != nil {
		return err
	}
	s.Address.NATS, s.Local.NATS = net.JoinHostPort(advertised(cfg.Listen, cfg.Advertise), strconv.Itoa(port)), local(cfg.Listen, port)

	parts, _, err := s.start(ctx, in, routes(s.operations(), b.WebSocket()),
		takeRecords, s.AnnounceIdle, s.Advise, func(ctx context.Context) { s.ServeNATS(ctx, conn) })
	if err != nil {
		return err
	}
	ready()
	return parts.Wait()
}
