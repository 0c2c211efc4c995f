package harness

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy is a network between clients and one address, which a test can cut.
type Proxy struct {
	Address string
	cut     atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

// StartProxy listens on a free loopback port.
func StartProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	p := &Proxy{Address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.join(client, target)
		}
	}()
	tb.Cleanup(func() {
		_ = listener.Close()
		p.Mend()
	})
	return p
}

// Cut drops all bytes without a word, as a dead switch does, so senders go on sending.
func (p *Proxy) Cut() { p.cut.Store(true) }

// Mend ends a cut, and closes the connections that have lost bytes to it.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
	p.cut.Store(false)
}

func (p *Proxy) join(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	p.conns = append(p.conns, client)
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		p.forward(client, server)
		_ = client.Close()
	}()
	p.forward(server, client)
}

func (p *Proxy) forward(to, from net.Conn) {
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		if err == nil && !p.cut.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
