// Package api defines each thing that users can ask of the aggregator, once,
// with typed input and output. HTTP, the NATS views and the command line are
// adapters over these operations.
package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

// Service is what operations work on.
type Service struct {
	Store    *store.Store
	History  *history.History
	Fleet    *fleet.Fleet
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
	Certificate []byte      // The authority's, as PEM.
	Started     time.Time
	Now         func() time.Time
}

// Operation is one question or order.
type Operation[In, Out any] struct {
	Name    string
	Role    auth.Role // The least that may call it.
	Changes bool
	Run     func(*Service, context.Context, In) (Out, error)
}

// None is the input or output of an operation that has none.
type None struct{}

// The operations.
var (
	GetStatus   = Operation[None, Status]{Name: "status", Role: auth.Reader, Run: (*Service).status}
	ListNodes   = Operation[NodesInput, []Node]{Name: "nodes", Role: auth.Reader, Run: (*Service).nodes}
	ListGPUs    = Operation[Filter, []GPU]{Name: "gpus", Role: auth.Reader, Run: (*Service).gpus}
	ListJobs    = Operation[JobsInput, []Job]{Name: "jobs", Role: auth.Reader, Run: (*Service).jobs}
	ListQueues  = Operation[None, []Queue]{Name: "queues", Role: auth.Reader, Run: (*Service).queues}
	GetHistory  = Operation[HistoryInput, []Point]{Name: "history", Role: auth.Reader, Run: (*Service).history}
	GetPeak     = Operation[NodesInput, Peak]{Name: "peak", Role: auth.Reader, Run: (*Service).peak}
	ListTokens  = Operation[None, []auth.Grant]{Name: "token/list", Role: auth.Admin, Run: (*Service).listTokens}
	CreateToken = Operation[TokenInput, NewToken]{Name: "token/create", Role: auth.Admin, Changes: true, Run: (*Service).createToken}
	RevokeToken = Operation[RevokeInput, auth.Grant]{Name: "token/revoke", Role: auth.Admin, Changes: true, Run: (*Service).revokeToken}
	Flush       = Operation[FlushInput, Storage]{Name: "flush", Role: auth.Admin, Changes: true, Run: (*Service).flush}
)

var operations = []interface{ mount(*handler) }{
	GetStatus, ListNodes, ListGPUs, ListJobs, ListQueues, GetHistory, GetPeak, ListTokens, CreateToken, RevokeToken, Flush,
}

// Error is a failure that the caller can mend.
type Error struct {
	Status  int    `json:"-"` // As in HTTP.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func invalid(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Sprintf(format, args...)}
}
