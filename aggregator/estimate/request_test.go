package estimate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// modest is a steady load, as an agent and a scheduler that knows its peak see it.
func modest(a *Allocation) {
	seen("cpu=1.5,memory=10Gi")(a)
	a.PeakUse = vector("cpu=2")
}

func TestRequests(t *testing.T) {
	check := func(name, want string, runs ...*Allocation) {
		t.Helper()
		assert.Equal(t, "--nodes=1 --ntasks=1 "+want, advise(t, runs...).Request.Sbatch(), name)
	}
	check("nothing measured", "--cpus-per-task=8 --mem=64G --time=01:05:00", nights(3)...)
	check("measured", "--cpus-per-task=2 --mem=10752M --time=01:05:00", nights(3, modest)...)
	check("page cache is not need", "--cpus-per-task=2 --mem=10752M --time=01:05:00", nights(3, modest, reported("cpu=1", "cpu=2,memory=63Gi"))...)
	check("a glimpse is no measurement", "--cpus-per-task=8 --mem=64G --time=01:05:00", nights(3, seen("cpu=1,memory=1Gi", ""))...)
	check("one measured run is too few", "--cpus-per-task=8 --mem=64G --time=01:05:00", nightly(0), nightly(1), nightly(2, modest))
	check("bursts may be drawn out", "--cpus-per-task=2 --mem=21G --time=01:28:00", nights(3, reported("cpu=1", "memory=20Gi"))...)
	check("busy cores are kept", "--cpus-per-task=8 --mem=21G --time=01:05:00", nights(3, reported("cpu=7.9", "memory=20Gi"))...)
	check("one thread", "--cpus-per-task=1 --mem=1152M --time=01:05:00", nights(3, holding("cpu=1"), seen("cpu=1.02,memory=1Gi"))...)
	check("cores that feed a GPU", "--cpus-per-task=4 --mem=64G --gres=gpu:1 --time=01:20:00", nights(3, holding("cpu=8,memory=64Gi,gpu=1"), seen("cpu=2"))...)
	check("varied runs get more room", "--cpus-per-task=8 --mem=64G --time=1-08:00:00",
		nightly(0, lasting(2*time.Hour)), nightly(2, lasting(26*time.Hour)), nightly(4, lasting(9*time.Hour)), nightly(6, lasting(8*time.Hour)))

	after := func(last ...change) []*Allocation { return append(nights(3, modest), nightly(3, last...)) }
	check("out of memory", "--cpus-per-task=2 --mem=18G --time=01:05:00",
		after(holding("cpu=2,memory=12Gi"), seen("cpu=1,memory=2Gi"), failing(record.OutOfMemory))...)
	check("out of less than is needed anyway", "--cpus-per-task=2 --mem=10752M --time=01:05:00",
		after(holding("cpu=2,memory=1Gi"), failing(record.OutOfMemory))...)
	check("out of time", "--cpus-per-task=2 --mem=10752M --time=03:00:00",
		after(lasting(2*time.Hour), modest, failing(record.OutOfTime), func(a *Allocation) { a.TimeLimit = record.Seconds(2 * time.Hour) })...)
	check("a failure says nothing", "--cpus-per-task=2 --mem=10752M --time=01:05:00", after(lasting(9*time.Hour), seen("cpu=8,memory=60Gi"), failing(""))...)
}

func TestGPUs(t *testing.T) {
	gpus := func(use string, device int64) int64 {
		runs := nights(3, holding("cpu=8,memory=64Gi,gpu=4"), seen("cpu=8,"+use), func(a *Allocation) { a.DeviceMemory = device })
		return advise(t, runs...).Request.whole(resource.GPU)
	}
	assert.EqualValues(t, 1, gpus("gpu=0.8,gpu_memory=30Gi", 40*gib))
	assert.EqualValues(t, 3, gpus("gpu=0.8,gpu_memory=100Gi", 40*gib), "its memory needs three")
	assert.EqualValues(t, 4, gpus("gpu=3.5,gpu_memory=10Gi", 40*gib))
	assert.EqualValues(t, 4, gpus("gpu=0.8,gpu_memory=30Gi", 0), "the devices' size is unknown")
	assert.EqualValues(t, 4, gpus("gpu=0", 40*gib), "its memory is unknown")
	assert.EqualValues(t, 0, gpus("gpu=0,gpu_memory=0", 0))
}

func TestRequestsKeepTheModelThatEveryRunHad(t *testing.T) {
	on := func(model string) change {
		return func(a *Allocation) { a.Resources, a.GPUModel = vector("gpu=4"), model }
	}
	flags := func(runs ...*Allocation) string { return advise(t, runs...).Request.Sbatch() }
	assert.Contains(t, flags(nights(3, on("h100"))...), "--gres=gpu:h100:4 ")
	assert.Contains(t, flags(append(nights(3, on("a100")), nightly(3, on("h100")))...), "--gres=gpu:4 ")
	assert.Contains(t, flags(nights(3, on("NVIDIA H100"))...), "--gres=gpu:4 ")
}

