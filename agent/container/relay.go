package container

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// relaySocket is where, in /run, the package has systemd listen for [Relay].
const relaySocket = "fleetload-agent-engines.sock"

// objectID is all that the relay passes on of a question's path.
var objectID = regexp.MustCompile(`^(sha256:)?[0-9a-f]{1,64}$`)

// Relay answers, until ctx ends, the questions that a [Reader] puts to the engines
// under root. Whoever may open an engine's socket can become root, so this stands in
// between: it forwards no request, but makes its own, which only read, and replies
// with just the fields that the Reader needs. A request's host names the engine.
func Relay(ctx context.Context, listener net.Listener, root string) error {
	mux := http.NewServeMux()
	for kind, path := range engineSockets {
		e := engine{socket: newSocket(filepath.Join(root, "run", path), nil)}
		for _, collection := range []string{"containers", "images"} {
			mux.HandleFunc("GET "+kind+"/"+collection+"/{id}/json", func(w http.ResponseWriter, r *http.Request) {
				found, err := (*inspection)(nil), errNotFound
				if id := r.PathValue("id"); objectID.MatchString(id) {
					found, err = e.inspect(collection, id)
				}
				reply(w, err, found)
			})
		}
		mux.HandleFunc("GET "+kind+"/events", func(w http.ResponseWriter, r *http.Request) {
			seconds, _ := strconv.ParseFloat(r.FormValue("since"), 64)
			events, err := e.oomEvents(time.UnixMicro(int64(seconds * 1e6)))
			reply(w, err, events...)
		})
	}
	server := &http.Server{Handler: mux, ReadTimeout: requestTimeout}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func reply[T any](w http.ResponseWriter, err error, values ...T) {
	switch {
	case errors.Is(err, errNotFound):
		w.WriteHeader(http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	default:
		for _, value := range values {
			_ = json.NewEncoder(w).Encode(value) // Fails only if the asker has gone.
		}
	}
}
