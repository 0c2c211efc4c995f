package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func adviceFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAdviceOnFilesAlone(t *testing.T) {
	t.Parallel()
	config := adviceFile(t, `
flavors: [{name: g4, cpu: 8, memory: 32Gi, disk: 225G, gpu: 1, gpu_memory: 16Gi, price: 0.75}]
pools: [{name: inference, select: {role: inference}, kind: stateless, nodes: {min: 2, max: 12}, flavors: [g4]}]`)
	rows := "time,node,cpu,memory,disk,gpu,gpu_memory\n"
	for node := range 4 {
		rows += fmt.Sprintf("2026-03-01T10:00:00Z,n%d,0.1,0.3,,0.9,0.6\n", node)
	}
	args := []string{"advise", "--config", config, "--samples", adviceFile(t, rows)}

	row := decode[[]map[string]any](t, harness.Output(t, harness.Command(t, "fleetload", append(args, "--format", "json")...)))[0]
	assert.Subset(t, row, map[string]any{"pool": "inference", "status": "rescaling", "bottleneck": "gpu"})
	assert.Subset(t, row["current"], map[string]any{"nodes": 4.0, "flavor": "g4"})
	assert.Subset(t, row["target"], map[string]any{"nodes": 6.0, "flavor": "g4"})
	assert.Subset(t, row["peak"], map[string]any{"gpu": 0.9, "disk": nil})
	assert.Regexp(t, `inference +should rescale +gpu +90% +61% +4 g4 +6 g4 +\+50%`, harness.Output(t, harness.Command(t, "fleetload", args...)))
	assert.Contains(t, harness.Failure(t, harness.Command(t, "fleetload", append(args, "training")...)), "the pools are inference")
}

func TestAdviceOnALiveFleetIsPublishedAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--config", adviceFile(t, "pools: [{name: web, select: {type: simulated}, target: {cpu: 0.05, gpu: 0.05}}]"))
	conn := stockClient(t, createToken(t, a, "--role", "reader"))
	events, err := conn.SubscribeSync("fleetload.v1.event.advice_changed")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())

	shape := sim.Small
	shape.Interval = time.Minute
	fleet, err := sim.Connect(a.Token("agent"), shape, 4)
	require.NoError(t, err)
	defer fleet.Close()
	for at := time.Now().Add(-time.Hour); time.Since(at) > shape.Interval; at = at.Add(shape.Interval) {
		require.NoError(t, fleet.Step(t.Context(), at))
	}
	require.NoError(t, fleet.Settle(t.Context()))

	advice := harness.Call(a, api.Advise, api.AdviseInput{Pool: "web"})[0]
	require.Equal(t, sizing.Rescaling, advice.Status, advice.Summary)
	require.Equal(t, 4, advice.NodesMeasured)
	require.Greater(t, advice.Target.Nodes, 4)
	msg, err := events.NextMsg(harness.Patience)
	require.NoError(t, err)
	assert.Equal(t, "web", decode[advisor.Change](t, string(msg.Data)).Pool)
	views, err := conn.SubscribeSync("fleetload.v1.view.pool.web")
	require.NoError(t, err)
	msg, err = views.NextMsg(harness.Patience)
	require.NoError(t, err)
	assert.Equal(t, sizing.Rescaling, decode[sizing.Advice](t, string(msg.Data)).Status)

	past := harness.Call(a, api.GetAdviceHistory, api.AdviseInput{Pool: "web"})
	require.Len(t, past.Events, 1)
	a.Kill()
	a.Restart()
	after := harness.Call(a, api.GetAdviceHistory, api.AdviseInput{Pool: "web"})
	assert.Equal(t, past.Decisions, after.Decisions[:len(past.Decisions)])
	assert.Regexp(t, `(?s)formed +4 64c-512g.*rescaling`, harness.Output(t, a.Command("advise", "history", "web")))
	assert.Contains(t, harness.Failure(t, a.Command("advise", "db")), `no pool is called "db"`)
}

func TestAdviceNeedsNoSettings(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	startAgent(t, a, "lab1")
	a.AwaitNode("lab1", "is measured", measured)
	vector := func(text string) resource.Vector {
		v, err := resource.ParseVector(text)
		require.NoError(t, err)
		return v
	}
	job, then := vector("cpu=32,memory=64Gi,gpu=2"), time.Now().Add(-time.Minute)
	harness.Call(a, api.SendRecords, record.Batch{
		Nodes:  []record.Node{{Name: "g1", Capacity: vector("cpu=32,memory=256Gi,gpu=8"), GPUModel: "h100", Partitions: []string{"long"}}},
		Queues: []record.Queue{{Queue: "root", Limit: vector("gpu=4")}},
		Allocations: []record.Allocation{
			{ID: "1", Resources: job, Nodes: []string{"g1"}, Partition: "long", Started: then},
			{ID: "2", Resources: job, Partition: "long", Submitted: then, Reason: "Resources"},
			{ID: "3", Resources: job, Partition: "long", Submitted: then, Reason: "Dependency"},
			{ID: "4", Resources: job, Partition: "long", Submitted: then, Reason: "Resources"}, // It would pass the limit once 2 had started.
		},
	})

	all := harness.Call(a, api.Advise, api.AdviseInput{})
	require.Len(t, all, 2)
	lab, batch := all[0], all[1]
	assert.NotNil(t, lab.Bottleneck)
	assert.Nil(t, lab.Target)
	assert.Equal(t, "long-32c-256g-8x-h100", batch.Pool)
	assert.Contains(t, batch.Summary, "CPU runs out first, with 6 GPUs stranded for lack of CPU: 1 more node would clear 1 waiting job")
	assert.Contains(t, batch.Summary, "More nodes would not help 2 waiting jobs: 2 would pass the limit of root.")
}
