package container

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/net/netutil"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// The package has systemd listen on these, in /run.
const (
	relaySocket         = "fleetload-agent-engines.sock" // For [Relay].
	privatePodmanSocket = "fleetload-agent-podman.sock"  // For Podman, in case podman.socket is off.
)

// maxRelayed bounds the relay's memory. An agent has three questions open at most.
const maxRelayed = 8

// objectID is all that the relay passes on of a question's path. An engine would also
// take a name or the start of an id, by which its objects could be listed.
var objectID = regexp.MustCompile(`^(sha256:)?[0-9a-f]{64}$`)

// Relay answers, until ctx ends, the questions that a [Reader] puts to the engines
// under root. Whoever may open an engine's socket can become root, so this stands in
// between: it forwards no request, but makes its own, which only read, and replies
// with just the fields that the Reader needs. A request's host names the engine.
func Relay(ctx context.Context, listener net.Listener, root string) error {
	run := filepath.Join(root, "run")
	docker := engine{socket: newSocket(nil, filepath.Join(run, engineSockets[snapshot.Docker]))}
	podman := engine{socket: newSocket(nil, filepath.Join(run, engineSockets[snapshot.Podman]), filepath.Join(run, privatePodmanSocket))}

	mux := http.NewServeMux()
	for kind, e := range map[string]engine{snapshot.Docker: docker, snapshot.Podman: podman} {
		for _, collection := range []string{"containers", "images"} {
			mux.HandleFunc("GET "+kind+"/"+collection+"/{id}/json", func(w http.ResponseWriter, r *http.Request) {
				found, err := (*inspection)(nil), errNotFound
				if id := r.PathValue("id"); objectID.MatchString(id) {
					found, err = e.inspect(collection, id)
				}
				reply(w, err, found)
			})
		}
	}
	mux.HandleFunc("GET "+snapshot.Docker+"/events", func(w http.ResponseWriter, r *http.Request) {
		since, err := time.ParseDuration(r.URL.Query().Get("since") + "s")
		if err != nil {
			http.Error(w, "since must be Unix seconds", http.StatusBadRequest)
			return
		}
		events, err := docker.oomEvents(time.Unix(0, 0).Add(since))
		reply(w, err, events...)
	})
	server := &http.Server{Handler: mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 4 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(netutil.LimitListener(listener, maxRelayed)); !errors.Is(err, http.ErrServerClosed) {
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
