package gpu

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// minGPMGap is a little over the 100 ms that must separate two GPM samples.
const minGPMGap = 110 * time.Millisecond

// gpmMeter measures how busy MIG instances are from the performance counters
// of Hopper and later GPUs, as the difference between two samples.
type gpmMeter struct {
	previous  map[string]nvml.GpmSample // By instance UUID, since ids are reused.
	sampledAt time.Time                 // Of the newest sample.
}

// measure returns the busy share of each instance since the previous call, or
// over a moment if it is new. Instances are GPU instance ids by UUID.
func (m *gpmMeter) measure(f *faults, gpu nvml.Device, instances map[string]int) map[string]int64 {
	support, _ := call(f, "nvmlGpmQueryDeviceSupport", gpu.GpmQueryDeviceSupport)
	if support.IsSupportedDevice == 0 || !has("nvmlGpmMigSampleGet", "nvmlGpmMetricsGet", "nvmlGpmSampleFree") {
		return nil
	}
	if m.previous == nil {
		m.previous = map[string]nvml.GpmSample{}
	}
	for uuid, id := range instances {
		if m.previous[uuid] == nil {
			m.sampleInto(m.previous, f, gpu, uuid, id)
		}
	}
	time.Sleep(minGPMGap - time.Since(m.sampledAt))

	current := map[string]nvml.GpmSample{}
	measured := map[string]int64{}
	for uuid, id := range instances {
		m.sampleInto(current, f, gpu, uuid, id)
		if busy, ok := busyBetween(m.previous[uuid], current[uuid]); ok {
			measured[uuid] = busy
		}
	}
	m.close()
	m.previous = current
	return measured
}

func (m *gpmMeter) sampleInto(samples map[string]nvml.GpmSample, f *faults, gpu nvml.Device, uuid string, id int) {
	sample, ret := call(f, "nvmlGpmSampleAlloc", nvml.GpmSampleAlloc)
	if ret != nvml.SUCCESS {
		return
	}
	if gpu.GpmMigSampleGet(id, sample) != nvml.SUCCESS {
		_ = sample.Free()
		return
	}
	samples[uuid], m.sampledAt = sample, time.Now()
}

func busyBetween(from, to nvml.GpmSample) (int64, bool) {
	if from == nil || to == nil {
		return 0, false
	}
	query := nvml.GpmMetricsGetType{NumMetrics: 1, Sample1: from, Sample2: to}
	metric := &query.Metrics[0]
	metric.MetricId = uint32(nvml.GPM_METRIC_GRAPHICS_UTIL)
	if nvml.GpmMetricsGet(&query) != nvml.SUCCESS || nvml.Return(metric.NvmlReturn) != nvml.SUCCESS {
		return 0, false
	}
	// Counters can overshoot a little, and NaN fails the comparison.
	return percentToShare(min(metric.Value, 100)), metric.Value >= 0
}

// close frees the samples held.
func (m *gpmMeter) close() {
	for _, sample := range m.previous {
		_ = sample.Free()
	}
	m.previous = nil
}
