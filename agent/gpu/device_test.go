package gpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestCompleteDriver(t *testing.T) {
	t.Parallel()
	got := newRig(t, nvmltest.Complete).read()

	assert.Len(t, got, 5, "the collector, and two GPUs with a process each")
	assert.Equal(t, snapshot.Facts{Model: "580.0"}, got.collector().Facts)
	assert.Equal(t, snapshot.Facts{Model: "Stand-in GPU", Device: "00000000:18:00.0"}, got.gpu(gpu1).Facts)
	assert.Equal(t, values{
		snapshot.GPUIndex:                1,
		snapshot.GPUMinor:                5,
		snapshot.GPUBusy:                 41 * percent,
		snapshot.GPUMemoryUsedBytes:      gib,
		snapshot.GPUMemoryTotalBytes:     80 * gib,
		snapshot.GPUMemoryReservedBytes:  gib / 2,
		snapshot.GPUPowerMilliwatts:      250_000,
		snapshot.GPUPowerLimitMilliwatts: 700_000,
		snapshot.GPUEnergyMillijoules:    9_000_000_000,
		snapshot.GPUTemperatureCelsius:   55,
		snapshot.GPUCorrectedErrors:      3,
		snapshot.GPUUncorrectedErrors:    0,
		snapshot.GPUXIDErrors:            0,
	}, valuesOf(got.gpu(gpu1)))
	assert.Equal(t, values{snapshot.ShareBusy: 40 * percent, snapshot.ShareMemoryBytes: gib}, valuesOf(got.process(gpu1, 100)),
		"a process in two lists counts once")
}

func TestOldDriverGivesWhatItHas(t *testing.T) {
	t.Parallel()
	got := newRig(t, nvmltest.MissingSymbols).read()

	assert.Equal(t, snapshot.OldDriver, got.collector().State)
	assert.Contains(t, got.collector().Detail, "nvmlDeviceGetProcessUtilization")
	assert.Equal(t, values{
		snapshot.GPUIndex:            0,
		snapshot.GPUBusy:             40 * percent,
		snapshot.GPUMemoryUsedBytes:  gib,
		snapshot.GPUMemoryTotalBytes: 80 * gib,
	}, valuesOf(got.gpu(gpu0)))
	assert.Equal(t, values{snapshot.ShareMemoryBytes: gib}, valuesOf(got.process(gpu0, 100)))
}

func TestEverySymbolIsGuarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Bare)
	got := r.read()
	r.Close()

	assert.Equal(t, values{snapshot.GPUIndex: 1}, valuesOf(got.gpu(gpu1)))
	assert.Zero(t, got.gpu(gpu1).Facts)
	assert.EqualError(t, r.child.err, "exit status 0")
}

func TestBusyShares(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[nvmltest.Scenario]struct{ device, process int64 }{
		nvmltest.Bursty:           {50 * percent, 40 * percent},
		nvmltest.Idle:             {0, 0},
		nvmltest.JunkSamples:      {40 * percent, 40 * percent},
		nvmltest.BlankSamples:     {40 * percent, 40 * percent},
		nvmltest.NoProcessSamples: {40 * percent, unknown},
		nvmltest.GrowingSamples:   {40 * percent, unknown},
	} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, scenario)
			for range 2 { // The second reading depends on the cursors left by the first.
				got := r.read()
				assert.Len(t, got, 5)
				assert.Equal(t, want.device, valueOf(got.gpu(gpu0), snapshot.GPUBusy))
				assert.Equal(t, want.process, valueOf(got.process(gpu0, 100), snapshot.ShareBusy))
			}
		})
	}
}

func TestBusyCoversTheTimeSinceThePreviousReading(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	var busy int64
	waitFor(t, func() bool { // Repeats only if the machine is too busy to poll in time.
		r.become(nvmltest.Complete)
		r.read()
		time.Sleep(pollPeriod * 3 / 2)
		r.become(nvmltest.Idle)
		busy = valueOf(r.read().gpu(gpu0), snapshot.GPUBusy)
		return busy > 0
	})
	assert.Less(t, busy, int64(40*percent), "idle at the end")
	assert.Zero(t, valueOf(r.read().gpu(gpu0), snapshot.GPUBusy), "idle throughout")
}

func TestUnifiedMemoryIsThatOfTheProcesses(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	for _, scenario := range []nvmltest.Scenario{nvmltest.UnifiedMemory, nvmltest.HostMemory} {
		r.become(scenario)
		got := r.read().gpu(gpu0)
		assert.Equal(t, snapshot.UnifiedMemory, got.Notes, scenario)
		assert.EqualValues(t, gib, valueOf(got, snapshot.GPUMemoryUsedBytes), scenario)
		assert.Equal(t, unknown, valueOf(got, snapshot.GPUMemoryTotalBytes), scenario)
	}
}

func TestUnavailableProcessMemoryIsUnknown(t *testing.T) {
	t.Parallel()
	got := newRig(t, nvmltest.Sentinel).read()
	assert.Equal(t, values{snapshot.ShareBusy: 40 * percent}, valuesOf(got.process(gpu0, 100)))
}

