package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 4 << 20
)

var errNotFound = errors.New("not found")

// socket is an HTTP server on a Unix socket. Each request has a connection of
// its own, since they are rare and a server that restarts makes a new socket.
type socket struct{ transport *http.Transport }

// newSocket speaks HTTP/1.1 if protocols is nil.
func newSocket(path string, protocols *http.Protocols) socket {
	return socket{&http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
		Protocols:              protocols,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 16 << 10,
	}}
}

// exchange returns a successful reply's body, and its headers and trailers together.
func (s socket) exchange(method, path string, header http.Header, body io.Reader) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, body)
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
		return nil, nil, fmt.Errorf("the reply has status %d", response.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		err = fmt.Errorf("the reply has more than %d bytes", maxReplyBytes)
	}
	maps.Copy(response.Header, response.Trailer)
	return data, response.Header, err
}
