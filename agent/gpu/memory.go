package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// readMemory records the memory of a GPU or MIG instance. If that has no
// memory of its own, it records nothing and reports so.
func readMemory(f *faults, handle nvml.Device, v values) (unified bool) {
	memory, ret := call(f, "nvmlDeviceGetMemoryInfo_v2", handle.GetMemoryInfo_v2)
	knowsReserved := ret == nvml.SUCCESS
	if !knowsReserved {
		// The older call counts the driver's reservation as used.
		var older nvml.Memory
		if older, ret = call(f, "nvmlDeviceGetMemoryInfo", handle.GetMemoryInfo); ret != nvml.SUCCESS {
			return ret == nvml.ERROR_NOT_SUPPORTED
		}
		memory.Total, memory.Used = older.Total, older.Used
	}
	if isHostMemory(memory.Total) {
		return true
	}
	v.set(snapshot.GPUMemoryTotalBytes, memory.Total)
	v.set(snapshot.GPUMemoryUsedBytes, memory.Used)
	if knowsReserved {
		v.set(snapshot.GPUMemoryReservedBytes, memory.Reserved)
	}
	return false
}

// isHostMemory recognises an integrated GPU that answers with the host's figures.
func isHostMemory(totalBytes uint64) bool {
	var host unix.Sysinfo_t
	return unix.Sysinfo(&host) == nil && totalBytes == host.Totalram*uint64(host.Unit)
}
