package gpu

import (
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// pollPeriod is how often a GPU is polled between readings. It is the longest
// period that the driver averages over, and well within its sample buffers.
const pollPeriod = time.Second

// device reads one GPU. It belongs to one goroutine.
type device struct {
	index    int
	handle   nvml.Device // Nil until the GPU is identified.
	identity part        // What never changes, read once.
	faults   faults      // Since the last report.
	polledAt time.Time

	activity activity
	energy   energyMeter
	xids     xidCounter
	gpm      gpmMeter
}

// identify finds the GPU's handle and lasting facts, and starts its meters.
func (d *device) identify() *deviceReport {
	handle, ret := nvml.DeviceGetHandleByIndex(d.index)
	if ret != nvml.SUCCESS {
		return &deviceReport{Index: d.index, Health: diagnose(ret)}
	}
	f := &d.faults
	uuid, ret := call(f, "nvmlDeviceGetUUID", handle.GetUUID)
	if ret != nvml.SUCCESS {
		return &deviceReport{Index: d.index, Health: diagnose(ret)}
	}
	model, _ := call(f, "nvmlDeviceGetName", handle.GetName)
	pci, _ := call(f, "nvmlDeviceGetPciInfo", handle.GetPciInfo)

	d.handle = handle
	d.identity = newPart(snapshot.GPU, uuid, snapshot.Facts{Model: model, Device: busID(pci)})
	d.identity.Values[snapshot.GPUIndex] = int64(d.index)
	record(f, d.identity.Values, snapshot.GPUMinor, "nvmlDeviceGetMinorNumber", handle.GetMinorNumber)

	// Starting in the past gives the first reading something to average.
	d.polledAt = time.Now().Add(-pollPeriod)
	d.activity.start(d.polledAt)
	d.xids.register(f, handle)
	return &deviceReport{Index: d.index, UUID: uuid, Parts: []part{d.identity}}
}

func busID(pci nvml.PciInfo) string {
	var id strings.Builder
	for _, c := range pci.BusId {
		if c == 0 {
			break
		}
		id.WriteByte(byte(c))
	}
	return id.String()
}

// poll gathers what the driver would forget before the next reading.
func (d *device) poll() {
	if d.handle == nil {
		return
	}
	now := time.Now()
	elapsed := now.Sub(d.polledAt)
	d.polledAt = now
	d.xids.poll()
	d.activity.poll(&d.faults, d.handle, elapsed)
	d.energy.poll(&d.faults, d.handle, elapsed)
}

// read reports the GPU now, with averages over the time since the last call.
func (d *device) read() *deviceReport {
	if d.handle == nil {
		if report := d.identify(); !report.Health.ok() {
			return report
		}
	}
	d.poll()
	gpu := d.identity.clone()
	d.readSensors(&gpu)
	users := d.readUse(&gpu)

	// One failed call costs its own reading, unless nothing of use is left.
	_, knowsBusy := gpu.Values[snapshot.GPUBusy]
	_, knowsMemory := gpu.Values[snapshot.GPUMemoryUsedBytes]
	report := &deviceReport{Index: d.index, UUID: gpu.Key.ID}
	if d.faults.lost() || d.faults.worst != nvml.SUCCESS && !knowsBusy && !knowsMemory {
		report.Health = diagnose(d.faults.worst)
	} else {
		report.Parts = append([]part{gpu}, users...)
	}
	d.faults = faults{}
	return report
}

func (d *device) readSensors(gpu *part) {
	f, v := &d.faults, gpu.Values
	record(f, v, snapshot.GPUPowerMilliwatts, "nvmlDeviceGetPowerUsage", d.handle.GetPowerUsage)
	record(f, v, snapshot.GPUPowerLimitMilliwatts, "nvmlDeviceGetEnforcedPowerLimit", d.handle.GetEnforcedPowerLimit)
	record(f, v, snapshot.GPUTemperatureCelsius, "nvmlDeviceGetTemperature", func() (uint32, nvml.Return) {
		return d.handle.GetTemperature(nvml.TEMPERATURE_GPU)
	})
	recordECC := func(column frame.Column, kind nvml.MemoryErrorType) {
		record(f, v, column, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) {
			return d.handle.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
		})
	}
	recordECC(snapshot.GPUCorrectedErrors, nvml.MEMORY_ERROR_TYPE_CORRECTED)
	recordECC(snapshot.GPUUncorrectedErrors, nvml.MEMORY_ERROR_TYPE_UNCORRECTED)
	d.energy.read(f, d.handle, gpu)
	d.xids.read(v)
}

// readUse sets the GPU's busy share and memory, and returns its MIG instances
// and processes.
func (d *device) readUse(gpu *part) []part {
	f := &d.faults
	span := d.activity.take()
	unified := readMemory(f, d.handle, gpu.Values)
	if migEnabled(f, d.handle) {
		return d.readMIG(gpu)
	}

	if busy, ok := span.deviceBusy(); ok {
		gpu.Values[snapshot.GPUBusy] = busy
	}
	processes, listed := listProcesses(f, d.handle)
	if unified {
		gpu.Facts.Notes |= snapshot.UnifiedMemory
		if listed {
			gpu.Values.set(snapshot.GPUMemoryUsedBytes, processes.memoryBytes())
		}
	}
	return processes.parts(gpu.Key.ID, span)
}

func (d *device) close() {
	d.xids.close()
	d.gpm.close()
}
