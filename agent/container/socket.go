package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 4 << 20
)

var errNotFound = errors.New("not found")

// socket is an HTTP server on a Unix socket. Each request has a connection of
// its own, since they are rare and a server that restarts makes a new socket.
type socket struct {
	transport *http.Transport
	host      string
}

// newSocket speaks HTTP/1.1 if protocols is nil. It uses the first path that
// can be opened, and if none can, the error is that of the first.
func newSocket(protocols *http.Protocols, paths ...string) socket {
	return socket{host: "localhost", transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (_ net.Conn, first error) {
			for _, path := range paths {
				conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
				if err == nil {
					return conn, nil
				}
				first = cmp.Or(first, err)
			}
			return nil, first
		},
		Protocols:              protocols,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 16 << 10,
	}}
}

// engineSocket returns that of a kind of engine that runs as root. If the agent
// cannot open it, it goes by way of the relay.
func engineSocket(root, kind string) socket {
	s := newSocket(nil, filepath.Join(root, "run", engineSockets[kind]), filepath.Join(root, "run", relaySocket))
	s.host = kind
	return s
}

// exchange returns a successful reply's body, and its headers and trailers together.
func (s socket) exchange(method, path string, header http.Header, body io.Reader) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.host+path, body)
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, header)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return nil, nil, errNotFound
	default:
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return nil, nil, fmt.Errorf("the reply has status %d: %s", response.StatusCode, bytes.TrimSpace(cause))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		err = fmt.Errorf("the reply has more than %d bytes", maxReplyBytes)
	}
	maps.Copy(response.Header, response.Trailer)
	return data, response.Header, err
}
