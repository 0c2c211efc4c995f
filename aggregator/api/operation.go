// Package api defines each thing that users can ask of the aggregator, once,
// with typed input and output. HTTP, NATS and the command line are
// adapters over these operations.
package api

import (
	"context"
	"reflect"

	"github.com/fleetload/fleetload/aggregator/auth"
)

// Operation is one question or order.
type Operation[In, Out any] struct {
	Name     string
	Role     auth.Role // The least that may call it.
	Changes  bool
	MaxBytes int64 // Of an input that is data in bulk. Any other is flat, so that a query can hold it.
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
	name      string
	summary   string
	role      auth.Role
	changes   bool
	bulkBytes int64
	in, out   reflect.Type
	// call has decode fill in an input, and returns that with the result.
	call func(ctx context.Context, s *Service, decode func(in any) error) (in, out any, err error)
}

func (op Operation[In, Out]) serve(summary string) endpoint {
	return endpoint{
		name: op.Name, summary: summary, role: op.Role, changes: op.Changes, bulkBytes: op.MaxBytes,
		in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		call: func(ctx context.Context, s *Service, decode func(any) error) (any, any, error) {
			var in In
			if err := decode(&in); err != nil {
				return nil, nil, invalid("%s: %v", op.Name, err)
			}
			out, err := op.Run(s, ctx, in)
			return in, out, err
		},
	}
}
