package e2e

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

func writeTemp(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const accountingSettings = `
teams:
  - {name: vision, queues: [vision, "k8s:cv"]}
prices:
  - {resource: gpu, per_hour: 1}
  - {model: h100, per_hour: 2}
  - {model: h100, per_hour: 3, from: 2026-03-29}
queues:
  - {queue: vision, limit: {gpu: 6}}
nodes:
  - {name: n1, capacity: {cpu: 64, gpu: 8}, gpu_model: NVIDIA H100 PCIe}
`

// Oslo's clocks go forward on 29 March 2026, so its two days hold 47 hours.
const marchJobs = `id;cluster;queue;user;nodes;cpu;gpu;started;ended
1;slurm;vision.train;=ada;n1;4;1;2026-03-27 12:00;2026-04-02 00:00
1;k8s;cv;bob;;0,5;2;2026-03-28 10:00;2026-03-28 11:00
`

func TestAMonthsBillFromAFile(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--config", writeTemp(t, "fleetload.yaml", accountingSettings))
	run := func(args ...string) string { return harness.Output(t, a.Command(args...)) }
	file := writeTemp(t, "march.csv", marchJobs)
	report := []string{"usage", "--by", "team", "--from", "2026-03-28", "--to", "2026-03-30", "--timezone", "Europe/Oslo"}
	usage := func(more ...string) []api.Usage {
		return decode[[]api.Usage](t, run(slices.Concat(report, more, []string{"--format", "json"})...))
	}

	assert.Regexp(t, `Records +2`, run("import", "--dry-run", file))
	assert.Contains(t, harness.Failure(t, a.Command("import", writeTemp(t, "bad.csv", marchJobs+"2;;;;;lots;;;\n"))), "nothing was stored")
	assert.Empty(t, usage())

	assert.Regexp(t, `New +2`, run("import", "--timezone", "Europe/Oslo", file))
	assert.Regexp(t, `New +0`, run("import", "--timezone", "Europe/Oslo", file))
	a.Kill()
	a.Restart()
	rows := usage()
	require.Len(t, rows, 1)
	assert.Equal(t, "vision", *rows[0].Team)
	assert.Equal(t, api.Decimal(strconv.Itoa((47+2)*3600)), rows[0].Allocated["gpu"])
	assert.InDelta(t, 24*2+23*3+2*1, *rows[0].Cost, 1e-9)
	assert.Equal(t, api.Seconds{"cpu": api.Decimal(strconv.Itoa(47*4*3600 + 1800))}, rows[0].Unpriced)
	assert.Empty(t, rows[0].Used["gpu"], "use that nobody measured is unknown")
	models := usage("--by", "gpu_model")
	require.Len(t, models, 2)
	assert.Equal(t, []any{"NVIDIA H100 PCIe", 24*2 + 23*3.0}, []any{*models[1].GPUModel, *models[1].Cost})
	days := usage("--step", "day")
	require.Len(t, days, 2)
	assert.Equal(t, 23*time.Hour, days[1].To.Sub(days[1].From))
	assert.Contains(t, run(report...), "From 2026-03-28 00:00:00 to 2026-03-30 00:00:00, Europe/Oslo")
	assert.Contains(t, run("usage", "--by", "user", "--format", "csv"), "\n'=ada,", "a name stays text in a spreadsheet")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+a.Admin.HTTP+"/api/v1/usage?by=team&from=2026-03-28&to=2026-03-30&timezone=Europe/Oslo", nil)
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + a.Admin.Secret}, "Accept": {"text/csv"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	downloaded, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	assert.Equal(t, run(append(report, "--format", "csv")...), string(downloaded))
	assert.Len(t, decode[[]api.Job](t, run("jobs", "1", "--format", "json")), 2, "equal names in two clusters stay apart")
	assert.Regexp(t, `(?m)^root\.vision .* 64 cpu, 6 gpu$`, run("queues"))

	assert.Contains(t, run("import", "undo", "march.csv"), "undone")
	assert.Empty(t, usage())
}

