//go:build e2e

package rigs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestASlurmJobRunsWithItsEstimate(t *testing.T) {
	// It holds a buffer of 200 MiB for five seconds, and is mostly asleep.
	const script, buffer = "dd if=/dev/zero bs=200M count=1 | { sleep 5; cat >/dev/null; }", 200 << 20
	slurm, aggregator := rigs.StartSlurm(t), harness.Serve(t)
	slurm.Watch(aggregator.AgentCommand("--interval", "500ms"))
	aggregator.AwaitNode("node1", "reports", func(api.Node) bool { return true })
	slurm.Follow(aggregator)

	run := func(n int, flags ...string) {
		slurm.Submit("alice", script, append(flags, "--job-name", fmt.Sprintf("report-2026-03-%02d", n))...)
		slurm.Drain()
	}
	awaitRuns := func(n int) api.Pipeline {
		var found []api.Pipeline
		harness.Await(t, "the runs are one pipeline", func() bool {
			found = rows[api.Pipeline](t, aggregator, "estimate")
			return len(found) == 1 && found[0].Runs == n && found[0].SetAside[string(estimate.Unfinished)] == 0
		})
		return found[0]
	}
	for n := 1; n <= 5; n++ {
		run(n, "--cpus-per-task", "4", "--mem", "1500M", "--time", "12:00:00")
	}
	p := awaitRuns(5)
	assert.Equal(t, "alice/report", p.Pipeline)
	require.NotNil(t, p.Request, p.Confidence)
	assert.EqualValues(t, resource.Milli, p.Request.Resources[resource.CPU])
	assert.InDelta(t, 2*buffer, p.Request.Resources[resource.Memory], buffer)

	flags := harness.Output(t, aggregator.Command("estimate", p.Pipeline, "--as", "sbatch"))
	t.Log(flags, p.Confidence)
	run(6, strings.Fields(flags)...)
	awaitRuns(6)
	sixth := rows[api.PipelineRun](t, aggregator, "estimate", p.Pipeline, "--list-runs")[5]
	assert.Equal(t, estimate.Completed, sixth.Outcome)
	assert.Equal(t, p.Request.Request, sixth.Asked, "Slurm granted what the flags were meant to ask for")
}
