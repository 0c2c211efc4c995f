// Package broker is the NATS server inside the aggregator.
//
// Every connection from outside uses TLS and a token, and can use only the
// subjects of the token's role. No token but an admin's can read a reply meant
// for another, or have one sent to another.
package broker

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/subject"
)

// Config is what a Broker needs.
type Config struct {
	Listen   *net.TCPAddr // Port 0 picks a free one.
	Dir      string
	TLS      *tls.Config
	Tokens   *auth.Tokens
	Refusals *refusal.Counter
	// Operations returns the subjects of the operations that a role may call.
	Operations func(auth.Role) []string
	Log        zerolog.Logger
}

// Broker is a running server.
type Broker struct {
	server  *server.Server
	gate    *gate
	viewers *viewers
	fatal   chan error
	stop    func() // Ends what the broker runs beside the server, and waits for it.
}

// Start returns once the server takes connections from within the process.
func Start(cfg Config) (*Broker, error) {
	b := &Broker{fatal: make(chan error, 1), stop: func() {}}
	b.gate = &gate{tokens: cfg.Tokens, refusals: cfg.Refusals, own: rand.Text(), log: cfg.Log}
	options := &server.Options{
		ServerName:                 "fleetload",
		Host:                       "0.0.0.0",
		Port:                       cfg.Listen.Port,
		DontListen:                 true,
		NoSigs:                     true,
		TLSConfig:                  cfg.TLS,
		TLSTimeout:                 20, // Seconds. A whole fleet may be shaking hands at once.
		AuthTimeout:                20,
		CustomClientAuthentication: b.gate,
		MaxSubs:                    1000,
		MaxConn:                    250_000, // Room for the most nodes, each reconnecting.
		JetStream:                  true,
		StoreDir:                   cfg.Dir,
		JetStreamMaxStore:          1 << 40, // Each stream has its own limit.
		SyncAlways:                 true,    // For every stream that does not opt out.
	}
	if cfg.Listen.IP != nil {
		options.Host = cfg.Listen.IP.String()
	}
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	var err error
	if b.server, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("set up NATS: %w", err)
	}
	b.server.SetLogger(&serverLog{log: cfg.Log.With().Str("part", "nats").Logger(), refusals: cfg.Refusals, fatal: b.fatal}, false, false)

	b.viewers = &viewers{server: b.server, tokens: map[string]*server.Account{}}
	b.gate.rooms, b.gate.viewers = &rooms{server: b.server, operations: cfg.Operations, built: map[string]*server.Account{}}, b.viewers

	b.server.Start()
	if err = b.failure(); err == nil && !b.server.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	var conn *nats.Conn
	if err == nil {
		conn, err = b.Connect()
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { b.viewers.greet(ctx, conn) })
	b.stop = func() {
		cancel()
		running.Wait()
		conn.Close()
	}
	return b, nil
}

// Listen starts taking connections from outside, and returns the port. It is
// apart from Start so that a whole fleet's handshakes do not slow a replay.
func (b *Broker) Listen() (port int, err error) {
	b.server.AcceptLoop(make(chan struct{})) // Despite its name, it returns at once.
	if err := b.failure(); err != nil {
		return 0, fmt.Errorf("%w; choose another with --listen", err)
	}
	return b.server.Addr().(*net.TCPAddr).Port, nil
}

// failure returns what the server has reported as fatal, which it does only to its logger.
func (b *Broker) failure() error {
	select {
	case err := <-b.fatal:
		return err
	default:
		return nil
	}
}

// Connect returns a connection within the process that may do anything.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options,
		nats.InProcessServer(b.server), nats.Token(b.gate.own), nats.CustomInboxPrefix("fleetload.inbox"),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))...)
}

// Watched reports whether anyone subscribes to a subject or, given subject.AllViews, to any view.
func (b *Broker) Watched(name string) bool {
	if name == subject.AllViews {
		return b.viewers.present.Load()
	}
	return b.server.GlobalAccount().SubscriptionInterest(name)
}

// Disconnect closes the connections that were made with a token, given its id, or
// that may speak for a reserved node, given its name. Those that are still allowed come back.
func (b *Broker) Disconnect(tokenOrNode string) error {
	// A connection that has passed the check but has no user yet would be missed.
	b.gate.admitting.Lock()
	defer b.gate.admitting.Unlock()
	connections, err := b.server.Connz(&server.ConnzOptions{Username: true, Limit: math.MaxInt32})
	if err != nil {
		return fmt.Errorf("find the token's connections: %w", err)
	}
	isNode := b.gate.tokens.CheckOpen(tokenOrNode) != nil
	for _, c := range connections.Conns {
		id, node, isAgent := strings.Cut(c.AuthorizedUser, nodeSeparator)
		if id == tokenOrNode || isNode && isAgent && (node == tokenOrNode || node == "") {
			_ = b.server.DisconnectClientByID(c.Cid) // Fails only if it has just gone.
		}
	}
	return nil
}

// Close stops the server and waits for it.
func (b *Broker) Close() {
	b.stop()
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// Health returns an error if a stream has failed, as it does for good after a full disk.
func (b *Broker) Health() error {
	// The server gives itself a millisecond to say that it is ready, which a busy machine misses.
	if status := b.server.Healthz(nil); status.Error != "" && !strings.HasPrefix(status.Error, "failed to be ready for connections") {
		return errors.New(status.Error)
	}
	return nil
}
