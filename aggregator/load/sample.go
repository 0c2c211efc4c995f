package load

import (
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// BusyThreshold is the share of its time from which a GPU counts as busy.
const BusyThreshold = snapshot.Whole / 20

// Ratio turns millionths into a ratio.
func Ratio(millionths int64) float64 { return float64(millionths) / snapshot.Whole }

// Shares summarises, in millionths, the things measured in one dimension: the
// devices for the GPU dimensions, and the node alone for the others.
type Shares struct{ Highest, Sum, Count int64 }

func (s *Shares) add(share int64, known bool) {
	if known {
		share = min(share, snapshot.Whole)
		s.Highest, s.Sum, s.Count = max(s.Highest, share), s.Sum+share, s.Count+1
	}
}

// Sample is what one snapshot says of a node's load.
type Sample [Dimensions]Shares

// Load returns the node's load. Taking the highest keeps one full device from
// hiding among empty ones.
func (s Sample) Load() Load {
	var l Load
	for d := range Dimensions {
		if s[d].Count > 0 {
			l.Set(d, Ratio(s[d].Highest))
		}
	}
	return l
}

// Sample measures the node's load over the step.
func (s Step) Sample() Sample {
	var sample Sample
	host := s.Host()
	cpu, ok := host.CPU()
	sample[CPU].add(cpu.Busy, ok)
	if used, ok := snapshot.MemoryUsed(host.Readings); ok {
		total, _ := host.Get(snapshot.HostMemoryTotalBytes)
		sample[Memory].add(scale(used, snapshot.Whole, total))
	}

	var disks Shares
	for _, fs := range s.After.OfKind(snapshot.Filesystem) {
		if isWorkspace(fs) {
			disks.add(FilesystemFull(fs))
		}
	}
	sample[Disk].add(disks.Highest, disks.Count > 0)

	for _, gpu := range s.After.OfKind(snapshot.GPU) {
		sample[GPU].add(gpu.Get(snapshot.GPUBusy))
		sample[GPUMemory].add(GPUMemoryFull(gpu))
	}
	return sample
}

// Needs returns the columns that Sample and Service read from parts of a kind.
func Needs(kind frame.Kind) frame.ColumnSet {
	switch kind {
	case snapshot.Stamp:
		return frame.Columns(snapshot.StampBoot, snapshot.StampUptimeMillis, snapshot.StampSpanMillis)
	case snapshot.Host:
		return 1<<(snapshot.HostMemoryAvailableBytes+1) - 1
	case snapshot.Filesystem:
		return frame.Columns(snapshot.FilesystemUsedBytes, snapshot.FilesystemFreeBytes, snapshot.FilesystemWorkspace)
	case snapshot.GPU:
		return frame.Columns(snapshot.GPUBusy, snapshot.GPUMemoryUsedBytes, snapshot.GPUMemoryTotalBytes)
	case snapshot.Service:
		return frame.Columns(snapshot.ServiceRequests, snapshot.ServiceWrites, snapshot.ServiceGeneration, snapshot.ServiceInService)
	default:
		return 0
	}
}

// FilesystemFull returns the share that df shows, which leaves out reserved blocks.
func FilesystemFull(fs frame.Readings) (int64, bool) {
	used, knowsUsed := fs.Get(snapshot.FilesystemUsedBytes)
	free, knowsFree := fs.Get(snapshot.FilesystemFreeBytes)
	share, ok := scale(used, snapshot.Whole, resource.Sum(used, free))
	return share, ok && knowsUsed && knowsFree
}

// GPUMemoryFull returns the share of a device's memory that is in use.
func GPUMemoryFull(gpu frame.Readings) (int64, bool) {
	used, known := gpu.Get(snapshot.GPUMemoryUsedBytes)
	total, _ := gpu.Get(snapshot.GPUMemoryTotalBytes)
	share, ok := scale(used, snapshot.Whole, total)
	return share, ok && known
}

func isWorkspace(fs frame.Readings) bool {
	flag, _ := fs.Get(snapshot.FilesystemWorkspace)
	return flag == 1
}

// Capacity returns what a node has to give. A lost GPU is not part of it.
func Capacity(s *snapshot.Snapshot) resource.Vector {
	capacity := make(resource.Vector, Dimensions)
	add := func(name resource.Name, r frame.Readings, c frame.Column) {
		if amount, ok := r.Get(c); ok {
			capacity[name] = resource.Sum(capacity[name], amount)
		}
	}
	host := s.Find(hostKey)
	if cpus, ok := host.Get(snapshot.HostCPUs); ok {
		capacity[resource.CPU], _ = scale(cpus, resource.Milli, 1)
	}
	add(resource.Memory, host, snapshot.HostMemoryTotalBytes)
	for _, fs := range s.OfKind(snapshot.Filesystem) {
		if isWorkspace(fs) {
			add(resource.Disk, fs, snapshot.FilesystemTotalBytes)
		}
	}
	for i, gpu := range s.OfKind(snapshot.GPU) {
		if s.Facts[i].State != snapshot.Lost {
			capacity[resource.GPU] += resource.Milli
			add(resource.GPUMemory, gpu, snapshot.GPUMemoryTotalBytes)
		}
	}
	return capacity
}
