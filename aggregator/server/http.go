package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/exporter"
	"github.com/fleetload/fleetload/aggregator/web"
)

func (s *server) operations() http.Handler {
	return api.Handler(s.Service, exporter.Handler(s.Service), s.cfg.CSV, s.cfg.Log)
}

// routes puts the page at the root, and everything else at its own path.
func routes(operations, webSocket http.Handler) http.Handler {
	mux := http.NewServeMux()
	for _, path := range []string{"/api/", "/metrics", "/healthz"} {
		mux.Handle(path, operations)
	}
	mux.Handle("/nats", webSocket)
	mux.Handle("/", web.Handler())
	return mux
}

// serveHTTP serves until ctx ends, and returns once no request is using the store.
func serveHTTP(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler, log zerolog.Logger) error {
	var requests sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.TryRLock() {
				defer requests.RUnlock()
				handler.ServeHTTP(w, r)
				return
			}
			http.Error(w, "the aggregator is stopping", http.StatusServiceUnavailable)
		}),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       stdlog.New(log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}), "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(secureListener{listener, config})
	requests.Lock() // For good.
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// secureListener requires TLS of other machines. On loopback it also takes
// plain HTTP, for curl and health checks.
type secureListener struct {
	net.Listener
	config *tls.Config
}

func (l secureListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); !ok || !peer.IP.IsLoopback() {
		return tls.Server(conn, l.config), nil
	}
	return &eitherConn{Conn: conn, inner: sync.OnceValue(func() net.Conn {
		const tlsHandshake = 0x16
		buffered := bufferedConn{conn, bufio.NewReader(conn)}
		if first, err := buffered.reader.Peek(1); err == nil && first[0] == tlsHandshake {
			return tls.Server(buffered, l.config)
		}
		return buffered
	})}, nil
}

// eitherConn decides at its first read, so that a silent client cannot hold up Accept.
type eitherConn struct {
	net.Conn
	inner func() net.Conn
}

func (c *eitherConn) Read(p []byte) (int, error)  { return c.inner().Read(p) }
func (c *eitherConn) Write(p []byte) (int, error) { return c.inner().Write(p) }

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
