package history

import (
	"math"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Measure is a level or rate that is derived from readings and rolled up.
type Measure struct {
	Name    string  // Ends in its unit, unless it is a ratio.
	perUnit float64 // How many stored steps make one unit.
	read    func(load.Change) (int64, bool)
}

func (m Measure) value(stored float64) float64 { return stored / m.perUnit }

const (
	millionths = snapshot.Whole
	// Coarser steps for bytes keep an hour's sum of value × milliseconds within 63 bits.
	kib, mib    = 1 << 10, 1 << 20
	maxValue    = math.MaxInt64 / hour
	maxMeasures = 11
)

// A measure's position is its number in storage: add new ones at the end.
var detailMeasures = map[frame.Kind][]Measure{
	snapshot.Host: {
		{"cpu_iowait", millionths, func(c load.Change) (int64, bool) { s, ok := c.CPU(); return s.IOWait, ok }},
		{"cpu_steal", millionths, func(c load.Change) (int64, bool) { s, ok := c.CPU(); return s.Steal, ok }},
		{"swap_used_bytes", 1.0 / kib, func(c load.Change) (int64, bool) {
			used, ok := snapshot.SwapUsed(c.Readings)
			return used / kib, ok
		}},
		traffic("disk_read_bytes_per_second", snapshot.HostDiskReadBytes),
		traffic("disk_written_bytes_per_second", snapshot.HostDiskWrittenBytes),
		traffic("network_received_bytes_per_second", snapshot.HostNetworkReceivedBytes),
		traffic("network_sent_bytes_per_second", snapshot.HostNetworkSentBytes),
		stall("cpu_pressure", snapshot.HostCPUSomeStallMicros),
		stall("memory_pressure", snapshot.HostMemorySomeStallMicros),
		stall("io_pressure", snapshot.HostIOSomeStallMicros),
	},
	snapshot.Filesystem: {
		{"disk", millionths, func(c load.Change) (int64, bool) { return load.FilesystemFull(c.Readings) }},
		bytesIn(mib, "used_bytes", snapshot.FilesystemUsedBytes),
	},
	snapshot.GPU:         gpuMeasures,
	snapshot.MIGInstance: gpuMeasures,
	snapshot.Workload: {
		{"cpu_cores", millionths, func(c load.Change) (int64, bool) {
			return c.RateWhile(snapshot.WorkloadCPUMicros, snapshot.WorkloadInstance)
		}},
		bytesIn(kib, "memory_bytes", snapshot.WorkloadMemoryBytes),
		gauge("gpu_devices", millionths, snapshot.WorkloadGPUBusy),
		bytesIn(kib, "gpu_memory_bytes", snapshot.WorkloadGPUMemoryBytes),
	},
}

var gpuMeasures = []Measure{
	gauge("gpu", millionths, snapshot.GPUBusy),
	bytesIn(kib, "gpu_memory_bytes", snapshot.GPUMemoryUsedBytes),
	gauge("power_watts", 1000, snapshot.GPUPowerMilliwatts),
	gauge("temperature_celsius", 1, snapshot.GPUTemperatureCelsius),
}

func gauge(name string, perUnit float64, column frame.Column) Measure {
	return Measure{name, perUnit, func(c load.Change) (int64, bool) { return c.Get(column) }}
}

func bytesIn(unit int64, name string, column frame.Column) Measure {
	return Measure{name, 1 / float64(unit), func(c load.Change) (int64, bool) {
		v, ok := c.Get(column)
		return v / unit, ok
	}}
}

func traffic(name string, counter frame.Column) Measure {
	return Measure{name, 1, func(c load.Change) (int64, bool) { return c.RateWhile(counter, snapshot.HostDeviceSet) }}
}

func stall(name string, counter frame.Column) Measure {
	return Measure{name, millionths, func(c load.Change) (int64, bool) { return c.Rate(counter) }}
}

// NodeLoad is the part that stands for a node's load. Its measures are the five
// dimensions, then those below.
var NodeLoad = frame.Key{Kind: snapshot.Host, ID: "load"}

const (
	// The two GPU dimensions again, with every device counted.
	everyGPU = int(load.Dimensions) + iota
	everyGPUMemory
	// The service's rates, in thousandths, and its generation.
	requests
	writes
	serviceGeneration
	// Known only while there is one, so that it seldom takes any room.
	disturbance
)

// The disturbances. The greater hides the lesser within a minute, and leaves it out too.
const (
	unsteady = 1 + iota
	started
)

// Measures returns what history has for a part.
func Measures(part frame.Key) []Measure {
	if part != NodeLoad {
		return detailMeasures[part.Kind]
	}
	measures := make([]Measure, load.Dimensions)
	for d := range load.Dimensions {
		measures[d] = Measure{Name: string(d.Resource()), perUnit: millionths}
	}
	return measures
}

// sample is one part's measures at one row. A measure is the sum over count
// things, and unknown if count is 0.
type sample [maxMeasures]struct{ value, count int64 }

func loadSample(step load.Step) (s sample) {
	shares := step.Sample()
	for d := range load.Dimensions {
		s[d].value, s[d].count = shares[d].Highest, min(shares[d].Count, 1)
	}
	s[everyGPU].value, s[everyGPU].count = shares[load.GPU].Sum, shares[load.GPU].Count
	s[everyGPUMemory].value, s[everyGPUMemory].count = shares[load.GPUMemory].Sum, shares[load.GPUMemory].Count

	service := step.Service()
	if service.HasRates {
		s.set(requests, int64(math.Round(min(1000*service.Requests, float64(maxValue)))))
		s.set(writes, int64(math.Round(min(1000*service.Writes, float64(maxValue)))))
	}
	if service.HasGeneration {
		s.set(serviceGeneration, service.Generation)
	}
	if service.Started {
		s.set(disturbance, started)
	} else if service.Unsteady {
		s.set(disturbance, unsteady)
	}
	return s
}

func (s *sample) set(measure int, value int64) {
	s[measure].value, s[measure].count = min(value, maxValue), 1
}

// stepTo pairs a row with the one before it, and returns the time that the row
// speaks for. Spans never overlap, and a missing row leaves a gap.
func stepTo(before, row block.Row) (load.Step, Span) {
	if row.Time-before.Time > reach {
		before = block.Row{}
	}
	length, _ := row.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampSpanMillis)
	return load.Between(before.Frame, row.Frame), Span{max(row.Time-min(length, reach), before.Time), row.Time}
}
