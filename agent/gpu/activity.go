package gpu

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// activity follows how busy a GPU and its processes are. The driver's own
// figure covers a second at most, which says little about a whole interval.
type activity struct {
	span                        span
	deviceCursor, processCursor cursor
}

// span is the activity between two readings. Its sums are of percentages
// weighted by the seconds they stand for. Time in which the driver gave no
// figure is left out, rather than counted as idle.
type span struct {
	deviceSum, deviceSeconds float64
	processSums              map[uint32]float64
	processSeconds           float64
}

func (s span) deviceBusy() (int64, bool) { return meanShare(s.deviceSum, s.deviceSeconds) }

// processBusy is unknown if the GPU worked and the driver sampled no process,
// since it gives the same answer for having no samples as for an idle GPU.
func (s span) processBusy(pid uint32) (int64, bool) {
	if s.deviceSum > 0 && len(s.processSums) == 0 {
		return 0, false
	}
	return meanShare(s.processSums[pid], s.processSeconds)
}

func meanShare(sum, seconds float64) (int64, bool) {
	if seconds == 0 {
		return 0, false
	}
	return percentToShare(sum / seconds), true
}

func percentToShare(percent float64) int64 {
	return int64(math.Round(percent * snapshot.Whole / 100))
}

// cursor is the time of the newest sample seen, in microseconds of wall time. Rows
// that are no newer are skipped here too: a buffer can come back with blank ones.
type cursor uint64

func (c *cursor) advance(timestamp uint64) { *c = max(*c, cursor(timestamp)) }

// rewindTo undoes a junk timestamp or a clock set back, either of which would
// hide every sample until the cursor's time came.
func (c *cursor) rewindTo(t time.Time) { *c = min(*c, cursor(t.UnixMicro())) }

// mean is the plain average of the samples of one poll.
type mean struct{ sum, count float64 }

func (m mean) with(percent uint32) mean { return mean{m.sum + float64(percent), m.count + 1} }

func (m mean) value() float64 { return m.sum / m.count }

func (a *activity) start(from time.Time) {
	a.deviceCursor = cursor(from.UnixMicro())
	a.processCursor = a.deviceCursor
	a.take()
}

// take returns the activity since the previous call.
func (a *activity) take() span {
	taken := a.span
	a.span = span{processSums: map[uint32]float64{}}
	return taken
}

func (a *activity) poll(f *faults, handle nvml.Device, elapsed time.Duration) {
	seconds := elapsed.Seconds()
	if percent, ok := a.pollDevice(f, handle); ok {
		a.span.deviceSum += percent * seconds
		a.span.deviceSeconds += seconds
	}
	if means, ok := a.pollProcesses(f, handle); ok {
		for pid, m := range means {
			a.span.processSums[pid] += m.value() * seconds
		}
		a.span.processSeconds += seconds
	}
	now := time.Now()
	a.deviceCursor.rewindTo(now)
	a.processCursor.rewindTo(now)
}

// pollDevice prefers the driver's sample buffer, which leaves no gaps. Some
// devices have none, and some let it run dry while idle.
func (a *activity) pollDevice(f *faults, handle nvml.Device) (percent float64, ok bool) {
	samples, _ := call(f, "nvmlDeviceGetSamples", func() ([]nvml.Sample, nvml.Return) {
		_, samples, ret := handle.GetSamples(nvml.GPU_UTILIZATION_SAMPLES, uint64(a.deviceCursor))
		return samples, ret
	})
	var m mean
	since := a.deviceCursor
	for _, s := range samples {
		if value := binary.NativeEndian.Uint32(s.SampleValue[:]); cursor(s.TimeStamp) > since && value <= 100 {
			m = m.with(value)
			a.deviceCursor.advance(s.TimeStamp)
		}
	}
	if m.count > 0 {
		return m.value(), true
	}
	rates, ret := call(f, "nvmlDeviceGetUtilizationRates", handle.GetUtilizationRates)
	return float64(rates.Gpu), ret == nvml.SUCCESS && rates.Gpu <= 100
}

// pollProcesses returns the processes that were active. Junk rows with a
// made-up pid get through, but nothing ever asks for that pid.
func (a *activity) pollProcesses(f *faults, handle nvml.Device) (map[uint32]mean, bool) {
	samples, ret := call(f, "nvmlDeviceGetProcessUtilization", func() (_ []nvml.ProcessUtilizationSample, ret nvml.Return) {
		// The binding slices its buffer by the count that the driver returns,
		// and so panics if that has grown since it asked for the size.
		defer func() {
			if recover() != nil {
				ret = nvml.ERROR_INSUFFICIENT_SIZE
			}
		}()
		return handle.GetProcessUtilization(uint64(a.processCursor))
	})
	means, since := map[uint32]mean{}, a.processCursor
	for _, s := range samples {
		if cursor(s.TimeStamp) > since && s.SmUtil <= 100 {
			means[s.Pid] = means[s.Pid].with(s.SmUtil)
			a.processCursor.advance(s.TimeStamp)
		}
	}
	return means, ret == nvml.SUCCESS || ret == nvml.ERROR_NOT_FOUND // Not found means idle.
}
