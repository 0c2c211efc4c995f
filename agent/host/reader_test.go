package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const netDevHeader = "Inter-| Receive | Transmit\n face |bytes packets\n"

func nicLine(name, received string) string {
	return name + ": " + received + " 2 3 4 0 0 0 0 50 6 7 8 0 0 0 0\n"
}

func diskLine(name, reads string) string {
	return "8 0 " + name + " " + reads + " 0 2 0 3 0 4 0 0 0 0\n"
}

func machine() treetest.Files {
	return treetest.Files{
		// 29 and 1000000000000007 do not survive a division by 100 and truncation.
		"proc/stat": "cpu  29 2 3 1000000000000007 5 6 7 8 20 1\ncpu0 1 1 1 1 1 1 1 1\ncpu1 1 1 1 1 1 1 1 1\nintr 5\n",
		"proc/meminfo": "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 300 kB\nBuffers: 10 kB\n" +
			"Cached: 700 kB\nShmem: 500 kB\nSwapTotal: 64 kB\nSwapFree: 32 kB\n",
		"proc/spl/kstat/zfs/arcstats": "name type data\nhdr_size 4 9\nsize      4    4096\n",
		"proc/diskstats":              diskLine("sda", "10") + diskLine("sda1", "10") + diskLine("dm-0", "10"),
		"proc/net/dev":                netDevHeader + nicLine("lo", "900") + nicLine("eth0", "100"),
		"proc/pressure/cpu":           "some avg10=0.00 avg60=0.00 avg300=0.00 total=11\n",
		"proc/pressure/memory":        "some avg10=0.00 total=12\nfull avg10=0.00 total=13\n",
		"proc/pressure/io":            "some avg10=0.00 total=14\nfull avg10=0.00 total=15\n",
	}
}

func open(t testing.TB, root string) *Reader {
	r := NewReader(root, Directories{})
	t.Cleanup(r.Close)
	return r
}

func read(t *testing.T, r *Reader) (host, collector snapshot.Item, filesystems map[string]snapshot.Item) {
	t.Helper()
	items := r.Read(t.Context())
	return treetest.OfKind(t, items, snapshot.Host)[""],
		treetest.OfKind(t, items, snapshot.Collector)[snapshot.HostCollector],
		treetest.OfKind(t, items, snapshot.Filesystem)
}

func TestReadsTheKernelsIntegers(t *testing.T) {
	t.Setenv("HOST_PROC", "/proc")
	host, collector, _ := read(t, open(t, treetest.Write(t, t.TempDir(), machine())))

	got := treetest.ValuesOf(host)
	delete(got, snapshot.HostDeviceSet)
	assert.Equal(t, treetest.Values{
		snapshot.HostCPUs: 2, snapshot.HostCPUUser: 29, snapshot.HostCPUNice: 2, snapshot.HostCPUSystem: 3,
		snapshot.HostCPUIdle: 1000000000000007, snapshot.HostCPUIOWait: 5, snapshot.HostCPUIRQ: 6,
		snapshot.HostCPUSoftIRQ: 7, snapshot.HostCPUSteal: 8,
		snapshot.HostMemoryTotalBytes: 1000 << 10, snapshot.HostMemoryAvailableBytes: 300 << 10,
		snapshot.HostMemoryCachedBytes: 710 << 10, snapshot.HostZFSCacheBytes: 4096,
		snapshot.HostSwapTotalBytes: 64 << 10, snapshot.HostSwapFreeBytes: 32 << 10,
		snapshot.HostDiskReads: 10, snapshot.HostDiskReadBytes: 1024,
		snapshot.HostDiskWrites: 3, snapshot.HostDiskWrittenBytes: 2048,
		snapshot.HostNetworkReceivedBytes: 100, snapshot.HostNetworkReceivedPackets: 2,
		snapshot.HostNetworkSentBytes: 50, snapshot.HostNetworkSentPackets: 6,
		snapshot.HostNetworkErrors: 10, snapshot.HostNetworkDrops: 12,
		snapshot.HostCPUSomeStallMicros: 11, snapshot.HostMemorySomeStallMicros: 12,
		snapshot.HostMemoryFullStallMicros: 13, snapshot.HostIOSomeStallMicros: 14, snapshot.HostIOFullStallMicros: 15,
	}, got)
	assert.Equal(t, snapshot.OK, collector.State)
}

