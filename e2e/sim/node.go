// Package sim is a simulated fleet. Its nodes have noisy counters, GPUs and jobs
// that come and go, and each speaks the real protocol on its own connection.
// A Scheduler can take the nodes over, and reports records as a source does.
//
// The same seed gives the same readings. Every snapshot is marked as simulated.
package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Shape is what all the nodes of a fleet are like.
type Shape struct {
	Seed     uint64
	GPUs     int
	Slots    int           // How many jobs can run at once. They share the GPUs.
	JobTime  time.Duration // The mean life of a job.
	Interval time.Duration
}

// Small is a node with about 100 values in each snapshot.
var Small = Shape{Seed: 1, GPUs: 2, Slots: 1, JobTime: time.Hour, Interval: 10 * time.Second}

const (
	cpus       = 64
	page       = 4096
	gib        = 1 << 30
	memory     = 512 * gib
	gpuMemory  = 80 * gib
	ticksPerMs = 0.1
)

// Node makes one machine's snapshots.
type Node struct {
	Name string
	Run  uint64

	shape  Shape
	rng    *rand.Rand
	agent  snapshot.Agent
	seq    uint64
	time   int64
	boot   int64 // Its time, which also serves as its id.
	io     float64
	host   snapshot.Item
	disks  []snapshot.Item
	gpus   []snapshot.Item
	jobs   []*job // One for each slot, or nil.
	number int    // Of the last job.
	// Under a scheduler it has no jobs of its own, but a task, or nil, for each GPU.
	tasks []*task
}

// NewNode returns the i'th node of a fleet.
func NewNode(shape Shape, i int) *Node {
	n := &Node{
		Name: fmt.Sprintf("sim-%05d", i), Run: max(rand.Uint64(), 1), shape: shape, number: i * 100_000,
		rng:  rand.New(rand.NewPCG(shape.Seed, uint64(i))),
		host: snapshot.Item{Key: frame.Key{Kind: snapshot.Host}},
		jobs: make([]*job, shape.Slots),
		io:   0.5,
	}
	n.agent = snapshot.Agent{
		Interval: shape.Interval, Simulated: true,
		Labels: map[string]string{"type": "simulated", "rack": fmt.Sprintf("r%03d", i/40)},
	}
	n.host.Set(snapshot.HostCPUs, cpus)
	n.host.Set(snapshot.HostMemoryTotalBytes, memory)
	n.host.Set(snapshot.HostSwapTotalBytes, 8*gib)
	n.host.Set(snapshot.HostSwapFreeBytes, 8*gib)
	n.host.Set(snapshot.HostDeviceSet, n.rng.Int64())
	n.host.Set(snapshot.HostMemoryCachedBytes, n.rng.Int64N(64*gib/page)*page)
	n.disks = []snapshot.Item{n.newDisk("/", 480*gib), n.newDisk("/scratch", 7000*gib)}
	for index := range shape.GPUs {
		n.gpus = append(n.gpus, n.newGPU(index))
	}
	return n
}

// Next returns the snapshot for a moment, which comes after the last. As on a
// real machine, it is taken a millisecond or so late.
func (n *Node) Next(at time.Time) *snapshot.Snapshot {
	now := at.UnixMilli() + n.rng.Int64N(3)
	if n.seq == 0 {
		n.boot, n.time = now-n.rng.Int64N(1e9), now-n.shape.Interval.Milliseconds()
	}
	span := now - n.time
	n.seq, n.time = n.seq+1, now

	stamp := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}
	stamp.Set(snapshot.StampBoot, n.boot)
	stamp.Set(snapshot.StampUptimeMillis, now-n.boot)
	stamp.Set(snapshot.StampSpanMillis, span)
	stamp.Set(snapshot.StampSpoolDropped, 0)
	stamp.Set(snapshot.StampSpoolDamaged, 0)

	work := n.stepJobs
	if n.tasks != nil {
		work = n.stepTasks
	}
	jobs, cores, used := work(span)
	n.stepHost(float64(span), cores, used)
	items := slices.Concat([]snapshot.Item{stamp, n.host}, n.disks, n.gpus, jobs, collectors)
	return snapshot.New(snapshot.Header{Run: n.Run, Seq: n.seq, Time: now}, n.agent, items)
}

var collectors = func() (items []snapshot.Item) {
	for _, id := range []string{snapshot.GPUCollector, snapshot.HostCollector, snapshot.WorkloadCollector} {
		items = append(items, snapshot.Item{Key: frame.Key{Kind: snapshot.Collector, ID: id}})
	}
	return items
}()

