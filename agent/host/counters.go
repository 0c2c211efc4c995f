package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/fleetload/fleetload/agent/host/kernfile"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// counters reads the columns of the Host item.
type counters struct {
	root     string
	gopsutil context.Context
	buf      kernfile.Buffer

	netDev      string
	disks, nics deviceClass
}

func newCounters(root string) *counters {
	return &counters{
		root:     root,
		gopsutil: gopsutilContext(root, ""),
		netDev:   netDevPath(root),
		disks:    deviceClass{dir: filepath.Join(root, "sys/block"), usualName: diskName},
		nics:     deviceClass{dir: filepath.Join(root, "sys/class/net"), usualName: nicName},
	}
}

// read returns all that could be read, and what went wrong with the rest.
func (c *counters) read() (frame.Readings, error) {
	var r frame.Readings
	try := func(subject string, read func(*frame.Readings) error) error {
		err := func() (err error) {
			defer survive(&err)
			return read(&r)
		}()
		// Sandboxes offer no traffic counters, and that is no fault.
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return fmt.Errorf("%s: %w", subject, err)
	}
	err := errors.Join(
		try("CPU", c.readCPU),
		try("memory", c.readMemory),
		try("disk traffic", c.readDisks),
		try("network traffic", c.readNetwork),
	)
	c.readPressure(&r)
	if hash, ok := deviceSet(&c.disks, &c.nics); ok {
		r.Set(snapshot.HostDeviceSet, hash)
	}
	return r, err
}

func (c *counters) readCPU(r *frame.Readings) error {
	times, _ := cpu.TimesWithContext(c.gopsutil, false) // It signals failure by an empty result alone.
	if len(times) == 0 {
		return fmt.Errorf("no times in %s", c.path("proc/stat"))
	}
	if n := c.countCPUs(); n > 0 {
		r.Set(snapshot.HostCPUs, n)
	}
	// gopsutil divides ticks into seconds. Rounding undoes that exactly, up
	// to 2^50 ticks: centuries on a thousand cores.
	setTicks := func(column frame.Column, seconds float64) {
		if ticks := math.Round(seconds * 100); ticks >= 0 && ticks < math.MaxInt64 {
			r.Set(column, int64(ticks))
		}
	}
	t := times[0]
	setTicks(snapshot.HostCPUUser, t.User)
	setTicks(snapshot.HostCPUNice, t.Nice)
	setTicks(snapshot.HostCPUSystem, t.System)
	setTicks(snapshot.HostCPUIdle, t.Idle)
	setTicks(snapshot.HostCPUIOWait, t.Iowait)
	setTicks(snapshot.HostCPUIRQ, t.Irq)
	setTicks(snapshot.HostCPUSoftIRQ, t.Softirq)
	setTicks(snapshot.HostCPUSteal, t.Steal)
	return nil
}

// countCPUs prefers sysfs, because proc/stat is costly on large machines.
func (c *counters) countCPUs() int64 {
	if n, ok := kernfile.CountCPUs(c.buf.ReadFile(c.path("sys/devices/system/cpu/online"))); ok {
		return n
	}
	perCPU, _ := cpu.TimesWithContext(c.gopsutil, true)
	return int64(len(perCPU))
}

func (c *counters) readMemory(r *frame.Readings) error {
	m, err := mem.VirtualMemoryWithContext(c.gopsutil)
	if err != nil {
		return err
	}
	if m.Total == 0 { // All that gopsutil shows of an unreadable file.
		return fmt.Errorf("no total in %s", c.path("proc/meminfo"))
	}
	set(r, snapshot.HostMemoryTotalBytes, m.Total)
	if m.Available == 0 && m.Free == 0 { // The file ends early: a live kernel keeps some pages free.
		return nil
	}
	set(r, snapshot.HostMemoryAvailableBytes, min(m.Available, m.Total))
	set(r, snapshot.HostMemoryCachedBytes, m.Buffers+m.Cached)
	if size, ok := kernfile.Field(c.buf.ReadFile(c.path("proc/spl/kstat/zfs/arcstats")), "size"); ok {
		r.Set(snapshot.HostZFSCacheBytes, size)
	}
	// Not mem.SwapMemory, which asks this kernel whatever the root.
	set(r, snapshot.HostSwapTotalBytes, m.SwapTotal)
	set(r, snapshot.HostSwapFreeBytes, min(m.SwapFree, m.SwapTotal))
	return nil
}

// readPressure cannot fail: many kernels lack the files or refuse to read them.
func (c *counters) readPressure(r *frame.Readings) {
	setStall := func(column frame.Column, file []byte, line string) {
		if micros, ok := kernfile.Field(file, line); ok {
			r.Set(column, micros)
		}
	}
	file := c.buf.ReadFile(c.path("proc/pressure/cpu"))
	setStall(snapshot.HostCPUSomeStallMicros, file, "some")
	file = c.buf.ReadFile(c.path("proc/pressure/memory"))
	setStall(snapshot.HostMemorySomeStallMicros, file, "some")
	setStall(snapshot.HostMemoryFullStallMicros, file, "full")
	file = c.buf.ReadFile(c.path("proc/pressure/io"))
	setStall(snapshot.HostIOSomeStallMicros, file, "some")
	setStall(snapshot.HostIOFullStallMicros, file, "full")
}

func (c *counters) path(name string) string { return filepath.Join(c.root, name) }

// set leaves a column unknown if the value is too large to be true.
func set(r *frame.Readings, column frame.Column, value uint64) {
	if value <= math.MaxInt64 {
		r.Set(column, int64(value))
	}
}
