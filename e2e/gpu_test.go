package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func withDriver(cmd *exec.Cmd, library string) *exec.Cmd {
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+library, nvmltest.PIDEnv+"=4242")
	return cmd
}

func TestOnceWithEachDriver(t *testing.T) {
	t.Parallel()
	type output struct {
		GPUs       []snapshot.GPUReport
		Collectors map[string]struct{ State string }
	}
	once := func(scenario nvmltest.Scenario) output {
		cmd := withDriver(harness.Command(t, "fleetload-agent", "once"), nvmltest.Build(t, scenario))
		return decode[output](t, harness.Output(t, cmd))
	}

	for scenario, state := range map[nvmltest.Scenario]string{nvmltest.Complete: "ok", nvmltest.MissingSymbols: "old-driver"} {
		out := once(scenario)
		assert.Equal(t, state, out.Collectors["gpu"].State)
		require.Len(t, out.GPUs, 2)
		gpu := out.GPUs[1]
		assert.Equal(t, []any{nvmltest.UUID(1), 0.41, int64(1 << 30), 4242}, []any{gpu.UUID, *gpu.Utilization, *gpu.MemoryUsedBytes, gpu.Processes[0].PID})
	}
	mig := once(nvmltest.MIG).GPUs[0]
	require.Len(t, mig.Instances, 2)
	assert.Equal(t, nvmltest.MIGUUID(0), mig.Instances[0].UUID)
	assert.InDelta(t, 3.0/7, *mig.Instances[0].Fraction, 1e-5)
	assert.Equal(t, "no-driver", once(nvmltest.NotLoaded).Collectors["gpu"].State)
}

func TestGPUsReachTheLedgerAndTheirFaultsStopNothing(t *testing.T) {
	t.Parallel()
	const job = "/system.slice/slurmstepd.scope/job_7"
	root, library, a := t.TempDir(), nvmltest.Build(t, nvmltest.Complete), harness.Serve(t)
	writeFiles(t, root, map[string]string{
		"proc/meminfo":                            "MemTotal: 1000 kB\nMemAvailable: 400 kB\n",
		"proc/4242/cgroup":                        "0::" + job + "/step_0\n",
		"sys/fs/cgroup/cgroup.controllers":        "cpu memory\n",
		"sys/fs/cgroup" + job + "/memory.current": "5000\n",
	})
	harness.Start(t, withDriver(agentCommand(a, "g", "--root", root, "--interval", "500ms"), library))

	a.AwaitNode("g", "has two busy GPUs, both held", func(n api.Node) bool {
		busy, _ := n.Load.Get(load.GPU)
		return busy == 0.41 && *n.GPUsBusy == 2 && n.Allocated[resource.GPU] == 2000 && n.Available[resource.GPU] == 0
	})
	harness.Await(t, "the table names the holder", func() bool {
		return strings.Count(harness.Output(t, a.Command("gpus")), "slurm/7") == 2
	})

	for _, fault := range []struct {
		scenario nvmltest.Scenario
		problem  string
		gpuKnown bool
	}{
		{nvmltest.Lost, "GPU " + nvmltest.UUID(1) + " is lost", true},
		{nvmltest.Hanging, "GPU " + nvmltest.UUID(0) + " is stuck", false},
	} {
		nvmltest.Switch(t, library, fault.scenario)
		shown := func(n api.Node) bool {
			_, gpuKnown := n.Load.Get(load.GPU)
			memory, _ := n.Load.Get(load.Memory)
			return strings.Contains(strings.Join(n.Problems, "\n"), fault.problem) && gpuKnown == fault.gpuKnown && memory == 0.6
		}
		first := a.AwaitNode("g", "shows "+fault.problem, shown)
		a.AwaitNode("g", "keeps reporting", func(n api.Node) bool { return shown(n) && n.LastSeen.After(first.LastSeen) })
	}
}
