package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/subject"
)

// contractVersion is that of the subjects, paths and schemas, which outlast a release.
const contractVersion = "1.0.0"

// NATS cannot say that a caller has gone, and forgets after this long where a reply should go.
const longestCall = 2 * time.Minute

// SubjectsFor returns the subjects of the operations that a role may call.
// NATS alone enforces roles there: whatever reaches an endpoint is answered.
func SubjectsFor(role auth.Role) (subjects []string) {
	for _, e := range endpoints() {
		if role.May(e.role) {
			subjects = append(subjects, subject.Operation(e.name))
		}
	}
	return subjects
}

// ServeNATS answers operations and publishes views and events, until ctx ends.
// It opens a connection of its own like the one given, because a NATS server
// holds back the whole of a connection that sends to a slow subscriber.
func (s *Service) ServeNATS(ctx context.Context, like *nats.Conn) {
	options := like.Opts
	options.ConnectedCB, options.DisconnectedErrCB, options.ReconnectedCB, options.ClosedCB = nil, nil, nil, nil
	for ok := true; ok; ok = sleep(ctx, time.Second) {
		if err := s.serveNATS(ctx, options); ctx.Err() == nil {
			s.Outlet.Log.Warn().Err(err).Msg("stopped serving on NATS; will start again")
		}
	}
}

func (s *Service) serveNATS(ctx context.Context, options nats.Options) error {
	conn, err := options.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	outlet := s.Outlet
	outlet.Send = conn.Publish

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return (&responder{service: s, conn: conn}).run(ctx) })
	parts.Go(func() error { return s.publishViews(ctx, conn, outlet) })
	parts.Go(func() error {
		s.announceChanges(ctx, outlet)
		return nil
	})
	return parts.Wait()
}

// responder is the NATS service. Each endpoint answers one request at a time.
type responder struct {
	service *Service
	conn    *nats.Conn
	pager   pager
	calls   sync.RWMutex
}

// run answers until ctx ends, and returns once no request is using the store.
func (r *responder) run(ctx context.Context) error {
	defer r.calls.Lock() // For good.
	service, err := micro.AddService(r.conn, micro.Config{Name: "fleetload", Version: contractVersion, Description: tagline})
	if err != nil {
		return err
	}
	defer service.Stop() //nolint:errcheck // The connection is about to close.
	for _, e := range endpoints() {
		err = errors.Join(err, service.AddEndpoint(strings.ReplaceAll(e.name, "/", "-"),
			r.handler(func(request micro.Request) (page, error) { return r.call(ctx, e, request.Data()) }),
			micro.WithEndpointSubject(subject.Operation(e.name)),
			micro.WithEndpointMetadata(map[string]string{"role": string(e.role), "summary": e.summary})))
	}
	err = errors.Join(err, service.AddEndpoint("page",
		r.handler(func(request micro.Request) (page, error) {
			return r.pager.next(request.Subject(), r.pageBytes(), time.Now())
		}),
		micro.WithEndpointSubject(subject.AllPages)))
	for err == nil && sleep(ctx, time.Second) {
		if r.pager.expire(time.Now()); service.Stopped() {
			err = errors.New("the connection was closed, or had more requests than it could queue")
		}
	}
	return err
}

// pageBytes leaves room for headers, which count against the server's limit.
func (r *responder) pageBytes() int { return int(min(r.conn.MaxPayload(), 1<<20)) - 1024 }

func (r *responder) call(ctx context.Context, e endpoint, input []byte) (_ page, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil { // As over HTTP, a bug costs one request and not the process.
			r.service.Outlet.Log.Error().Bytes("stack", debug.Stack()).Msg("panic")
			err = fmt.Errorf("%s: %v", e.name, cause)
		}
	}()
	_, out, err := e.call(ctx, r.service, func(in any) error { return e.decodeJSON(bytes.NewReader(input), in) })
	if err != nil {
		return page{}, err
	}
	pieces, err := encode(out)
	if err != nil {
		return page{}, err
	}
	return r.pager.first(bytes.Join(pieces, nil), r.pageBytes(), time.Now()), nil
}

func (r *responder) handler(answer func(micro.Request) (page, error)) micro.HandlerFunc {
	return func(request micro.Request) {
		if !mayAnswer(request.Reply()) || !r.calls.TryRLock() {
			return
		}
		defer r.calls.RUnlock()
		// A reply fails only when the connection does, and the caller then times out.
		switch p, err := answer(request); {
		case err != nil:
			failure := asError(err)
			if failure.Status == http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
				r.service.Outlet.Log.Error().Err(err).Str("subject", request.Subject()).Msg("request failed")
			}
			// The message stays out of the header, which the service's statistics show to every role.
			_ = request.Error(strconv.Itoa(failure.Status), http.StatusText(failure.Status), failure.json())
		case p.next != "":
			_ = request.Respond(p.data, micro.WithHeaders(micro.Headers{NextPageHeader: {p.next}}))
		default:
			_ = request.Respond(p.data)
		}
	}
}

// mayAnswer reports whether a reply may go where its sender asks. On a NATS cluster where
// the sender shares the aggregator's account, it must not reach by a reply what it cannot itself.
func mayAnswer(reply string) bool {
	return reply != "" && !strings.HasPrefix(reply, "$") && !strings.HasPrefix(reply, "fleetload.")
}
