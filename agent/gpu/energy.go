package gpu

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// energyMeter reports a GPU's energy counter or, before Volta, an estimate.
// Either can fall back to zero; like all counters, they are sent as they are.
type energyMeter struct {
	hasCounter  bool
	estimated   bool // Whether any power reading has gone into millijoules.
	millijoules float64
}

func (m *energyMeter) poll(f *faults, handle nvml.Device, elapsed time.Duration) {
	if m.hasCounter {
		return
	}
	if milliwatts, ret := call(f, "nvmlDeviceGetPowerUsage", handle.GetPowerUsage); ret == nvml.SUCCESS {
		m.millijoules += float64(milliwatts) * elapsed.Seconds()
		m.estimated = true
	}
}

// read leaves a gap when the counter merely fails: switching to the estimate
// and back would look like a huge jump.
func (m *energyMeter) read(f *faults, handle nvml.Device, gpu *part) {
	counter, ret := call(f, "nvmlDeviceGetTotalEnergyConsumption", handle.GetTotalEnergyConsumption)
	m.hasCounter = m.hasCounter || !unsupported(ret)
	switch {
	case ret == nvml.SUCCESS:
		gpu.Values.set(snapshot.GPUEnergyMillijoules, counter)
	case !m.hasCounter && m.estimated:
		gpu.Values.set(snapshot.GPUEnergyMillijoules, uint64(m.millijoules))
		gpu.Facts.Notes |= snapshot.EstimatedEnergy
	}
}
