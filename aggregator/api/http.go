package api

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/refusal"
)

const (
	pathPrefix      = "/api/v1/"
	backupPath      = pathPrefix + "backup"
	openAPIPath     = pathPrefix + "openapi.json"
	leastToCompress = 16 << 10
)

const typeJSON, typeCSV = "application/json", "text/csv"

// CSV has, by the name of each operation that offers it, what writes the result for an input as CSV.
type CSV map[string]func(w io.Writer, in, out any) error

type handler struct {
	*http.ServeMux
	service *Service
	csv     CSV
	log     zerolog.Logger
}

// Handler serves the operations: a question as GET with its input in the query,
// and an order as POST with its input as JSON. All but /healthz need a token.
func Handler(s *Service, metrics http.Handler, csv CSV, log zerolog.Logger) http.Handler {
	h := &handler{ServeMux: http.NewServeMux(), service: s, csv: csv, log: log}
	h.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	for _, e := range endpoints() {
		h.mount(e)
	}
	h.guard("GET "+openAPIPath, auth.Reader, func(w http.ResponseWriter, r *http.Request) error {
		description, err := openAPI()
		if err == nil {
			reply(w, r, http.StatusOK, typeJSON, description)
		}
		return err
	})
	h.guard("GET /metrics", auth.Reader, func(w http.ResponseWriter, r *http.Request) error {
		metrics.ServeHTTP(w, r)
		return nil
	})
	h.guard("GET "+backupPath, auth.Admin, h.backup)
	h.guard("/", auth.Reader, func(_ http.ResponseWriter, r *http.Request) error {
		return notFound("there is no operation %s %s; GET %s lists them", r.Method, r.URL.Path, openAPIPath)
	})
	return h
}

func methodOf(changes bool) string {
	if changes {
		return http.MethodPost
	}
	return http.MethodGet
}

// A plus that was typed into a URL arrives as a space.
var lostPlus = regexp.MustCompile(`^(\S+T[\d:.]+) (\d\d:?\d\d)$`)

func queryOf(r *http.Request) url.Values {
	query := r.URL.Query()
	for _, times := range [][]string{query["from"], query["to"]} {
		for i := range times {
			times[i] = lostPlus.ReplaceAllString(times[i], "$1+$2")
		}
	}
	return query
}

func (h *handler) mount(e endpoint) {
	h.guard(pathPrefix+e.name, e.role, func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", methodOf(e.changes))
		return &Error{http.StatusMethodNotAllowed, fmt.Sprintf("%s is called with %s, not %s", e.name, methodOf(e.changes), r.Method)}
	})
	h.guard(methodOf(e.changes)+" "+pathPrefix+e.name, e.role, func(w http.ResponseWriter, r *http.Request) error {
		wantsCSV := r.Header.Get("Accept") == typeCSV
		if wantsCSV && h.csv[e.name] == nil {
			return &Error{http.StatusNotAcceptable, "this operation answers only in JSON; these offer CSV: " + strings.Join(slices.Sorted(maps.Keys(h.csv)), ", ")}
		}
		in, out, err := e.call(r.Context(), h.service, func(in any) error {
			if e.changes {
				return e.decodeJSON(r.Body, in)
			}
			return e.decodeQuery(queryOf(r), in)
		})
		if err != nil {
			return err
		}
		if wantsCSV {
			var text bytes.Buffer
			if err = h.csv[e.name](&text, in, out); err == nil {
				reply(w, r, http.StatusOK, typeCSV+"; charset=utf-8", text.Bytes())
			}
			return err
		}
		pieces, err := encode(out)
		if err == nil {
			reply(w, r, http.StatusOK, typeJSON, append(pieces, []byte("\n"))...)
		}
		return err
	})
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
			reply(w, r, failure.Status, typeJSON, failure.json(), []byte("\n"))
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

func reply(w http.ResponseWriter, r *http.Request, status int, contentType string, pieces ...[]byte) {
	var write http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		for _, piece := range pieces {
			_, _ = w.Write(piece) // Fails only if the client has gone.
		}
	})
	length := 0
	for _, piece := range pieces {
		length += len(piece)
	}
	// On loopback, compressing takes longer than sending.
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); length >= leastToCompress && !peer.Addr().IsLoopback() {
		write = gzhttp.GzipHandler(write)
	}
	write.ServeHTTP(w, r)
}
