package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/snapshot"
)

func migEnabled(f *faults, handle nvml.Device) bool {
	mode, _ := call(f, "nvmlDeviceGetMigMode", func() (int, nvml.Return) {
		current, _, ret := handle.GetMigMode()
		return current, ret
	})
	return mode == nvml.DEVICE_MIG_ENABLE
}

// readMIG returns the GPU's instances and their processes. It finds them anew
// each time, because handles go stale when the GPU is divided differently.
func (d *device) readMIG(gpu *part) []part {
	gpu.Facts.Notes |= snapshot.MIGEnabled
	f := &d.faults
	var instances []part
	gpuInstanceIDs := map[string]int{}
	all := processes{}

	// A GPU can have as many instances as it has compute slices.
	sliceCount, _ := call(f, "nvmlDeviceGetMaxMigDeviceCount", d.handle.GetMaxMigDeviceCount)
	for index := range sliceCount {
		handle, ret := call(f, "nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			return d.handle.GetMigDeviceHandleByIndex(index)
		})
		if ret != nvml.SUCCESS {
			continue
		}
		uuid, ret := call(f, "nvmlDeviceGetUUID", handle.GetUUID)
		if ret != nvml.SUCCESS {
			continue
		}
		model, _ := call(f, "nvmlDeviceGetName", handle.GetName)
		instance := newPart(snapshot.MIGInstance, uuid, snapshot.Facts{Model: model, Parent: gpu.Key.ID})
		instance.Values[snapshot.GPUIndex] = int64(index)
		readMemory(f, handle, instance.Values)
		if size, ret := call(f, "nvmlDeviceGetAttributes", handle.GetAttributes); ret == nvml.SUCCESS {
			instance.Values[snapshot.GPUFraction] = snapshot.Whole * int64(size.ComputeInstanceSliceCount) / int64(sliceCount)
		}
		if id, ret := call(f, "nvmlDeviceGetGpuInstanceId", handle.GetGpuInstanceId); ret == nvml.SUCCESS {
			gpuInstanceIDs[uuid] = id
		}
		found, _ := listProcesses(f, handle)
		all.addInstance(uuid, found)
		instances = append(instances, instance)
	}

	measured := d.gpm.measure(f, d.handle, gpuInstanceIDs)
	for _, instance := range instances {
		if busy, ok := measured[instance.Key.ID]; ok {
			instance.Values[snapshot.GPUBusy] = busy
		}
	}
	if busy, ok := busyOfInstances(instances); ok {
		gpu.Values[snapshot.GPUBusy] = busy
	}
	return append(instances, all.parts(gpu.Key.ID, span{})...) // NVML has no process samples under MIG.
}

// busyOfInstances stands in for the figure that NVML does not give for a
// divided GPU: each instance counts by its size.
func busyOfInstances(instances []part) (int64, bool) {
	var total int64
	for _, instance := range instances {
		busy, ok := busyOfWhole(instance.item())
		if !ok {
			return 0, false
		}
		total += busy
	}
	return min(total, snapshot.Whole), len(instances) > 0
}

// fractionOfWhole returns how much of its GPU a GPU or MIG instance is.
func fractionOfWhole(item snapshot.Item) (int64, bool) {
	if item.Kind == snapshot.GPU {
		return snapshot.Whole, true
	}
	return item.Get(snapshot.GPUFraction)
}

// busyOfWhole returns the busy share of a GPU or MIG instance as a share of
// the whole GPU.
func busyOfWhole(item snapshot.Item) (int64, bool) {
	busy, knowsBusy := item.Get(snapshot.GPUBusy)
	fraction, knowsFraction := fractionOfWhole(item)
	return busy * fraction / snapshot.Whole, knowsBusy && knowsFraction
}
