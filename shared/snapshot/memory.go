package snapshot

import "github.com/fleetload/fleetload/shared/frame"

// MemoryUsed returns the host's memory that is not available, as `free` does.
func MemoryUsed(host frame.Readings) (int64, bool) {
	return used(host, HostMemoryTotalBytes, HostMemoryAvailableBytes)
}

// SwapUsed returns the host's swap that is not free.
func SwapUsed(host frame.Readings) (int64, bool) {
	return used(host, HostSwapTotalBytes, HostSwapFreeBytes)
}

func used(r frame.Readings, total, left frame.Column) (int64, bool) {
	all, knowsAll := r.Get(total)
	rest, knowsRest := r.Get(left)
	return max(all-rest, 0), knowsAll && knowsRest
}