func (n *Node) stepHost(ms, cores float64, used int64) {
	n.io = n.drift(n.io)
	h, busy, idle := &n.host, (cores+0.2)*ms*ticksPerMs, int64(cpus*ms*ticksPerMs)
	for _, mode := range []struct {
		column frame.Column
		ticks  float64
	}{
		{snapshot.HostCPUUser, 0.88 * busy},
		{snapshot.HostCPUNice, 0},
		{snapshot.HostCPUSystem, n.noisy(0.08 * busy)},
		{snapshot.HostCPUIOWait, n.noisy(0.02 * n.io * ms)},
		{snapshot.HostCPUIRQ, 0},
		{snapshot.HostCPUSoftIRQ, n.noisy(0.01 * busy)},
		{snapshot.HostCPUSteal, 0},
	} {
		add(h, mode.column, int64(mode.ticks))
		idle -= int64(mode.ticks)
	}
	add(h, snapshot.HostCPUIdle, max(idle, 0))

	h.Set(snapshot.HostMemoryAvailableBytes, memory-8*gib-used-n.rng.Int64N(2000)*page)
	n.wander(h, snapshot.HostMemoryCachedBytes, page, 500, 200*gib)
	for _, counter := range hostCounters {
		add(h, counter.column, int64(n.noisy(counter.perMilli*n.io*ms))*counter.unit)
	}
	for i := range n.disks {
		disk := &n.disks[i]
		total, _ := disk.Get(snapshot.FilesystemTotalBytes)
		room := total / 20 / page * 19 * page
		disk.Set(snapshot.FilesystemFreeBytes, room-n.wander(disk, snapshot.FilesystemUsedBytes, page, 20+int64(i)*2000, room))
		n.wander(disk, snapshot.FilesystemInodesUsed, 1, int64(i)*20, total/16384)
	}
}

var hostCounters = []struct {
	column   frame.Column
	perMilli float64
	unit     int64
}{
	{snapshot.HostDiskReadBytes, 5, page},
	{snapshot.HostDiskWrittenBytes, 2, page},
	{snapshot.HostDiskReads, 0.2, 1},
	{snapshot.HostDiskWrites, 0.1, 1},
	{snapshot.HostNetworkReceivedBytes, 50_000, 1},
	{snapshot.HostNetworkSentBytes, 20_000, 1},
	{snapshot.HostNetworkReceivedPackets, 40, 1},
	{snapshot.HostNetworkSentPackets, 25, 1},
	{snapshot.HostNetworkErrors, 0, 1},
	{snapshot.HostNetworkDrops, 0.0001, 1},
	{snapshot.HostCPUSomeStallMicros, 10, 1},
	{snapshot.HostMemorySomeStallMicros, 0, 1},
	{snapshot.HostMemoryFullStallMicros, 0, 1},
	{snapshot.HostIOSomeStallMicros, 20, 1},
	{snapshot.HostIOFullStallMicros, 10, 1},
}

func (n *Node) newDisk(mount string, total int64) snapshot.Item {
	disk := snapshot.Item{Key: frame.Key{Kind: snapshot.Filesystem, ID: mount}, Facts: snapshot.Facts{Model: "ext4", Device: "/dev/simulated"}}
	disk.Set(snapshot.FilesystemTotalBytes, total)
	disk.Set(snapshot.FilesystemUsedBytes, n.rng.Int64N(total/page*3/4)*page)
	disk.Set(snapshot.FilesystemInodes, total/16384)
	disk.Set(snapshot.FilesystemInodesUsed, n.rng.Int64N(1e6))
	disk.Set(snapshot.FilesystemWorkspace, 1)
	return disk
}

// noisy returns a value within half of v.
func (n *Node) noisy(v float64) float64 { return v * (0.5 + n.rng.Float64()) }

// drift moves a level a little, between 0 and 1.
func (n *Node) drift(level float64) float64 {
	return 1 - math.Abs(1-math.Abs(level+0.02*n.rng.NormFloat64()))
}

// wander moves a gauge by up to some units either way.
func (n *Node) wander(item *snapshot.Item, c frame.Column, unit, most, limit int64) int64 {
	v, _ := item.Get(c)
	v = min(max(v+(n.rng.Int64N(2*most+1)-most)*unit, 0), limit)
	item.Set(c, v)
	return v
}

func add(item *snapshot.Item, c frame.Column, amount int64) {
	v, _ := item.Get(c)
	item.Set(c, v+amount)
}
