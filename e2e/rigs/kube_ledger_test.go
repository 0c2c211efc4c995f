//go:build e2e

package rigs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestKubernetesPodsInTheLedger(t *testing.T) {
	k, aggregator := startKube(t), harness.Serve(t)
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(aggregator.Token("source").Encode()), 0o600))
	startSource := func(interval string) *harness.Process {
		return harness.Start(t, harness.Command(t, "fleetload", "source", "kubernetes", "--token-file", tokenFile, "--kubeconfig", k.kubeconfig, "--interval", interval))
	}
	jobs := func() []api.Job { return rows[api.Job](t, aggregator, "jobs", "--since", "1h", "--queue", "vision") }
	await := func(name, state string) (job api.Job) {
		t.Helper()
		harness.Await(t, name+" is "+state, func() bool {
			return slices.ContainsFunc(harness.Call(aggregator, api.ListJobs, api.JobsInput{Period: api.Period{Since: "1h"}}), func(j api.Job) bool {
				job = j
				return j.Name == name && j.State == state
			})
		})
		return job
	}
	assertGPUs := func(allocated, pending int64) {
		t.Helper()
		queue := rows[api.Queue](t, aggregator, "queues", "--queue", "vision")[0]
		assert.Equal(t, allocated*resource.Milli, queue.Allocated[resource.GPU], "allocated")
		assert.Equal(t, pending*resource.Milli, queue.Pending[resource.GPU], "pending")
		assert.Equal(t, (4-allocated)*resource.Milli, rows[api.Node](t, aggregator, "nodes")[0].Available[resource.GPU], "available")
	}
	sourceStatus := func() api.Source { return harness.Call(aggregator, api.GetStatus, api.None{}).Sources[0] }
	gpus := func(count int) string { return fmt.Sprint("cpu: 1, nvidia.com/gpu: ", count) }
	k.addTeam("vision", 4)
	k.Kubectl("create", "priorityclass", "urgent", "--value", "1000")
	source := startSource("1s")

	t.Log("one pod is bound, and another has to wait")
	k.addPod("vision", "train", gpus(3), "")
	await("train", "starting")
	k.setStatus("vision", "train", "Running", "running: {}")
	train := await("train", "running")
	assert.Equal(t, []string{"vision"}, train.Nodes)
	assert.Equal(t, "ada", *train.User)
	k.addPod("vision", "waiting", gpus(2), "")
	harness.Await(t, "the reason is known", func() bool {
		return strings.Contains(await("waiting", "pending").Reason, "Insufficient nvidia.com/gpu")
	})
	assertGPUs(3, 2)

	t.Log("the first grows from one core to three")
	resizing := time.Now()
	k.Kubectl("patch", "-n", "vision", "pod", "train", "--subresource", "resize", "-p",
		`{"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "3"}, "requests": {"cpu": "3"}}}]}}`)
	harness.Await(t, "it has grown", func() bool { return await("train", "running").Resources[resource.CPU] == 3*resource.Milli })
	resized := time.Now()

	t.Log("the first is preempted, and the second takes its turn after the preemptor")
	k.addPod("vision", "urgent", gpus(4), "urgent")
	train = await("train", "preempted")
	await("urgent", "starting")
	assertGPUs(4, 2)
	k.setStatus("vision", "urgent", "Succeeded", "terminated: {exitCode: 0}")
	await("urgent", "completed")
	waiting := await("waiting", "starting")
	assert.Equal(t, k.Kubectl("get", "-n", "vision", "pod", "waiting", "-o", "jsonpath={.status.conditions[0].lastTransitionTime}"),
		waiting.Started.UTC().Format(time.RFC3339))

	t.Log("an outage of the API server is an error, and ends nothing")
	k.addPod("vision", "unwatched", gpus(1), "")
	await("unwatched", "starting")
	k.addPod("vision", "finishing", gpus(1), "")
	await("finishing", "starting")
	k.KillAPIServer()
	harness.Await(t, "the error is shown", func() bool { return sourceStatus().LastError != "" })
	assertGPUs(4, 0)
	k.StartAPIServer()
	back := time.Now()
	harness.Await(t, "the source has recovered", func() bool { return sourceStatus().LastHeard.After(back) })
	assertGPUs(4, 0)

	t.Log("while the source is down one pod finishes, and one is deleted and its name used again")
	source.Kill()
	lastHeard := *sourceStatus().LastHeard
	time.Sleep(2 * time.Second)
	finished := time.Now().UTC().Truncate(time.Second)
	k.setStatus("vision", "finishing", "Failed", "terminated: {exitCode: 137, reason: OOMKilled, finishedAt: "+finished.Format(time.RFC3339)+"}")
	k.Kubectl("delete", "-n", "vision", "pod", "unwatched")
	k.addPod("vision", "unwatched", gpus(1), "")
	startSource("10s")
	assert.WithinDuration(t, lastHeard, await("unwatched", "killed").Ended, time.Second, "it ends at its last sighting")
	outOfMemory := await("finishing", "failed")
	assert.Equal(t, "out_of_memory", outOfMemory.Reason)
	assert.WithinDuration(t, finished, outOfMemory.Ended, 0)

	t.Log("a pod comes and goes between polls, and the rest are deleted")
	k.addPod("vision", "brief", gpus(1), "")
	k.Kubectl("wait", "-n", "vision", "--for", "condition=PodScheduled", "pod", "--all", "--timeout", harness.Patience.String())
	k.Kubectl("delete", "-n", "vision", "pod", "--all")
	brief := await("brief", "killed")
	assert.True(t, brief.Ended.After(brief.Started))
	harness.Await(t, "nothing is left", func() bool {
		return !slices.ContainsFunc(jobs(), func(j api.Job) bool { return j.Ended.IsZero() })
	})
	assertGPUs(0, 0)

	t.Log("each pod is charged once")
	var seconds, gpuSeconds float64
	require.Len(t, jobs(), 7)
	for _, j := range jobs() {
		seconds += j.Ended.Sub(j.Started).Seconds()
		gpuSeconds += j.Ended.Sub(j.Started).Seconds() * float64(j.Resources[resource.GPU]) / resource.Milli
	}
	usage := rows[api.Usage](t, aggregator, "usage", "--queue", "vision")[0]
	assert.EqualValues(t, 7, usage.Started)
	assert.InDelta(t, gpuSeconds, usage.Allocated[resource.GPU].Float(), 0.001)
	atThreeCores := time.Duration((usage.Allocated[resource.CPU].Float() - seconds) / 2 * float64(time.Second))
	assert.WithinRange(t, train.Ended.Add(-atThreeCores), resizing, resized, "the resize counts from when it happened")
	assert.Empty(t, usage.Used[resource.GPU], "no agent measured any use")
}
