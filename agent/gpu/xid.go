package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// maxEventsPerPoll keeps a storm of errors from looking like a hang.
const maxEventsPerPoll = 100

// xidCounter counts the XID errors that the driver delivers for one GPU from
// the moment of registration.
type xidCounter struct {
	events      nvml.EventSet // Nil if the GPU delivers none.
	count, last uint64
}

func (x *xidCounter) register(f *faults, handle nvml.Device) {
	if !has("nvmlDeviceRegisterEvents", "nvmlEventSetWait", "nvmlEventSetFree") {
		return
	}
	x.events, _ = call(f, "nvmlEventSetCreate", nvml.EventSetCreate)
	if x.events != nil && handle.RegisterEvents(nvml.EventTypeXidCriticalError, x.events) != nvml.SUCCESS {
		x.close()
	}
}

// poll takes the events that the driver has queued. A wait that returns early
// only leaves them for the next poll.
func (x *xidCounter) poll() {
	if x.events == nil {
		return
	}
	for range maxEventsPerPoll {
		// An error here may be about any GPU, so it is not held against this one.
		event, ret := x.events.Wait(0)
		if ret != nvml.SUCCESS {
			return
		}
		x.count++
		x.last = event.EventData
	}
}

func (x *xidCounter) read(v values) {
	if x.events != nil {
		v.set(snapshot.GPUXIDErrors, x.count)
	}
	if x.count > 0 {
		v.set(snapshot.GPULastXID, x.last)
	}
}

func (x *xidCounter) close() {
	if x.events != nil {
		_ = x.events.Free()
		x.events = nil
	}
}
