//go:build e2e

package rigs_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

const (
	monitoringDir    = "../../packaging/monitoring/"
	prometheusManual = "../../docs/prometheus.md"
)

func TestPrometheusRulesPassTheirTests(t *testing.T) {
	harness.Output(t, prometheusCommand(t, "promtool", "check", "rules", "--lint-fatal", monitoringDir+"alerts.yml"))
	harness.Output(t, prometheusCommand(t, "promtool", "test", "rules", monitoringDir+"alerts_test.yml"))
}

func TestPrometheusScrapesTheAggregator(t *testing.T) {
	a := troubledSite(t)
	p := startPrometheus(t, a)
	p.await("fleetload_pool_ideal_load_ratio")
	p.await("fleetload_pool_waiting_jobs")
	// Only now, because for a minute after a start a silent node holds up the pools' review.
	agent := harness.Start(t, a.AgentCommand("--name", "gone", "--interval", "200ms"))
	a.AwaitNode("gone", "reports", func(api.Node) bool { return true })
	agent.Stop()
	metrics := allMetrics(t, a)

	t.Run("promtool accepts the metrics", func(t *testing.T) {
		check := prometheusCommand(t, "promtool", "check", "metrics")
		check.Stdin = strings.NewReader(metrics)
		harness.Output(t, check)
	})
	t.Run("the manual lists the metrics", func(t *testing.T) {
		names := func(text string) []string {
			found := regexp.MustCompile(`fleetload_\w+\*?`).FindAllString(text, -1)
			return slices.Compact(slices.Sorted(slices.Values(found)))
		}
		amounts := regexp.MustCompile(`_(units|bytes)( .*, in (cores or devices|bytes)\.)`)
		help := strings.Join(regexp.MustCompile(`# HELP .*`).FindAllString(metrics, -1), "\n")
		assert.ElementsMatch(t, names(amounts.ReplaceAllString(help, "_*")), names(contentsOf(t, prometheusManual)))
	})
	t.Run("every query of the dashboard returns data", func(t *testing.T) {
		checkDashboard(prometheusServer{t, p.address})
	})
	t.Run("the rules see the site's troubles", func(t *testing.T) {
		p := prometheusServer{t, p.address}
		for _, alert := range []string{"NodeSilent", "GPUHeldIdle", "PoolShort", "SourceStale"} {
			p.await(`ALERTS{alertname="Fleetload` + alert + `"}`)
		}
		assert.Empty(t, p.query(`ALERTS{alertname="FleetloadNotAccepting"}`))
	})
}

// troubledSite has an hour's history of a pool that is too small, with idle GPUs.
// It also has a batch cluster with a backlog, whose source has stopped.
func troubledSite(t *testing.T) *harness.Aggregator {
	t.Helper()
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("pools: [{name: web, select: {type: simulated}, target: {cpu: 0.05}}]"), 0o600))
	a := harness.Serve(t, "--config", config)

	// The nodes report so seldom that none goes silent during the test.
	shape := sim.Shape{Seed: 1, GPUs: 8, Slots: 4, JobTime: time.Hour, Interval: 2 * time.Minute}
	fleet, err := sim.Connect(a.Token("agent"), shape, 8)
	require.NoError(t, err)
	t.Cleanup(fleet.Close)
	for at := time.Now().Add(-time.Hour); time.Since(at) > shape.Interval; at = at.Add(shape.Interval) {
		require.NoError(t, fleet.Step(t.Context(), at))
	}
	require.NoError(t, fleet.Settle(t.Context()))

	then := time.Now().Add(-time.Hour)
	job := resource.Vector{resource.CPU: 32_000, resource.Memory: 64 << 30, resource.GPU: 2000}
	size := resource.Vector{resource.CPU: 32_000, resource.Memory: 256 << 30, resource.GPU: 8000}
	harness.Call(a, api.SendRecords, record.Batch{
		Nodes:  []record.Node{{Cluster: "hpc", Name: "g1", Capacity: size}},
		Queues: []record.Queue{{Cluster: "hpc", Queue: "ml", Guaranteed: job, Limit: size}},
		Allocations: []record.Allocation{
			{Cluster: "hpc", ID: "1", Queue: "ml", Resources: job, Nodes: []string{"g1"}, Started: then},
			{Cluster: "hpc", ID: "2", Queue: "ml", Resources: job, Submitted: then},
		},
		Polls: []record.Poll{{Cluster: "hpc", Scheduler: "slurm", Interval: record.Seconds(time.Second)}},
	})
	return a
}

func allMetrics(t *testing.T, a *harness.Aggregator) string {
	t.Helper()
	query := "?collect[]=" + strings.Join([]string{"fleet", "nodes", "gpus", "hardware", "holders", "queues", "pools", "process"}, "&collect[]=")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+a.Admin.HTTP+"/metrics"+query, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+a.Admin.Encode())
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// checkDashboard gives each variable its first value, as Grafana does, and runs the panels' queries.
func checkDashboard(p prometheusServer) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(contentsOf(p.t, monitoringDir+"dashboard.json")), &dashboard))
	variables := map[string]string{"__rate_interval": "1m"}
	await := func(query string) []map[string]string {
		return p.await(os.Expand(query, func(name string) string {
			require.Contains(p.t, variables, name)
			return variables[name]
		}))
	}
	for _, v := range dashboard.Templating.List {
		if v.Type != "query" {
			continue
		}
		call := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(v.Query)
		require.NotNil(p.t, call, v.Query)
		var values []string
		for _, series := range await(call[1]) {
			if value, ok := series[call[2]]; ok {
				values = append(values, value)
			}
		}
		require.NotEmpty(p.t, values, v.Query)
		variables[v.Name] = slices.Min(values)
	}
	require.NotEmpty(p.t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.Equal(p.t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			await(target.Expr)
		}
	}
}
