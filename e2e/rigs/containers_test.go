//go:build e2e

package rigs_test

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestDockerContainerFromStartToRemoval(t *testing.T) {
	const node = "node1"
	docker := rigs.StartDocker(t)
	aggregator := harness.Serve(t)
	docker.Watch(aggregator.AgentCommand("--interval", "1s"))

	// The first buffer is freed, which sets the peak well apart from the present use.
	id := docker.Run("dd if=/dev/zero of=/dev/null bs=32M count=1; dd if=/dev/zero of=/dev/shm/kept bs=1M count=8; while :; do :; done",
		"--cpus", "0.25", "-m", "64m")
	limits := resource.Vector{resource.CPU: 250, resource.Memory: 64 << 20}
	cgroup := func(controller, file, key string) float64 {
		text := docker.Output("cat", path.Join("/sys/fs/cgroup", controller, "docker", id, file))
		match := regexp.MustCompile(`(?m)^` + key + ` ?(\d+)$`).FindStringSubmatch(text)
		require.NotNil(t, match, "no %q in %s", key, file)
		n, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		return n
	}
	throttledSeconds := func() float64 { return cgroup("cpu", "cpu.stat", "throttled_time") / 1e9 }
	awaitJob := func(what string, condition func(api.Job) bool, args ...string) api.Job {
		var jobs []api.Job
		harness.Await(t, "the container "+what, func() bool {
			jobs = rows[api.Job](t, aggregator, append([]string{"jobs"}, args...)...)
			return slices.ContainsFunc(jobs, condition)
		})
		require.Len(t, jobs, 1)
		require.Equal(t, id, jobs[0].Job)
		return jobs[0]
	}
	assertHeld := func(held resource.Vector, running int64) {
		t.Helper()
		n, root := rows[api.Node](t, aggregator, "nodes")[0], rows[api.Queue](t, aggregator, "queues")[0]
		assert.Equal(t, "root", root.Queue)
		assert.Equal(t, running, root.Running)
		for name := range limits {
			left := n.Capacity[name] - held[name]
			assert.Equal(t, held[name], n.Allocated[name], "%s allocated on the node", name)
			assert.Equal(t, left, n.Available[name], "%s available on the node", name)
			assert.Equal(t, held[name], root.Allocated[name], "%s allocated to the root queue", name)
			assert.Equal(t, left, root.Available[name], "%s available to the root queue", name)
		}
	}

	harness.Await(t, "the container is in its loop", func() bool { return cgroup("memory", "memory.stat", "total_shmem") >= 8<<20 })
	throttledBefore, settled := throttledSeconds(), time.Now().Add(3*time.Second)
	job := awaitJob("is seen in its loop", func(j api.Job) bool { return j.LastSeen.After(settled) })
	assert.Equal(t, "docker", job.Kind)
	assert.Equal(t, "running", job.State)
	assert.Equal(t, []string{node}, job.Nodes)
	assert.Equal(t, limits, job.Limits)
	assert.Equal(t, limits, job.Resources)
	assertHeld(limits, 1)

	workingSet := cgroup("memory", "memory.usage_in_bytes", "") - cgroup("memory", "memory.stat", "total_inactive_file")
	assert.InDelta(t, workingSet, job.Used[resource.Memory], 1<<20)
	assert.InDelta(t, 250, job.Used[resource.CPU], 75, "a busy loop uses its whole quota")
	require.NotNil(t, job.PeakMemoryBytes)
	assert.Equal(t, int64(cgroup("memory", "memory.max_usage_in_bytes", "")), *job.PeakMemoryBytes)
	require.NotNil(t, job.ThrottledSeconds)
	assert.Greater(t, *job.ThrottledSeconds, throttledBefore)
	assert.LessOrEqual(t, *job.ThrottledSeconds, throttledSeconds())

	points := rows[api.Point](t, aggregator, "history", node, "--workload", id[:api.ShortID], "--step", "raw")
	i := slices.IndexFunc(points, func(p api.Point) bool { return p.Time.Equal(job.LastSeen) })
	require.GreaterOrEqual(t, i, 0, "history has the snapshot that jobs showed")
	assert.InDelta(t, job.Used[resource.CPU], *points[i].Use["cpu_cores"]*resource.Milli, 5)
	assert.InDelta(t, job.Used[resource.Memory], *points[i].Use["memory_bytes"], 1<<10)

	docker.Output("docker", "rm", "--force", id)
	job = awaitJob("is completed", func(j api.Job) bool { return j.State == "completed" }, "--since", "1h")
	assert.InDelta(t, 250, job.Used[resource.CPU], 75, "on average")
	assert.Empty(t, rows[api.Job](t, aggregator, "jobs"))
	assertHeld(resource.Vector{}, 0)
}

// rows returns what a fleetload command prints.
func rows[Row any](t *testing.T, a *harness.Aggregator, args ...string) (list []Row) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(harness.Output(t, a.Command(append(args, "--format", "json")...))), &list))
	return list
}
