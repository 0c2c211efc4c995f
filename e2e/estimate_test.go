package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestEstimateFromAFile(t *testing.T) {
	cmd := harness.Command(t, "fleetload", "estimate", "--runs", "-", "--format", "json")
	cmd.Stdin = strings.NewReader(`{"alpha": 0.1, "beta": 0.1, "runs": [[10, 0], [0, 0], [0, 10]]}`)
	assert.JSONEq(t, `{"plan": [0, 10], "cost": 0.55, "empty_runs": [2]}`, harness.Output(t, cmd))

	cmd = harness.Command(t, "fleetload", "estimate", "--runs", "-", "--alpha", "2")
	cmd.Stdin = strings.NewReader(`{"runs": [[1]]}`)
	assert.Contains(t, harness.Failure(t, cmd), "from 0 to 1")
}

// recurring is an aggregator with a job that runs for an hour every night.
type recurring struct {
	*harness.Aggregator
	t     *testing.T
	first time.Time
}

func newRecurring(t *testing.T) recurring {
	return recurring{harness.Serve(t), t, time.Now().UTC().Truncate(time.Hour).Add(-(7*24 + 2) * time.Hour)}
}

func (r recurring) night(n int) time.Time { return r.first.AddDate(0, 0, n) }

// add imports the run of one night, with some more fields.
func (r recurring) add(n int, user, fields string) {
	cmd := r.Command("import", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"id": "%d", "name": "train-%s", "user": %q, "nodes": ["n1"], "started": %q, "ended": %q, `+
		`"time_limit": "1d", "resources": {"cpu": 16, "memory": "64Gi", "gpu": 4}, %s}`,
		n+100, r.night(n).Format(time.DateOnly), user, r.night(n).Format(time.RFC3339), r.night(n).Add(time.Hour).Format(time.RFC3339), fields))
	harness.Output(r.t, cmd)
}

func (r recurring) run(args ...string) string {
	r.t.Helper()
	return harness.Output(r.t, r.Command(append([]string{"estimate"}, args...)...))
}

func (r recurring) refusal(args ...string) string {
	r.t.Helper()
	return harness.Failure(r.t, r.Command(append([]string{"estimate"}, args...)...))
}

func TestEstimateFollowsTheLedger(t *testing.T) {
	r := newRecurring(t)
	const completed = `"state": "completed", "peak_use": {"memory": "20Gi"}`
	const usual = "--nodes=1 --ntasks=1 --cpus-per-task=16 --mem=21G --gres=gpu:4 --time=01:05:00\n"
	assert.JSONEq(t, "[]", r.run("--format", "json"))

	r.add(0, "ada", completed)
	r.add(1, "ada", completed)
	r.add(2, "ada", `"state": "failed"`)
	young := decode[api.Estimate](t, r.run("ada/train", "--format", "json"))
	assert.Nil(t, young.Request)
	assert.Nil(t, young.Plan)
	assert.Equal(t, map[string]int{"failed": 1}, young.SetAside)
	assert.Contains(t, r.run("train"), "too few runs: 2 completed")
	assert.Contains(t, r.refusal("train", "--as", "sbatch"), "too few runs")

	r.add(3, "ada", completed)
	assert.Equal(t, usual, r.run("--job", "101", "--as", "sbatch"))
	assert.Contains(t, r.run("ada/train"), "would have fitted the one run that could be tested and saved 43 GiB-hours")
	assert.NotContains(t, r.run("ada/train"), "\t")
	assert.Contains(t, r.run("ada/train", "--as", "kubernetes"), "memory: 21Gi")
	booked := decode[estimate.Reservation](t, r.run("ada/train", "--as", "yarn")).Definition
	assert.Equal(t, r.night(8).UnixMilli(), booked.Arrival)
	assert.Equal(t, "86400000", booked.Recurrence)

	r.add(4, "ada", `"state": "failed", "reason": "out_of_memory"`)
	assert.Contains(t, r.run("ada/train", "--as", "sbatch"), "--mem=96G")
	r.run("ada/train", "--exclude", "104")
	r.Kill()
	r.Restart()
	assert.Equal(t, usual, r.run("ada/train", "--as", "sbatch"))
	assert.Regexp(t, `(?m)^104 .* out_of_memory \(excluded\)`, r.run("ada/train", "--list-runs"))
	r.run("--include", "104@"+r.night(4).Format(time.RFC3339))
	assert.Contains(t, r.run("ada/train", "--as", "sbatch"), "--mem=96G")

	r.add(5, "=bo", completed)
	r.add(6, "=bo", completed)
	assert.Regexp(t, `\nada/train,,ada,5,86400,.*\n'=bo/train,.*too few runs.*\n$`, r.run("--format", "csv"))
	assert.Contains(t, r.refusal("train"), "could be of =bo/train or ada/train")
	assert.Contains(t, r.refusal("trains"), "no pipeline is called")
	assert.Contains(t, r.refusal("ada/train", "--exclude", "105"), "is a run of =bo/train")
	assert.Contains(t, r.refusal("ada/train", "--slot", "10ms"), "whole seconds")

	reader := api.NewClient(r.Token("reader"))
	defer reader.Close()
	_, err := api.ExcludeRun.Call(t.Context(), reader, api.ExcludeInput{Run: "104"})
	assert.ErrorContains(t, err, "admin")
}

