package main

import (
	"time"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// object is a JSON object, in which a nil pointer is an unknown reading.
type object = map[string]any

const (
	ticksPerSecond  = 100
	microsPerSecond = 1e6
)

// describe puts a snapshot in the form that `once` prints.
func describe(s *snapshot.Snapshot) object {
	out := describeHost(snapshot.Item{Readings: s.Find(frame.Key{Kind: snapshot.Host})})
	out["time"] = time.UnixMilli(s.Time).UTC()
	out["gpus"] = s.GPUReports()
	out["disks"] = each(s.Items(snapshot.Filesystem), describeFilesystem)
	out["workloads"] = each(s.Items(snapshot.Workload), describeWorkload)
	out["directories"] = each(s.Items(snapshot.Directory), describeDirectory)
	for _, service := range s.Items(snapshot.Service) {
		out["service"] = describeService(service)
	}
	collectors := object{}
	for _, c := range s.Items(snapshot.Collector) {
		collectors[c.ID] = object{"state": c.State.String(), "detail": text(c.Detail), "version": text(c.Model)}
	}
	out["collectors"] = collectors
	return out
}

func describeHost(h snapshot.Item) object {
	seconds := object{}
	for i, mode := range []string{"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"} {
		seconds[mode] = h.Scaled(snapshot.HostCPUUser+frame.Column(i), ticksPerSecond)
	}
	return object{
		"cpu": object{"count": h.Optional(snapshot.HostCPUs), "seconds": seconds},
		"memory": object{
			"total_bytes":     h.Optional(snapshot.HostMemoryTotalBytes),
			"used_bytes":      known(snapshot.MemoryUsed(h.Readings)),
			"available_bytes": h.Optional(snapshot.HostMemoryAvailableBytes),
			"cached_bytes":    h.Optional(snapshot.HostMemoryCachedBytes),
			"zfs_cache_bytes": h.Optional(snapshot.HostZFSCacheBytes),
		},
		"swap": object{"total_bytes": h.Optional(snapshot.HostSwapTotalBytes), "used_bytes": known(snapshot.SwapUsed(h.Readings))},
		"disk_traffic": object{
			"read_bytes":    h.Optional(snapshot.HostDiskReadBytes),
			"written_bytes": h.Optional(snapshot.HostDiskWrittenBytes),
			"reads":         h.Optional(snapshot.HostDiskReads),
			"writes":        h.Optional(snapshot.HostDiskWrites),
		},
		"network": object{
			"received_bytes":   h.Optional(snapshot.HostNetworkReceivedBytes),
			"sent_bytes":       h.Optional(snapshot.HostNetworkSentBytes),
			"received_packets": h.Optional(snapshot.HostNetworkReceivedPackets),
			"sent_packets":     h.Optional(snapshot.HostNetworkSentPackets),
			"errors":           h.Optional(snapshot.HostNetworkErrors),
			"drops":            h.Optional(snapshot.HostNetworkDrops),
		},
		"pressure": object{
			"cpu_some_seconds":    h.Scaled(snapshot.HostCPUSomeStallMicros, microsPerSecond),
			"memory_some_seconds": h.Scaled(snapshot.HostMemorySomeStallMicros, microsPerSecond),
			"memory_full_seconds": h.Scaled(snapshot.HostMemoryFullStallMicros, microsPerSecond),
			"io_some_seconds":     h.Scaled(snapshot.HostIOSomeStallMicros, microsPerSecond),
			"io_full_seconds":     h.Scaled(snapshot.HostIOFullStallMicros, microsPerSecond),
		},
	}
}

func describeFilesystem(fs snapshot.Item) object {
	return object{
		"mount": fs.ID, "type": fs.Model, "device": fs.Device, "state": fs.State.String(),
		"total_bytes": fs.Optional(snapshot.FilesystemTotalBytes),
		"used_bytes":  fs.Optional(snapshot.FilesystemUsedBytes),
		"free_bytes":  fs.Optional(snapshot.FilesystemFreeBytes),
		"inodes":      fs.Optional(snapshot.FilesystemInodes),
		"inodes_used": fs.Optional(snapshot.FilesystemInodesUsed),
	}
}

func describeDirectory(d snapshot.Item) object {
	use, path := snapshot.SplitDirectoryID(d.ID)
	return object{
		"use": use, "path": path, "state": d.State.String(), "detail": text(d.Detail),
		"total_bytes": d.Optional(snapshot.FilesystemTotalBytes),
		"used_bytes":  d.Optional(snapshot.FilesystemUsedBytes),
		"free_bytes":  d.Optional(snapshot.FilesystemFreeBytes),
	}
}

func describeService(s snapshot.Item) object {
	return object{
		"state": s.State.String(), "detail": text(s.Detail),
		"requests":   s.Scaled(snapshot.ServiceRequests, 1000),
		"writes":     s.Scaled(snapshot.ServiceWrites, 1000),
		"generation": s.Optional(snapshot.ServiceGeneration),
		"in_service": s.Optional(snapshot.ServiceInService),
	}
}

func describeWorkload(w snapshot.Item) object {
	kind, id := snapshot.SplitWorkloadID(w.ID)
	return object{
		"kind": kind, "id": id, "name": text(w.Name), "labels": w.Labels, "user": text(w.User), "groups": w.Groups,
		"cpu_seconds":        w.Scaled(snapshot.WorkloadCPUMicros, microsPerSecond),
		"cpu_limit":          limit(w.Scaled(snapshot.WorkloadCPULimit, snapshot.Whole)),
		"throttled_periods":  w.Optional(snapshot.WorkloadThrottledPeriods),
		"throttled_seconds":  w.Scaled(snapshot.WorkloadThrottledMicros, microsPerSecond),
		"memory_bytes":       w.Optional(snapshot.WorkloadMemoryBytes),
		"anonymous_bytes":    w.Optional(snapshot.WorkloadAnonymousBytes),
		"shared_bytes":       w.Optional(snapshot.WorkloadSharedBytes),
		"peak_memory_bytes":  w.Optional(snapshot.WorkloadPeakMemoryBytes),
		"memory_limit_bytes": limit(w.Optional(snapshot.WorkloadMemoryLimitBytes)),
		"oom_kills":          w.Optional(snapshot.WorkloadOOMKills),
		"gpus_held":          w.Scaled(snapshot.WorkloadGPUHeld, snapshot.Whole),
		"gpu_utilization":    w.Scaled(snapshot.WorkloadGPUBusy, snapshot.Whole),
		"gpu_memory_bytes":   w.Optional(snapshot.WorkloadGPUMemoryBytes),
	}
}

func each(items []snapshot.Item, f func(snapshot.Item) object) []object {
	objects := make([]object, len(items))
	for i, item := range items {
		objects[i] = f(item)
	}
	return objects
}

func known(v int64, ok bool) *int64 {
	if !ok {
		return nil
	}
	return &v
}

func text(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// limit shows no limit as null, which cannot be mistaken for a limit of zero.
func limit[T int64 | float64](v *T) *T {
	if v != nil && *v == snapshot.Unlimited {
		return nil
	}
	return v
}
