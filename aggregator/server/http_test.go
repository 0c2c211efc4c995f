package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// farListener makes its connections seem to come from another machine.
type farListener struct{ net.Listener }

type farConn struct{ net.Conn }

func (l farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return farConn{conn}, err
}

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestOtherMachinesMustUseTLS(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(t, serveHTTP(ctx, farListener{listener}, &tls.Config{}, http.NotFoundHandler(), zerolog.Nop()))
	})
	defer running.Wait()
	defer stop()

	response, err := http.Get("http://" + listener.Addr().String())
	require.NoError(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // The server may hang up first.
	assert.Equal(t, http.StatusBadRequest, response.StatusCode)
	assert.Contains(t, string(body), "HTTPS server")
}

func TestTokensNameAHostThatCanBeReached(t *testing.T) {
	assert.Equal(t, "127.0.0.1", advertised("127.0.0.1:1", "fleet.example"))
	assert.Equal(t, "fleet.example", advertised(":1", "fleet.example"))
	assert.Equal(t, "192.0.2.1", advertised("192.0.2.1:1", ""))
	assert.NotContains(t, []string{"", "0.0.0.0"}, advertised("0.0.0.0:1", ""))
}