func TestAScriptCanReportOverNATSOrHTTP(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	source := createToken(t, a, "--role", "source")
	conn := stockClient(t, source)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	const to = "fleetload.v1.allocation.script"

	_, err = js.Publish(t.Context(), to, []byte(`[{"id": "1", "queue": "a.b", "resources": {"gpu": "500m"}}, {"id": "2", "resources": {"gpu": 1}}]`))
	require.NoError(t, err)
	_, err = js.Publish(t.Context(), to, []byte(`[{"id": "3", "resources": {"gpu": 8}}, {"id": "4"}]`))
	require.ErrorContains(t, err, "record 2: resources is missing")
	require.NoError(t, conn.Publish(to, []byte(`{"id": "5", "resources": {"gpu": 2}}`)))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+a.Admin.HTTP+"/api/v1/records", strings.NewReader(`{"id": "6", "resources": {"gpu": 4}}`))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+source.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)

	harness.Await(t, "the sound records are pending", func() bool {
		return harness.Call(a, api.ListQueues, api.QueuesInput{})[0].Pending["gpu"] == 7500
	})
}

func TestAnIdleGPUIsAnnouncedOnceAndABacklogNever(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--idle-after", "2s")
	events, err := stockClient(t, createToken(t, a, "--role", "reader")).SubscribeSync(subject.Event(subject.GPUIdle))
	require.NoError(t, err)

	shape := sim.Shape{Seed: 1, GPUs: 1, Slots: 1, JobTime: 1000 * time.Hour, Interval: 500 * time.Millisecond}
	fleet, err := sim.Connect(a.Token("agent"), shape, 1)
	require.NoError(t, err)
	defer fleet.Close()
	fleet.Sent = func(_ string, s *snapshot.Snapshot) {
		for i := range s.OfKind(snapshot.GPU) {
			s.Values[s.Parts[i].Offset+s.Parts[i].Columns.Rank(snapshot.GPUBusy)] = 0
		}
	}
	hold := func(job string, from, to time.Time) {
		harness.Call(a, api.SendRecords, record.Batch{Allocations: []record.Allocation{
			{ID: job, User: "ada", Nodes: []string{"sim-00000"}, Resources: resource.Vector{resource.GPU: resource.Milli}, Started: from, Ended: to},
		}})
	}
	start := time.Now()
	hold("earlier", start.Add(-time.Minute), start.Add(-10*time.Second))
	hold("now", start, time.Time{})
	for at := start.Add(-time.Minute); at.Before(start.Add(5 * time.Second)); at = at.Add(shape.Interval) {
		require.NoError(t, fleet.Step(t.Context(), at))
	}

	var announced []string
	for event, err := events.NextMsg(5 * time.Second); err == nil; event, err = events.NextMsg(time.Second) {
		if stretch := decode[api.IdleStretch](t, string(event.Data)); stretch.User != nil && *stretch.User == "ada" {
			announced = append(announced, stretch.Job)
		}
	}
	assert.Equal(t, []string{"now"}, announced)
	ranked := harness.Call(a, api.ListIdle, api.IdleInput{Whose: api.Whose{User: "ada"}})
	require.Len(t, ranked, 2)
	assert.Equal(t, "earlier", ranked[0].Job)
	assert.InDelta(t, 50, ranked[0].Wasted.Float(), 0.01)
	total := harness.Call(a, api.SumIdle, api.IdleTotalsInput{})[0]
	assert.Equal(t, []any{"ada", 2, 1, 2}, []any{*total.User, total.Stretches, total.GPUs, total.Jobs})
	assert.InDelta(t, ranked[0].Wasted.Float()+ranked[1].Wasted.Float(), total.Wasted.Float(), 0.01)

	assert.Contains(t, harness.Output(t, a.Command("decommission", "sim-00000")), "decommissioned")
	assert.Zero(t, harness.Call(a, api.GetStatus, api.None{}).Nodes)
	assert.NotEmpty(t, rawHistory(a, "sim-00000"))
}
