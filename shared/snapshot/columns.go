package snapshot

import "github.com/fleetload/fleetload/shared/frame"

// Kinds and columns are stored and sent by number. Add new ones at the end of
// their list, and never reuse or reorder a number.

// The kinds of part, each with the form of its id.
const (
	Stamp       frame.Kind = iota // No id. The agent's own clocks and counts.
	Host                          // No id.
	Filesystem                    // The mount point.
	GPU                           // The device's UUID.
	MIGInstance                   // The instance's UUID.
	GPUProcess                    // See GPUProcessID.
	Workload                      // See WorkloadID.
	GPUShare                      // See GPUShareID. What one workload has of one GPU.
	Collector                     // One of the Collector names. How that reading went, in facts alone.
	Directory                     // See DirectoryID. It has a Filesystem's columns, and a State other than OK if it is bad.
	Service                       // No id. What the service on the node says of itself.
)

// Whole is 100% in columns that hold a share, and one core in CPU limits.
const Whole = 1_000_000

// Columns of the Stamp.
const (
	StampBoot         frame.Column = iota // A hash of the kernel's boot id.
	StampUptimeMillis                     // The monotonic clock.
	StampSpanMillis                       // How long before this moment the snapshot speaks for.
	StampSpoolDropped                     // A counter of snapshots that the spool could not keep.
	StampSpoolDamaged                     // A counter of damaged places found in the spool.
)

// Columns of the Host. CPU times are counters in hundredths of a second, and
// user and nice include guests. Traffic counts physical devices only.
const (
	HostCPUs frame.Column = iota
	HostCPUUser
	HostCPUNice
	HostCPUSystem
	HostCPUIdle
	HostCPUIOWait
	HostCPUIRQ
	HostCPUSoftIRQ
	HostCPUSteal
	HostMemoryTotalBytes
	HostMemoryAvailableBytes
	HostMemoryCachedBytes
	HostZFSCacheBytes // Counted as used, though most is reclaimable.
	HostSwapTotalBytes
	HostSwapFreeBytes
	HostDiskReadBytes
	HostDiskWrittenBytes
	HostDiskReads
	HostDiskWrites
	HostNetworkReceivedBytes
	HostNetworkSentBytes
	HostNetworkReceivedPackets
	HostNetworkSentPackets
	HostNetworkErrors
	HostNetworkDrops
	HostCPUSomeStallMicros
	HostMemorySomeStallMicros
	HostMemoryFullStallMicros
	HostIOSomeStallMicros
	HostIOFullStallMicros
	HostDeviceSet // A hash of the devices behind the traffic counters, which restart when it changes.
)

// Columns of a Filesystem. Reserved blocks make used + free less than total.
const (
	FilesystemTotalBytes frame.Column = iota
	FilesystemUsedBytes
	FilesystemFreeBytes
	FilesystemInodes
	FilesystemInodesUsed
	FilesystemWorkspace // 1 if it counts as the node's disk: local, writable and not for booting.
)

// Columns of a GPU or a MIGInstance.
const (
	GPUIndex frame.Column = iota // NVML's numbering, which can change at boot.
	GPUMinor                     // N in /dev/nvidiaN.
	GPUBusy                      // Share of the snapshot's span in which a kernel ran.
	GPUMemoryUsedBytes
	GPUMemoryTotalBytes    // Unknown where the GPU shares the host's memory.
	GPUMemoryReservedBytes // Unknown on drivers that count it as used.
	GPUPowerMilliwatts
	GPUPowerLimitMilliwatts
	GPUEnergyMillijoules // A counter.
	GPUTemperatureCelsius
	GPUCorrectedErrors   // A counter of ECC errors.
	GPUUncorrectedErrors // A counter of ECC errors.
	GPUXIDErrors         // A counter of the XID events seen.
	GPULastXID
	GPUFraction // For a MIGInstance, its share of the whole device.
)

// Columns of a GPUProcess or a GPUShare. Shares are of the whole device, and
// over one device they never add up to more than its own figure.
const (
	ShareBusy frame.Column = iota
	ShareMemoryBytes
	ShareHeld // GPUShare only: the device, or MIG instance, split evenly among the workloads on it or assigned it.
)

// Unlimited is the value of a limit that is known not to be set.
const Unlimited = 0

// Columns of a Workload. None includes a workload nested in it.
const (
	WorkloadInstance  frame.Column = iota // Changes when the same id starts afresh within one boot.
	WorkloadCPUMicros                     // A counter.
	WorkloadCPULimit                      // In millionths of a core: the lesser of its quota and a narrowed cpuset.
	WorkloadThrottledPeriods
	WorkloadThrottledMicros
	WorkloadMemoryBytes // The working set.
	WorkloadAnonymousBytes
	WorkloadSharedBytes
	WorkloadPeakMemoryBytes // The kernel's high-water mark, which includes page cache.
	WorkloadMemoryLimitBytes
	WorkloadOOMKills       // A counter.
	WorkloadGPUBusy        // The sum of its GPUShare parts, so Whole is one device.
	WorkloadGPUMemoryBytes // Likewise.
	WorkloadGPUHeld        // Likewise.
)

// Columns of the Service.
const (
	ServiceRequests   frame.Column = iota // A counter, in thousandths.
	ServiceWrites                         // Likewise.
	ServiceGeneration                     // Of its configuration.
	ServiceInService                      // 1 or 0.
)
