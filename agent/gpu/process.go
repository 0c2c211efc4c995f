package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// process is one process that has a context on a GPU.
type process struct {
	memoryBytes uint64 // At least implausible if unknown.
	mpsClient   bool
	instance    string // The UUID of its MIG instance, if any.
}

// processes are those of one GPU, by pid.
type processes map[uint32]process

// listProcesses merges NVML's three lists for a GPU or MIG instance, and
// reports whether any of them could be read.
func listProcesses(f *faults, handle nvml.Device) (found processes, listed bool) {
	found = processes{}
	merge := func(function string, list func() ([]nvml.ProcessInfo, nvml.Return), mps bool) {
		rows, ret := call(f, function, list)
		listed = listed || ret == nvml.SUCCESS
		for _, row := range rows {
			// Each list gives all of a process's memory, so they are not added.
			p, seen := found[row.Pid]
			if !seen || p.memoryBytes >= implausible {
				p.memoryBytes = row.UsedGpuMemory
			}
			p.mpsClient = p.mpsClient || mps
			found[row.Pid] = p
		}
	}
	merge("nvmlDeviceGetComputeRunningProcesses", handle.GetComputeRunningProcesses, false)
	merge("nvmlDeviceGetGraphicsRunningProcesses", handle.GetGraphicsRunningProcesses, false)
	merge("nvmlDeviceGetMPSComputeRunningProcesses", handle.GetMPSComputeRunningProcesses, true)
	return found, listed
}

// addInstance adds the processes of a MIG instance. One that uses several
// instances of the GPU is placed on the last, with its memory on all of them.
func (ps processes) addInstance(uuid string, found processes) {
	for pid, p := range found {
		p.instance = uuid
		p.memoryBytes = addBytes(p.memoryBytes, ps[pid].memoryBytes)
		ps[pid] = p
	}
}

// memoryBytes is implausible if that of any process is unknown.
func (ps processes) memoryBytes() (total uint64) {
	for _, p := range ps {
		total = addBytes(total, p.memoryBytes)
	}
	return total
}

// addBytes keeps an unknown amount from wrapping round into a known one.
func addBytes(a, b uint64) uint64 { return min(a, implausible) + min(b, implausible) }

func (ps processes) parts(uuid string, activity span) []part {
	var notes snapshot.Notes
	for _, p := range ps {
		if p.mpsClient {
			notes = snapshot.SharedByMPS // On all, since NVML does not say which is the server.
		}
	}
	parts := make([]part, 0, len(ps))
	for pid, p := range ps {
		part := newPart(snapshot.GPUProcess, snapshot.GPUProcessID(uuid, int(pid)), snapshot.Facts{Device: p.instance, Notes: notes})
		part.Values.set(snapshot.ShareMemoryBytes, p.memoryBytes)
		// An MPS client that seems idle may be busy through its server.
		if busy, ok := activity.processBusy(pid); ok && (busy > 0 || !p.mpsClient) {
			part.Values[snapshot.ShareBusy] = busy
		}
		parts = append(parts, part)
	}
	return parts
}