func TestEmptyRootIsUnknownNotThisMachine(t *testing.T) {
	root := t.TempDir()
	r := open(t, root)
	read(t, r)
	host, collector, filesystems := read(t, r)

	assert.Empty(t, treetest.ValuesOf(host))
	assert.Empty(t, filesystems)
	assert.Equal(t, snapshot.Failed, collector.State)
	assert.Contains(t, collector.Detail, filepath.Join(root, "proc/stat"))
	_, err := BootID(root)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestMalformedFileSpoilsNoOtherReading(t *testing.T) {
	for name, content := range map[string]string{
		"proc/stat":      "cpu x\n",
		"proc/meminfo":   "MemTotal: lots\n",
		"proc/diskstats": diskLine("sda", "-1"),
		"proc/net/dev":   netDevHeader + "eth0: 1 2\n",
	} {
		files := machine()
		files[name] = content
		host, collector, _ := read(t, open(t, treetest.Write(t, t.TempDir(), files)))

		assert.Equal(t, snapshot.Failed, collector.State, name)
		assert.Len(t, treetest.ValuesOf(host, snapshot.HostCPUUser, snapshot.HostMemoryTotalBytes,
			snapshot.HostDiskReads, snapshot.HostNetworkSentBytes), 3, name)
	}
}

func TestAvailableMemoryNeverExceedsTheTotal(t *testing.T) {
	root := treetest.Write(t, t.TempDir(), treetest.Files{"proc/meminfo": "MemTotal: 1 kB\nMemAvailable: 2 kB\n"})
	host, _, _ := read(t, open(t, root))
	assert.EqualValues(t, 1024, treetest.ValuesOf(host)[snapshot.HostMemoryAvailableBytes])
}

func TestFollowsCPUHotplug(t *testing.T) {
	root := treetest.Write(t, t.TempDir(), machine())
	r := open(t, root)
	for online, want := range map[string]int64{"0-7\n": 8, "0-2,4\n": 4} {
		treetest.Write(t, root, treetest.Files{"sys/devices/system/cpu/online": online})
		host, _, _ := read(t, r)
		assert.Equal(t, want, treetest.ValuesOf(host)[snapshot.HostCPUs])
	}
}

func TestTrafficCountsPhysicalDevicesOnly(t *testing.T) {
	disks := diskLine("fioa", "1") + diskLine("fioa1", "20") + diskLine("md0", "20") +
		diskLine("nvme0n1", "2") + diskLine("nvme0c0n1", "20")
	nics := netDevHeader + nicLine("uplink", "1") + nicLine("eth9", "20") + nicLine("bond0", "20")
	root := treetest.Write(t, t.TempDir(), treetest.Files{
		"proc/diskstats": disks, "proc/1/net/dev": nics,
		"proc/net/dev":          netDevHeader + nicLine("uplink", "999"), // The container's, not the host's.
		"sys/block/fioa/device": "", "sys/block/nvme0n1/device": "", "sys/block/nvme0c0n1/device": "",
		"sys/class/net/uplink/device": "", "sys/class/net/ib0/device": "",
	})
	r := open(t, root)
	after := func(nics string) treetest.Values {
		treetest.Write(t, root, treetest.Files{"proc/1/net/dev": nics})
		host, _, _ := read(t, r)
		return treetest.ValuesOf(host)
	}

	first := after(nics)
	assert.EqualValues(t, 3, first[snapshot.HostDiskReads])
	assert.EqualValues(t, 1, first[snapshot.HostNetworkReceivedBytes])
	assert.Equal(t, first, after(nics+nicLine("veth1", "20")))

	plugged := after(nics + nicLine("ib0", "4"))
	assert.EqualValues(t, 5, plugged[snapshot.HostNetworkReceivedBytes])
	assert.NotEqual(t, first[snapshot.HostDeviceSet], plugged[snapshot.HostDeviceSet])
}

func TestCapturedTree(t *testing.T) {
	host, collector, filesystems := read(t, open(t, treetest.Captured(t, "node_exporter_proc")))
	assert.Equal(t, snapshot.OK, collector.State, collector.Detail)
	assert.Empty(t, filesystems)
	assert.Equal(t,
		treetest.Values{snapshot.HostCPUs: 8, snapshot.HostCPUUser: 301854, snapshot.HostMemoryTotalBytes: 3742148 << 10},
		treetest.ValuesOf(host, snapshot.HostCPUs, snapshot.HostCPUUser, snapshot.HostMemoryTotalBytes, snapshot.HostNetworkSentBytes))
}

func TestThisMachine(t *testing.T) {
	host, collector, filesystems := read(t, open(t, "/"))
	require.Equal(t, snapshot.OK, collector.State, collector.Detail)
	assert.Positive(t, treetest.ValuesOf(host)[snapshot.HostMemoryTotalBytes])
	assert.Positive(t, treetest.ValuesOf(filesystems["/"])[snapshot.FilesystemTotalBytes])

	id, err := BootID("/")
	require.NoError(t, err)
	assert.Len(t, id, 36)
}

func BenchmarkRead(b *testing.B) {
	r := open(b, "/")
	b.ReportAllocs()
	for b.Loop() {
		r.Read(b.Context())
	}
}
