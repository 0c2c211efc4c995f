package yarn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/aggregator/source/yarn"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

const (
	api    = "/ws/v1/cluster"
	active = `{"clusterInfo": {"state": "STARTED", "haState": "ACTIVE"}}`
	appID  = "application_1772359200000_0001"
	// Where the application's first attempt lists its containers.
	containersPath = api + "/apps/" + appID + "/appattempts/appattempt_1772359200000_0001_000001/containers"
)

var start = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func ms(seconds int) int64 { return start.UnixMilli() + int64(seconds)*1000 }

func containerID(n int) string { return fmt.Sprintf("container_e01_1772359200000_0001_01_%06d", n) }

// server is a daemon that gives set replies. A reply of "307 URL" redirects.
type server struct {
	*httptest.Server

	mu       sync.Mutex
	replies  map[string]string
	requests []*http.Request
}

// newServer starts as the ResourceManager of an empty cluster.
func newServer(t testing.TB) *server {
	s := &server{replies: map[string]string{
		api + "/info": active, api + "/apps": `{"apps": null}`, api + "/nodes": `{"nodes": ""}`,
		api + "/scheduler":                      `{"scheduler": {"schedulerInfo": {"type": "fifoScheduler"}}}`,
		api + "/apps/" + appID + "/appattempts": `{"appAttempts": {"appAttempt": {"id": 1}}}`,
	}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) set(path, reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[path] = reply
}

func (s *server) take() (requests []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	reply, known := s.replies[r.URL.Path]
	if target, redirects := strings.CutPrefix(reply, "307 "); redirects {
		http.Redirect(w, r, target, http.StatusTemporaryRedirect)
	} else if known {
		fmt.Fprint(w, reply)
	} else {
		http.NotFound(w, r)
	}
}

// connect leaves NodeManagers alone unless it is told otherwise, since recorded replies name other machines.
func connect(t require.TestingT, address string, more ...string) source.Scheduler {
	flags := pflag.NewFlagSet("yarn", pflag.ContinueOnError)
	construct := yarn.Flags(flags)
	require.NoError(t, flags.Parse(append([]string{"--resource-manager", address, "--node-managers=false"}, more...)))
	scheduler, err := construct()
	require.NoError(t, err)
	return scheduler
}

// poll returns a poll's records as the aggregator would receive them.
func poll(t require.TestingT, scheduler source.Scheduler, since time.Time) (received record.Batch) {
	batch, err := scheduler.Poll(context.Background(), since)
	require.NoError(t, err)
	data, err := json.Marshal(batch)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &received))
	return received
}

func byID(batch record.Batch) map[string]record.Allocation {
	all := map[string]record.Allocation{}
	for _, a := range batch.Allocations {
		all[a.ID] = a
	}
	return all
}

func vector(t require.TestingT, text string) resource.Vector {
	v, err := resource.ParseVector(text)
	require.NoError(t, err)
	return v
}
