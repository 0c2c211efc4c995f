package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/subject"
)

// A question is one use of an operation, as its query and as a command.
var questions = []struct{ operation, query, command string }{
	{"status", "", "status"},
	{"nodes", "", "nodes"},
	{"nodes", "node=sim-00003", "nodes sim-00003"},
	{"gpus", "", "gpus"},
	{"queues", "", "queues"},
	{"queues/history", "", "queues history"},
	{"jobs", "", "jobs"},
	{"jobs", "since=7d&user=user77", "jobs --since 7d --user user77"},
	{"jobs", "since=7d&user=sim-user-07", "jobs --since 7d --user sim-user-07"},
	{"jobs", "job=1000500", "jobs 1000500"},
	{"usage", "since=30d&by=user", "usage --since 30d --by user"},
	{"usage", "", "usage"},
	{"usage", "since=365d&by=team&step=month", "usage --since 365d --by team --step month"},
	{"usage/fleet", "since=30d", "usage fleet --since 30d"},
	{"idle", "since=100m", "idle --since 100m"},
	{"idle/totals", "since=100m&by=user", "idle --since 100m --by user"},
	{"history", "since=24h", "history --since 24h"},
	{"peak", "", "peak"},
	{"advise", "", "advise"},
	{"place", "name=web&count=5&resources=cpu=1&best_effort=true", "place web --count 5 --resources cpu=1 --best-effort"},
	{"pipelines", "", "pipelines"},
	{"estimate", "pipeline=user0/step-a", "estimate user0/step-a"},
}

// BenchmarkEverything asks each question through each interface, on the demonstration's fleet of
// eight-GPU nodes with a year of other jobs behind it. It prints a table, in milliseconds.
func BenchmarkEverything(b *testing.B) {
	for _, size := range []struct{ nodes, allocations int }{{10, 1000}, {1000, allocationCount}, {10_000, allocationCount}} {
		b.Run(strconv.Itoa(size.nodes), func(b *testing.B) {
			const interval = 5 * time.Minute
			a := harness.Serve(b, "--config", "../sim/settings.yaml")
			importFile(b, a, university.write(b, size.allocations, int(time.Now().Unix())-yearSeconds-8*3600))
			now := time.Now()
			demo, err := sim.StartDemo(a.Admin, size.nodes, now.Add(-5*time.Hour))
			require.NoError(b, err)
			defer demo.Close()
			require.NoError(b, demo.Skip(b.Context(), now.Add(-2*time.Hour)))
			require.NoError(b, demo.Replay(b.Context(), now, interval))
			poll := func() { harness.Call(a, api.SendRecords, record.Batch{Polls: []record.Poll{{Cluster: sim.Cluster}}}) }
			poll()
			harness.Call(a, api.Flush, api.FlushInput{Merge: true})
			conn, err := a.Admin.Connect("benchmark")
			require.NoError(b, err)
			defer conn.Close()

			fmt.Printf("| %d nodes | HTTP, first | HTTP | NATS | Command |\n", size.nodes)
			for _, q := range questions {
				overHTTP := func() { get(b, a, "/api/v1/"+q.operation+"?"+q.query) }
				// Any change to the ledger makes the next call work out every node afresh.
				poll()
				first := medianOf(1, overHTTP)
				again := medianOf(3, overHTTP,
					func() { request(b, conn, q.operation, q.query) },
					func() { harness.Output(b, a.Command(strings.Fields(q.command)...)) })
				fmt.Printf("| `%s` | %.0f | %.0f | %.0f | %.0f |\n", q.command, first[0], again[0], again[1], again[2])
			}
			report(b, map[string]float64{"metrics-ms": medianOf(3, func() { get(b, a, "/metrics") })[0], "anon-MiB": harness.MemoryMiB(b, a.PID(), "RssAnon")})
		})
	}
}

func get(b *testing.B, a *harness.Aggregator, path string) {
	b.Helper()
	r, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+a.Admin.HTTP+path, nil)
	require.NoError(b, err)
	r.Header = http.Header{"Authorization": {"Bearer " + a.Admin.Secret}, "Accept-Encoding": {"identity"}}
	response, err := http.DefaultClient.Do(r)
	require.NoError(b, err)
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(b, errors.Join(err, response.Body.Close()))
	require.Equal(b, http.StatusOK, response.StatusCode, path)
}

// request fetches every page of a result over NATS.
func request(b *testing.B, conn *nats.Conn, operation, query string) {
	b.Helper()
	values, err := url.ParseQuery(query)
	require.NoError(b, err)
	input := map[string]string{}
	for key := range values {
		input[key] = values.Get(key)
	}
	data, err := json.Marshal(input)
	require.NoError(b, err)
	for to := subject.Operation(operation); to != ""; data = nil {
		reply, err := conn.Request(to, data, time.Minute)
		require.NoError(b, err)
		require.Empty(b, reply.Header.Get("Nats-Service-Error"))
		to = reply.Header.Get(api.NextPageHeader)
	}
}
