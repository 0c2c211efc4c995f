package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// versioned lists the functions of which the binding calls the newest version
// that the library has.
var versioned = []string{
	"nvmlDeviceGetAttributes",
	"nvmlDeviceGetComputeRunningProcesses",
	"nvmlDeviceGetGraphicsRunningProcesses",
	"nvmlDeviceGetMPSComputeRunningProcesses",
	"nvmlDeviceGetPciInfo",
	"nvmlEventSetWait",
}

// expected lists the functions that a current driver has and whose absence
// costs a reading or its accuracy.
var expected = []string{
	"nvmlDeviceGetComputeRunningProcesses",
	"nvmlDeviceGetMemoryInfo_v2",
	"nvmlDeviceGetProcessUtilization",
	"nvmlDeviceGetSamples",
	"nvmlDeviceGetTotalEnergyConsumption",
}

// has reports whether the loaded library has all the given functions. Calling
// one that it lacks ends the process, in a way that recover cannot catch.
func has(functions ...string) bool {
	found := func(symbol string) bool { return nvml.Extensions().LookupSymbol(symbol) == nil }
	for _, name := range functions {
		newer := slices.Contains(versioned, name) && (found(name+"_v3") || found(name+"_v2"))
		if !newer && !found(name) {
			return false
		}
	}
	return true
}

// startNVML loads the library. Nothing else may be called unless it reports
// devices.
func startNVML() driverReport {
	if ret := nvml.Init(); ret != nvml.SUCCESS {
		return driverReport{Health: diagnose(ret)}
	}
	count, ret := nvml.DeviceGetCount()
	if ret != nvml.SUCCESS {
		return driverReport{Health: diagnose(ret)}
	}
	if count == 0 {
		return driverReport{Health: health{snapshot.NoDriver, "the NVIDIA driver has no GPU"}}
	}
	report := driverReport{Devices: count}
	report.Version, _ = call(new(faults), "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion)
	missing := slices.DeleteFunc(slices.Clone(expected), func(name string) bool { return has(name) })
	if len(missing) > 0 {
		report.Health = health{snapshot.OldDriver, "the driver lacks " + strings.Join(missing, ", ") + "; upgrade it to get every reading"}
	}
	return report
}

func stopNVML() {
	if has("nvmlShutdown") {
		_ = nvml.Shutdown() // The process is about to exit either way.
	}
}

// diagnose says what a failed call means to an operator.
func diagnose(ret nvml.Return) health {
	switch ret {
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return health{snapshot.NoDriver, "libnvidia-ml.so.1 was not found"}
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return health{snapshot.NoDriver, "the NVIDIA kernel module is not loaded"}
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return health{snapshot.DriverMismatch, "the NVIDIA library and kernel module differ in version; reload the module or reboot"}
	case nvml.ERROR_GPU_IS_LOST:
		return health{snapshot.Lost, "fallen off the bus; reset the GPU or reboot"}
	case nvml.ERROR_NO_PERMISSION:
		return health{snapshot.Failed, "no permission; let the agent's user open /dev/nvidia*"}
	case nvml.ERROR_UNKNOWN:
		return health{snapshot.Failed, "NVML reports an unknown error; if the agent runs in a container, restart the container"}
	}
	detail := fmt.Sprintf("NVML error %d", int32(ret))
	if has("nvmlErrorString") {
		detail += ": " + ret.Error()
	}
	return health{snapshot.Failed, detail}
}

// unsupported reports whether a call failed because this driver or device
// does not offer the reading at all.
func unsupported(ret nvml.Return) bool {
	return ret == nvml.ERROR_NOT_SUPPORTED || ret == nvml.ERROR_FUNCTION_NOT_FOUND
}

// faults keeps the gravest error among one GPU's calls.
type faults struct{ worst nvml.Return }

func (f *faults) note(ret nvml.Return) {
	routine := ret == nvml.SUCCESS || unsupported(ret) ||
		ret == nvml.ERROR_NOT_FOUND || ret == nvml.ERROR_TIMEOUT || ret == nvml.ERROR_NO_PERMISSION
	if !routine && !f.lost() {
		f.worst = ret
	}
}

func (f *faults) lost() bool { return f.worst == nvml.ERROR_GPU_IS_LOST }

// call runs get, which calls the named function, if the library has it. On any
// failure the result is the zero value, whatever the driver left in its buffer.
func call[T any](f *faults, function string, get func() (T, nvml.Return)) (T, nvml.Return) {
	var zero T
	if !has(function) {
		return zero, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	value, ret := get()
	if ret != nvml.SUCCESS {
		f.note(ret)
		return zero, ret
	}
	return value, ret
}

// record is call for a number that goes straight into a column.
func record[T int | uint32 | uint64](f *faults, v values, column frame.Column, function string, get func() (T, nvml.Return)) {
	if value, ret := call(f, function, get); ret == nvml.SUCCESS {
		v.set(column, uint64(value))
	}
}