func TestMPSClientsAreNotShownAsIdle(t *testing.T) {
	t.Parallel()
	got := newRig(t, nvmltest.MPS).read()
	server, client := got.process(gpu0, 100), got.process(gpu0, 102)

	assert.Equal(t, values{snapshot.ShareBusy: 40 * percent, snapshot.ShareMemoryBytes: gib / 2}, valuesOf(server))
	assert.Equal(t, values{snapshot.ShareMemoryBytes: gib / 4}, valuesOf(client))
	assert.Equal(t, snapshot.SharedByMPS, server.Notes)
	assert.Equal(t, snapshot.SharedByMPS, client.Notes)
}

func TestTimeSlicedProcessesSplitTheDevice(t *testing.T) {
	t.Parallel()
	items := newRig(t, nvmltest.TimeSliced).Read(t.Context())
	got := index(t, Attribute(items, workloads{100: "slurm/1", 101: "slurm/2"}.of))

	assert.Equal(t, values{
		snapshot.ShareBusy:        20 * percent,
		snapshot.ShareMemoryBytes: gib / 2,
		snapshot.ShareHeld:        50 * percent,
	}, valuesOf(got.share(gpu0, "slurm/2")))
	assert.Equal(t, snapshot.EstimatedShare, got.share(gpu0, "slurm/2").Notes)
}

func TestEnergyCounterIsNeverMixedWithAnEstimate(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	r.read()

	r.become(nvmltest.EnergyFailing)
	got := r.read().gpu(gpu0)
	assert.Equal(t, unknown, valueOf(got, snapshot.GPUEnergyMillijoules))
	assert.Equal(t, snapshot.OK, got.State, "one failed call costs one reading")

	r.become(nvmltest.EnergyReset)
	assert.EqualValues(t, 5, valueOf(r.read().gpu(gpu0), snapshot.GPUEnergyMillijoules))
}

func TestEnergyIsEstimatedFromPower(t *testing.T) {
	t.Parallel()
	const milliwatts = 250_000
	r := newRig(t, nvmltest.NoEnergyCounter)
	start := time.Now()
	first := r.read().gpu(gpu0)
	time.Sleep(brief)
	second := r.read().gpu(gpu0)
	seconds := float64(valueOf(second, snapshot.GPUEnergyMillijoules)-valueOf(first, snapshot.GPUEnergyMillijoules)) / milliwatts

	assert.Equal(t, snapshot.EstimatedEnergy, second.Notes)
	assert.GreaterOrEqual(t, seconds, brief.Seconds())
	assert.LessOrEqual(t, seconds, time.Since(start).Seconds())
}

func TestXIDsAreCountedPerGPU(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.XID)
	for range 2 {
		got := r.read()
		assert.EqualValues(t, 2, valueOf(got.gpu(gpu0), snapshot.GPUXIDErrors))
		assert.EqualValues(t, 31, valueOf(got.gpu(gpu0), snapshot.GPULastXID))
		assert.Zero(t, valueOf(got.gpu(gpu1), snapshot.GPUXIDErrors))
	}
}

func TestMIG(t *testing.T) {
	t.Parallel()
	large, small := nvmltest.MIGUUID(0), nvmltest.MIGUUID(1)
	r := newRig(t, nvmltest.MIG)
	for range 3 { // Enough to run out of GPM samples, if they leak.
		got := r.read()
		require.Equal(t, values{
			snapshot.GPUIndex:               1,
			snapshot.GPUBusy:                35 * percent,
			snapshot.GPUFraction:            snapshot.Whole * 2 / 7,
			snapshot.GPUMemoryUsedBytes:     gib,
			snapshot.GPUMemoryTotalBytes:    20 * gib,
			snapshot.GPUMemoryReservedBytes: gib / 2,
		}, valuesOf(got.get(snapshot.MIGInstance, small)))
		assert.Equal(t, gpu0, got.get(snapshot.MIGInstance, small).Parent)
		assert.Equal(t, snapshot.MIGEnabled, got.gpu(gpu0).Notes)
		assert.InDelta(t, 40*percent, valueOf(got.gpu(gpu0), snapshot.GPUBusy), 2, "3/7 of 70% and 2/7 of 35%")
		assert.Equal(t, small, got.process(gpu0, 101).Device)
		assert.Equal(t, values{snapshot.ShareMemoryBytes: gib}, valuesOf(got.process(gpu0, 101)))
	}

	r.become(nvmltest.MIGRedivided)
	got := r.read()
	assert.Zero(t, got.get(snapshot.MIGInstance, large))
	assert.InDelta(t, 10*percent, valueOf(got.gpu(gpu0), snapshot.GPUBusy), 2)

	for _, scenario := range []nvmltest.Scenario{nvmltest.MIGMetricFails, nvmltest.MIGWithoutGPM} {
		r.become(scenario)
		got := r.read()
		assert.Equal(t, snapshot.OK, got.gpu(gpu0).State, scenario)
		assert.Equal(t, unknown, valueOf(got.gpu(gpu0), snapshot.GPUBusy), scenario)
		assert.Equal(t, unknown, valueOf(got.get(snapshot.MIGInstance, large), snapshot.GPUBusy), scenario)
		assert.EqualValues(t, gib, valueOf(got.get(snapshot.MIGInstance, large), snapshot.GPUMemoryUsedBytes), scenario)
	}
}
