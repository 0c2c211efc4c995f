// Package api defines each thing that users can ask of the aggregator, once,
// with typed input and output. HTTP, NATS and the command line are
// adapters over these operations.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

// Service is what operations work on.
type Service struct {
	Store    *store.Store
	History  *history.History
	Fleet    *fleet.Fleet
	Accounts *accounts.Accounts
	Journal  accounts.Journal
	Tokens   *auth.Tokens
	Refusals *refusal.Counter
	Ingest   interface {
		Flush(context.Context) error
		Paused() error
	}
	Broker interface {
		Disconnect(tokenID string) error
	}
	Address     token.Token // A token with no secret.
	Local       token.Token // The same, with the addresses by which this machine reaches itself.
	Certificate []byte      // What stock clients should trust, as PEM. Nil where the site has its own.
	Outlet      Outlet
	Role        func() string // Whether it is active or a standby. Nil with the embedded broker.
	Started     time.Time
	Now         func() time.Time

	Teams     ledger.Teams
	Prices    ledger.Prices
	IdleAfter time.Duration
	Advice    *Advice

	placing sync.Mutex                      // Held from reading free capacity until a placement is recorded.
	pools   atomic.Pointer[[]sizing.Advice] // The latest review, for the views.
}

// Operation is one question or order.
type Operation[In, Out any] struct {
	Name     string
	Role     auth.Role // The least that may call it.
	Changes  bool
	MaxBytes int64 // Of its input, if that may be more than usual.
	Run      func(*Service, context.Context, In) (Out, error)
}

// None is the input or output of an operation that has none.
type None struct{}

// The operations on nodes, tokens and storage.
var (
	GetStatus   = Operation[None, Status]{Name: "status", Role: auth.Reader, Run: (*Service).status}
	ListNodes   = Operation[NodesInput, []Node]{Name: "nodes", Role: auth.Reader, Run: (*Service).nodes}
	ListGPUs    = Operation[Filter, []GPU]{Name: "gpus", Role: auth.Reader, Run: (*Service).gpus}
	GetHistory  = Operation[HistoryInput, []Point]{Name: "history", Role: auth.Reader, Run: (*Service).history}
	GetPeak     = Operation[NodesInput, Peak]{Name: "peak", Role: auth.Reader, Run: (*Service).peak}
	ListTokens  = Operation[None, []auth.Grant]{Name: "token/list", Role: auth.Admin, Run: (*Service).listTokens}
	CreateToken = Operation[TokenInput, NewToken]{Name: "token/create", Role: auth.Admin, Changes: true, Run: (*Service).createToken}
	RevokeToken = Operation[RevokeInput, auth.Grant]{Name: "token/revoke", Role: auth.Admin, Changes: true, Run: (*Service).revokeToken}
	Flush       = Operation[FlushInput, Storage]{Name: "flush", Role: auth.Admin, Changes: true, Run: (*Service).flush}
)

// endpoint is an operation as the outlets see it.
type endpoint struct {
	name     string
	summary  string
	role     auth.Role
	changes  bool
	maxBytes int64
	in, out  reflect.Type
	// call has decode fill in an input, and returns the result's JSON in pieces.
	call func(ctx context.Context, s *Service, decode func(in any) error) ([][]byte, error)
}

const usualMaxBytes = 64 << 10

func (op Operation[In, Out]) serve(summary string) endpoint {
	return endpoint{
		name: op.Name, summary: summary, role: op.Role, changes: op.Changes, maxBytes: cmp.Or(op.MaxBytes, usualMaxBytes),
		in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		call: func(ctx context.Context, s *Service, decode func(any) error) ([][]byte, error) {
			var in In
			if err := decode(&in); err != nil {
				return nil, invalid("%s: %v", op.Name, err)
			}
			out, err := op.Run(s, ctx, in)
			if err != nil {
				return nil, err
			}
			return encode(out)
		},
	}
}

// decodeJSON reads an endpoint's input, which may be empty.
func (e endpoint) decodeJSON(body io.Reader, in any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, io.NopCloser(body), e.maxBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(in)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fmt.Errorf("the request is longer than the limit of %d bytes", e.maxBytes)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil && decoder.More():
		return errors.New("the request holds more than one JSON value: send several records as an array")
	default:
		return err
	}
}

// Error is a failure that the caller can mend.
type Error struct {
	Status  int    `json:"-"` // As in HTTP.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func (e *Error) json() []byte {
	data, _ := json.Marshal(e) // A string always has a JSON form.
	return data
}

// asError says whose fault an error is.
func asError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	var outage interface{ Unavailable() bool }
	switch {
	case errors.As(err, &outage) && outage.Unavailable():
		return &Error{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, history.ErrExpired), errors.Is(err, accounts.ErrTooMany), errors.Is(err, accounts.ErrLimit):
		return &Error{http.StatusBadRequest, err.Error()}
	case errors.Is(err, store.ErrLowSpace):
		return &Error{http.StatusInsufficientStorage, err.Error()}
	default:
		return &Error{http.StatusInternalServerError, err.Error()}
	}
}

func invalid(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Sprintf(format, args...)}
}