func TestRequestsAreForOneNode(t *testing.T) {
	q := advise(t, nights(3, holding("cpu=16,memory=128Gi,gpu=2"), func(a *Allocation) { a.Nodes = []string{"n1", "n2"} },
		seen("cpu=3,memory=20Gi"), seen("cpu=1,memory=5Gi"))...).Request
	assert.Equal(t, "--nodes=2 --ntasks=2 --cpus-per-task=6 --mem=21G --gres=gpu:1 --time=01:13:00", q.Sbatch())
	assert.Equal(t, `resources:
  requests:
    cpu: "6"
    memory: 21Gi
  limits:
    memory: 21Gi
    nvidia.com/gpu: 1
# In the pod's spec:
# activeDeadlineSeconds: 4380
`, q.Kubernetes())

	q = advise(t, nights(3, holding("cpu=16,memory=128Gi"), func(a *Allocation) { a.Nodes = []string{"n1", "n2"} }, reported("cpu=15", "memory=20Gi"))...).Request
	assert.Equal(t, vector("cpu=8,memory=21Gi"), q.Resources, "one node may have had all of the scheduler's total")
}

func TestTooFewRuns(t *testing.T) {
	p := only(t, append(nights(3), nightly(3, failing("")), nightly(4, failing(record.OutOfMemory))), Exclusion{Job: "100", At: monday})
	_, err := p.Advise(Defaults)
	require.Equal(t, TooFewRuns{Completed: 2, Needed: 3}, err)
	_, err = p.Plan(t.Context(), Defaults)
	require.Equal(t, TooFewRuns{Completed: 2, Needed: 3}, err)
}

func TestOldRunsStopCounting(t *testing.T) {
	runs := nights(Defaults.LastRuns + 1)
	lasting(9 * time.Hour)(runs[0])
	assert.Greater(t, advise(t, runs[:Defaults.LastRuns]...).Request.TimeLimit, 9*time.Hour)
	assert.Equal(t, 65*time.Minute, advise(t, runs...).Request.TimeLimit)
}

func TestBacktest(t *testing.T) {
	b := advise(t, append(nights(5, modest),
		nightly(5, seen("cpu=1.5,memory=40Gi")),                              // Would have run out.
		nightly(6, holding("cpu=8,memory=1Gi"), failing(record.OutOfMemory)), // Might have fitted.
	)...).Backtest
	const hour = 3600
	assert.Equal(t, Backtest{Runs: 4, Fitted: 3, Undecided: 1, Saved: map[resource.Name]float64{
		resource.CPU: (3*6 - 2) * hour, resource.Memory: (3*53.5 - 10.5) * gib * hour,
	}}, b)

	together := nights(3, func(a *Allocation) { a.Submitted = monday })
	assert.Zero(t, advise(t, together...).Backtest.Runs, "none had ended when another was submitted")
}

func drawRuns(t *rapid.T) (runs []*Allocation) {
	for n := range rapid.IntRange(3, 12).Draw(t, "runs") {
		a := nightly(n, lasting(time.Duration(rapid.Int64Range(1, 3*86400).Draw(t, "seconds"))*time.Second))
		a.MeanUse = resource.Vector{resource.CPU: rapid.Int64Range(0, 9000).Draw(t, "cpu")}
		a.PeakUse = resource.Vector{resource.Memory: rapid.Int64Range(0, 64*gib).Draw(t, "memory")}
		if reason := rapid.SampledFrom([]string{"", "", record.OutOfMemory, record.OutOfTime}).Draw(t, "reason"); reason != "" && n >= 3 {
			failing(reason)(a)
		}
		runs = append(runs, a)
	}
	return runs
}

func TestARequestFitsEveryRunBehindIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs := drawRuns(t)
		request := advise(t, runs...).Request
		for _, r := range only(t, runs).Runs {
			require.True(t, Trial{Run: r, Request: request}.Fits(), "%+v does not fit %+v", r, request)
		}
	})
}

func TestATrialKnowsNothingOfLaterRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs := drawRuns(t)
		for _, trial := range only(t, runs).Trials(len(runs), Defaults) {
			var known []*Allocation
			for _, a := range runs {
				if !a.Ended.After(trial.Run.Submitted) {
					known = append(known, a)
				}
			}
			then, err := only(t, known).Advise(Settings{MinRuns: Defaults.MinRuns - 1, LastRuns: Defaults.LastRuns})
			require.NoError(t, err)
			require.Equal(t, then.Request, trial.Request)
		}
	})
}
