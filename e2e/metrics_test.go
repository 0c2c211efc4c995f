package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func getMetrics(t *testing.T, a *harness.Aggregator, token, query string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+a.Admin.HTTP+"/metrics?"+query, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

// scrapeSeries returns the value of each series, by its name and its labels in order.
func scrapeSeries(t *testing.T, a *harness.Aggregator, query string) map[string]float64 {
	t.Helper()
	status, body := getMetrics(t, a, a.Admin.Encode(), query)
	require.Equal(t, http.StatusOK, status, body)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	require.NoError(t, err)
	series := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		require.NoError(t, err)
		for _, sample := range samples {
			require.NotContains(t, series, sample.Metric.String())
			series[sample.Metric.String()] = float64(sample.Value)
		}
	}
	return series
}

func TestMetricsGiveTheLedgersFiguresAndKeepNamesAsText(t *testing.T) {
	t.Parallel()
	const cluster = "é\"} 1\nup{a=\"\\"
	a, then := harness.Serve(t, "--min-free", "300MiB"), time.Now().Add(-time.Minute)
	size := resource.Vector{resource.CPU: 32_000, resource.Memory: 256 << 30, resource.GPU: 8000}
	job := resource.Vector{resource.CPU: 24_500, resource.Memory: 1 << 30, resource.GPU: 2000}
	harness.Call(a, api.SendRecords, record.Batch{
		Nodes:  []record.Node{{Cluster: "hpc", Name: "g1", Capacity: size}, {Cluster: cluster, Name: "g1", Capacity: size}},
		Queues: []record.Queue{{Cluster: "hpc", Queue: "ml", Limit: resource.Vector{resource.GPU: 4000}}},
		Allocations: []record.Allocation{
			{Cluster: "hpc", ID: "1", Queue: "ml.vision", Resources: job, Nodes: []string{"g1"}, Started: then},
			{Cluster: "hpc", ID: "2", Queue: "ml.speech", Resources: job, Submitted: then},
		},
		Polls: []record.Poll{{Cluster: "hpc", Scheduler: "slurm"}, {Cluster: cluster, Scheduler: "yarn", Error: "refused"}},
	})

	var series map[string]float64
	harness.Await(t, "the pools are reviewed", func() bool {
		series = scrapeSeries(t, a, "")
		return series[`fleetload_pool_target_nodes{pool="hpc-32c-256g-8x-gpu"}`] == 2
	})
	assert.Subset(t, series, map[string]float64{
		`fleetload_fleet_capacity_units{resource="gpu"}`:                                            16,
		`fleetload_node_allocated_units{cluster="hpc", node="g1", resource="cpu"}`:                  24.5,
		`fleetload_node_capacity_bytes{cluster="hpc", node="g1", resource="memory"}`:                256 << 30,
		`fleetload_queue_allocated_units{parent="root.ml", queue="root.ml.vision", resource="gpu"}`: 2,
		`fleetload_queue_pending_units{queue="root", resource="gpu"}`:                               2,
		`fleetload_queue_limit_units{parent="root", queue="root.ml", resource="gpu"}`:               4,
		`fleetload_source_stale{cluster="hpc", scheduler="slurm"}`:                                  0,
		`fleetload_source_stale{cluster="é\"} 1\nup{a=\"\\", scheduler="yarn"}`:                     1,
		`fleetload_refusals_total{cause="malformed"}`:                                               0,
		`fleetload_storage_floor_bytes`:                                                             300 << 20,
	})
	for name := range series {
		assert.NotRegexp(t, `^fleetload_(node_silent|node_last_seen|node_load|fleet_load)|^fleetload_source_last_heard.*yarn`, name, "it is unknown")
	}
}

func TestMetricsNameJobsOnlyWhenAskedAndDropASilentNodesReadings(t *testing.T) {
	t.Parallel()
	a, shape := harness.Serve(t), sim.Small
	shape.Interval = 500 * time.Millisecond
	nodes, err := sim.Connect(a.Token("agent"), shape, 1)
	require.NoError(t, err)
	defer nodes.Close()
	const gpu, everything = `{gpu="1", node="sim-00000"}`, "collect[]=nodes&collect[]=gpus&collect[]=holders&collect[]=gpus"
	names := func(query string) (all string) {
		for name := range scrapeSeries(t, a, query) {
			all += name + "\n"
		}
		return all
	}
	harness.Await(t, "a GPU's holder is named", func() bool {
		require.NoError(t, nodes.Step(t.Context(), time.Now()))
		return strings.Contains(names(everything), `user="sim-user-`)
	})
	assert.NotRegexp(t, `job_id=|user=`, names(""))

	a.AwaitNode("sim-00000", "is silent", func(n api.Node) bool { return n.Status == fleet.Silent })
	assert.Subset(t, scrapeSeries(t, a, everything), map[string]float64{
		`fleetload_node_silent{node="sim-00000"}`: 1, "fleetload_gpu_memory_total_bytes" + gpu: 80 << 30,
	})
	assert.NotRegexp(t, `load_ratio|utilization|holder|power|allocated`, names(everything))
}

func TestMetricsRefuseABadScrape(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	reader := a.Token("reader").Encode()
	for _, c := range []struct {
		token, query string
		status       int
		body         string
	}{
		{reader, "", http.StatusOK, "\nfleetload_fleet_nodes 0\n"},
		{reader, "collect[]=node", http.StatusBadRequest, `there is no group "node"`},
		{reader, "collect=nodes", http.StatusBadRequest, "with collect[]"},
		{a.Token("agent").Encode(), "", http.StatusForbidden, "reader"},
		{"", "", http.StatusUnauthorized, "token create"},
	} {
		status, body := getMetrics(t, a, c.token, c.query)
		assert.Equal(t, c.status, status, c.query)
		assert.Contains(t, body, c.body)
	}
}
