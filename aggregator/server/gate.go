package server

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"time"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/cluster"
	"github.com/fleetload/fleetload/shared/token"
)

const (
	// A request waits this long for an election or a backlog.
	gatePatience = 10 * time.Second
	// relayedHeader keeps two aggregators that each take the other for active from passing an order to and fro.
	relayedHeader = "Fleetload-Relayed"
)

// gate lets a member of a cluster answer only while it is up to date, and passes orders on to the active one.
type gate struct {
	service    *api.Service
	member     *cluster.Member
	operations http.Handler
	relay      http.RoundTripper
}

func newGate(s *api.Service, m *cluster.Member, operations http.Handler) *gate {
	return &gate{s, m, operations, &http.Transport{
		DialContext:       (&net.Dialer{Timeout: gatePatience}).DialContext,
		TLSClientConfig:   s.Address.TLSConfig(), // All share one authority.
		DisableKeepAlives: true,
	}}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	aboutFolder := r.URL.Path == "/api/v1/backup" || r.URL.Path == "/api/v1/"+api.Flush.Name
	if g.member.Active() || aboutFolder && g.isOwner(r) {
		g.operations.ServeHTTP(w, r)
		return
	}
	isOrder := r.Method == http.MethodPost && !aboutFolder
	switch active, obstacle := g.wait(r, isOrder); {
	case obstacle != nil:
		unavailable(w, obstacle)
	case isOrder && !g.member.Active():
		g.pass(w, r, active)
	default:
		g.operations.ServeHTTP(w, r)
	}
}

// wait returns once a question can be answered here, or an order here or at the address returned.
func (g *gate) wait(r *http.Request, isOrder bool) (active string, obstacle error) {
	ctx, cancel := context.WithTimeout(r.Context(), gatePatience)
	defer cancel()
	obstacle, tried := cluster.ErrUnavailable, false
	until(ctx, func() bool {
		var err error
		if active = g.member.Other(); !isOrder {
			err = g.member.Current(ctx)
		} else if !g.member.Active() && (active == "" || r.Header.Get(relayedHeader) != "") {
			err = fmt.Errorf("%w: no aggregator is active; try again", cluster.ErrUnavailable)
		}
		// A try that ran out of time knows less than the one before.
		if err == nil || ctx.Err() == nil || !tried {
			obstacle, tried = err, true
		}
		return err == nil || r.URL.Path == "/healthz"
	})
	return active, obstacle
}

// isOwner reports whether a request has the token in the data folder. Any other may have been revoked unseen.
func (g *gate) isOwner(r *http.Request) bool {
	owner, err := token.ReadFile(filepath.Join(g.service.Store.Dir(), api.OwnerTokenFile))
	return err == nil && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+owner.Secret)) == 1
}

func (g *gate) pass(w http.ResponseWriter, r *http.Request, active string) {
	if g.isOwner(r) {
		unavailable(w, fmt.Errorf("a data folder's token gives orders only to its own aggregator, which is a standby: "+
			"run the command beside the active one, at %s, or with a token from `fleetload token create --role admin` there", active))
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: g.relay,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: active})
			r.Out.Header.Set(relayedHeader, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			unavailable(w, fmt.Errorf("this standby cannot reach the active aggregator at %s: %w; if that is lost, try again in ten seconds", active, err))
		},
	}
	proxy.ServeHTTP(w, r)
}

func unavailable(w http.ResponseWriter, cause error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(api.Error{Message: cause.Error()}) // Fails only if the client has gone.
}