func TestABusyDayHidesNoNightlyJob(t *testing.T) {
	r := newRecurring(t)
	for n := range 4 {
		r.add(n, "ada", `"state": "completed"`)
	}
	rows := []string{"id,name,user,state,cpu,started,ended"}
	for i := range int64(26_000) {
		start := r.night(6).Unix() + i
		rows = append(rows, fmt.Sprintf("%d,probe-%[1]d,bo,completed,1,%d,%d", 1000+i, start, start+1))
	}
	cmd := r.Command("import", "-")
	cmd.Stdin = strings.NewReader(strings.Join(rows, "\n"))
	harness.Output(t, cmd)
	assert.Regexp(t, `\nada/train,,ada,4,86400,.*\nbo/probe,,bo,26000,.*\n$`, harness.Output(t, r.Command("pipelines", "--format", "csv")))
}

// measure reports each night's run as using 2 cores, half a GPU and 10 GiB, beside 50 GiB of page cache.
func (r recurring) measure(nights int) {
	const interval, gib = 5 * time.Minute, 1 << 30
	link, err := sim.Dial(r.Token("agent"), "n1", 1)
	require.NoError(r.t, err)
	defer link.Close()
	item := func(kind frame.Kind, id string, values map[frame.Column]int64) snapshot.Item {
		it := snapshot.Item{Key: frame.Key{Kind: kind, ID: id}}
		for column, value := range values {
			it.Set(column, value)
		}
		return it
	}
	header := snapshot.Header{Run: 1}
	for n := range nights {
		for elapsed := interval; elapsed <= time.Hour; elapsed += interval {
			at := r.night(n).Add(elapsed)
			header.Seq, header.Time = header.Seq+1, at.UnixMilli()
			require.NoError(r.t, link.Send(snapshot.New(header, snapshot.Agent{Interval: interval}, []snapshot.Item{
				item(snapshot.Stamp, "", map[frame.Column]int64{
					snapshot.StampBoot: 1, snapshot.StampUptimeMillis: at.Sub(r.first).Milliseconds(), snapshot.StampSpanMillis: interval.Milliseconds(),
				}),
				item(snapshot.GPU, "GPU-0", map[frame.Column]int64{snapshot.GPUIndex: 0, snapshot.GPUMemoryTotalBytes: 80 * gib}),
				item(snapshot.Workload, snapshot.WorkloadID(snapshot.Slurm, strconv.Itoa(n+100)), map[frame.Column]int64{
					snapshot.WorkloadCPUMicros: 2 * elapsed.Microseconds(), snapshot.WorkloadMemoryBytes: 60 * gib,
					snapshot.WorkloadAnonymousBytes: 9 * gib, snapshot.WorkloadSharedBytes: gib,
					snapshot.WorkloadGPUBusy: snapshot.Whole / 2, snapshot.WorkloadGPUMemoryBytes: 20 * gib,
				}),
			})))
		}
	}
	r.AwaitNode("n1", "has sent everything", func(n api.Node) bool { return n.LastSeen.UnixMilli() == header.Time })
}

func TestEstimateFromWhatAgentsMeasured(t *testing.T) {
	const nights = 5
	r := newRecurring(t)
	for n := range nights {
		r.add(n, "ada", `"state": "completed", "peak_use": {"memory": "60Gi"}`)
	}
	r.measure(nights)

	e := decode[api.Estimate](t, r.run("ada/train", "--slot", "15m", "--format", "json"))
	require.NotNil(t, e.Request)
	assert.Equal(t, "--nodes=1 --ntasks=1 --cpus-per-task=4 --mem=10752M --gres=gpu:1 --time=01:51:00", e.Request.Sbatch)
	assert.EqualValues(t, 21<<30, e.Request.Resources[resource.GPUMemory])
	assert.Equal(t, "would have fitted 3 of the last 3 runs and saved 9.0 GPU-hours, 36 core-hours, 160 GiB-hours", e.Confidence)
	assert.Equal(t, map[resource.Name][]int64{"cpu": {2, 2, 2, 2}, "memory": {10, 10, 10, 10}, "gpu": {1, 1, 1, 1}}, e.Plan.Containers)
	require.Len(t, e.History, nights)
	assert.Equal(t, []api.SkylineStep{{ToSeconds: 3600, Resources: resource.Vector{"cpu": 16000, "memory": 64 << 30, "gpu": 4000}}}, e.History[0].Held)
	assert.Equal(t, []api.SkylineStep{{ToSeconds: 3600, Resources: resource.Vector{"cpu": 2000, "memory": 10 << 30, "gpu": 500}}}, e.History[0].Used)
	assert.Equal(t, e.Confidence, decode[[]api.Pipeline](t, r.run("--format", "json"))[0].Confidence)
}
