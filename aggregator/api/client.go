package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/fleetload/fleetload/shared/token"
)

// Client calls operations over HTTP. It always uses TLS, on loopback too, so a
// stranger who takes the port of a stopped aggregator learns nothing.
type Client struct {
	token token.Token
	http  *http.Client
}

// NewClient returns a client for the aggregator that a token names.
func NewClient(t token.Token) *Client {
	return &Client{t, &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     t.TLSConfig(),
		TLSHandshakeTimeout: time.Minute, // A starting aggregator listens before it answers.
		IdleConnTimeout:     time.Minute,
	}}}
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Call runs the operation on an aggregator.
func (op Operation[In, Out]) Call(ctx context.Context, c *Client, in In) (out Out, err error) {
	body, err := op.start(ctx, c, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	out, err = decode[Out](body)
	return out, c.unreadable(err)
}

// CallJSON is Call without decoding the result.
func (op Operation[In, Out]) CallJSON(ctx context.Context, c *Client, in In) ([]byte, error) {
	body, err := op.start(ctx, c, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return data, c.unreadable(err)
}

func (c *Client) unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read the answer of the aggregator at %s: %w", c.token.HTTP, err)
}

func (op Operation[In, Out]) start(ctx context.Context, c *Client, in In) (_ io.ReadCloser, err error) {
	var body []byte
	query := url.Values{}
	if op.Changes {
		body, err = json.Marshal(in)
	} else {
		err = queryEncoder.Encode(in, query)
	}
	if err != nil {
		return nil, err
	}
	return c.do(ctx, methodOf(op.Changes), pathPrefix+op.Name+"?"+query.Encode(), body)
}

// Backup starts a backup of the aggregator.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.do(ctx, http.MethodGet, backupPath, nil)
}

func (c *Client) do(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.token.HTTP+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token.Secret)
	response, err := c.http.Do(request)
	if errors.Is(err, token.ErrWrongServer) {
		return nil, fmt.Errorf("%s: %w", c.token.HTTP, token.ErrWrongServer)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the aggregator: %w; check that `fleetload serve` is running at %s", errors.Unwrap(err), c.token.HTTP)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	failure := &Error{Status: response.StatusCode, Message: response.Status}
	_ = json.NewDecoder(response.Body).Decode(failure) // Otherwise the status line is the message.
	return nil, failure
}
