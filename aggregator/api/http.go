package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gorilla/schema"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/refusal"
)

const (
	pathPrefix   = "/api/v1/"
	backupPath   = pathPrefix + "backup"
	maxBodyBytes = 64 << 10
)

type handler struct {
	*http.ServeMux
	service *Service
	query   *schema.Decoder
	log     zerolog.Logger
}

// Handler serves the operations: a question as GET with its input in the query,
// and an order as POST with its input as JSON. All but /healthz need a token.
func Handler(s *Service, metrics http.Handler, log zerolog.Logger) http.Handler {
	h := &handler{ServeMux: http.NewServeMux(), service: s, query: schema.NewDecoder(), log: log}
	h.query.SetAliasTag("json")
	h.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	for _, op := range operations {
		op.mount(h)
	}
	h.guard("GET /metrics", auth.Reader, func(w http.ResponseWriter, r *http.Request) error {
		metrics.ServeHTTP(w, r)
		return nil
	})
	h.guard("GET "+backupPath, auth.Admin, h.backup)
	h.guard("/", auth.Reader, func(_ http.ResponseWriter, r *http.Request) error {
		return notFound("there is no operation %s %s; try GET %sstatus", r.Method, r.URL.Path, pathPrefix)
	})
	return h
}

func (op Operation[In, Out]) method() string {
	if op.Changes {
		return http.MethodPost
	}
	return http.MethodGet
}

func (op Operation[In, Out]) mount(h *handler) {
	h.guard(op.method()+" "+pathPrefix+op.Name, op.Role, func(w http.ResponseWriter, r *http.Request) error {
		var in In
		if err := h.decode(w, r, &in, cmp.Or(op.MaxBytes, maxBodyBytes)); err != nil {
			return invalid("%s: %v", op.Name, err)
		}
		out, err := op.Run(h.service, r.Context(), in)
		if err == nil {
			reply(w, http.StatusOK, out)
		}
		return err
	})
}

func (h *handler) decode(w http.ResponseWriter, r *http.Request, in any, maxBytes int64) error {
	if r.Method != http.MethodPost {
		return h.query.Decode(in, r.URL.Query())
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(in)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fmt.Errorf("the request is longer than the limit of %d bytes", maxBytes)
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

func (h *handler) backup(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := h.service.backup(r.Context(), w); err != nil {
		h.log.Error().Err(err).Msg("backup failed")
		panic(http.ErrAbortHandler) // Part of it may have been sent, and must not look whole.
	}
	return nil
}

// guard serves a pattern to the tokens of a role.
func (h *handler) guard(pattern string, role auth.Role, serve func(http.ResponseWriter, *http.Request) error) {
	h.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := h.authorize(w, r, role)
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			failure := h.describe(r, err)
			reply(w, failure.Status, failure)
		}
	})
}

func (h *handler) authorize(w http.ResponseWriter, r *http.Request, role auth.Role) error {
	_, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	grant, err := h.service.Tokens.Check(presented)
	if err != nil {
		h.service.Refusals.Add(refusal.BadToken, fmt.Errorf("HTTP request from %s: %w", r.RemoteAddr, err))
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &Error{http.StatusUnauthorized, err.Error() + ": make one with `fleetload token create`"}
	}
	if !grant.Role.May(role) {
		err := &Error{http.StatusForbidden, fmt.Sprintf("this needs a token with the role %s, and token %s has the role %s", role, grant.ID, grant.Role)}
		h.service.Refusals.Add(refusal.Forbidden, err)
		return err
	}
	return nil
}

func (h *handler) describe(r *http.Request, err error) *Error {
	failure := asError(err)
	if failure.Status == http.StatusInternalServerError && r.Context().Err() == nil {
		h.log.Error().Err(err).Str("path", r.URL.Path).Msg("request failed")
	}
	return failure
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Fails only if the client has gone.
}
