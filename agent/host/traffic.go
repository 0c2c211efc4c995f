package host

import (
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

var (
	diskName = regexp.MustCompile(`^((sd|vd|xvd|hd|dasd)[a-z]+|nvme\d+n\d+|(mmcblk|pmem)\d+)$`)
	nicName  = regexp.MustCompile(`^(eth|en|em|ib|hsn|wl|ww|p\d+p)\w*$`)
	// The traffic on each path to an NVMe namespace is also in the namespace's own line.
	nvmePathName = regexp.MustCompile(`^nvme\d+c\d+n\d+$`)
)

func (c *counters) readDisks(r *frame.Readings) error {
	all, err := disk.IOCountersWithContext(c.gopsutil)
	if err != nil {
		return err
	}
	counted := c.disks.choose(slices.Sorted(maps.Keys(all)))
	if len(counted) == 0 {
		return nil
	}
	var sum disk.IOCountersStat
	for _, name := range counted {
		d := all[name]
		sum.ReadBytes += d.ReadBytes
		sum.WriteBytes += d.WriteBytes
		sum.ReadCount += d.ReadCount
		sum.WriteCount += d.WriteCount
	}
	set(r, snapshot.HostDiskReadBytes, sum.ReadBytes)
	set(r, snapshot.HostDiskWrittenBytes, sum.WriteBytes)
	set(r, snapshot.HostDiskReads, sum.ReadCount)
	set(r, snapshot.HostDiskWrites, sum.WriteCount)
	return nil
}

func (c *counters) readNetwork(r *frame.Readings) error {
	all, err := net.IOCountersByFileWithContext(c.gopsutil, true, c.netDev)
	if err != nil {
		return err
	}
	names := make([]string, len(all))
	for i, nic := range all {
		names[i] = nic.Name
	}
	counted := c.nics.choose(names)
	if len(counted) == 0 {
		return nil
	}
	var sum net.IOCountersStat
	var errs, drops uint64
	for _, nic := range all {
		if slices.Contains(counted, nic.Name) {
			sum.BytesRecv += nic.BytesRecv
			sum.BytesSent += nic.BytesSent
			sum.PacketsRecv += nic.PacketsRecv
			sum.PacketsSent += nic.PacketsSent
			errs += nic.Errin + nic.Errout
			drops += nic.Dropin + nic.Dropout
		}
	}
	set(r, snapshot.HostNetworkReceivedBytes, sum.BytesRecv)
	set(r, snapshot.HostNetworkSentBytes, sum.BytesSent)
	set(r, snapshot.HostNetworkReceivedPackets, sum.PacketsRecv)
	set(r, snapshot.HostNetworkSentPackets, sum.PacketsSent)
	set(r, snapshot.HostNetworkErrors, errs)
	set(r, snapshot.HostNetworkDrops, drops)
	return nil
}

// netDevPath locates the machine's interface counters. proc/net shows the
// reader's own network namespace, even in a host's proc mounted into a container.
func netDevPath(root string) string {
	if filepath.Clean(root) != "/" {
		if ofInit := filepath.Join(root, "proc/1/net/dev"); exists(ofInit) {
			return ofInit
		}
	}
	return filepath.Join(root, "proc/net/dev")
}

// deviceClass picks the disks or the interfaces whose traffic is counted.
// Partitions, volumes, bonds, bridges and veths only repeat it.
type deviceClass struct {
	dir       string // In sysfs.
	usualName *regexp.Regexp

	all, counted []string
}

// choose returns those of all that sysfs ties to hardware. If there are none,
// as in a container or without sysfs, it goes by their names.
func (c *deviceClass) choose(all []string) []string {
	if slices.Equal(all, c.all) {
		return c.counted
	}
	var physical, named []string
	for _, name := range all {
		// sysfs spells the slash of cciss/c0d0 as "!".
		device := filepath.Join(c.dir, strings.ReplaceAll(name, "/", "!"), "device")
		if exists(device) && !nvmePathName.MatchString(name) {
			physical = append(physical, name)
		} else if c.usualName.MatchString(name) {
			named = append(named, name)
		}
	}
	c.all, c.counted = all, physical
	if len(physical) == 0 {
		c.counted = named
	}
	slices.Sort(c.counted)
	return c.counted
}

// deviceSet hashes the names of the counted devices, if there are any.
func deviceSet(disks, nics *deviceClass) (int64, bool) {
	names := strings.Join(slices.Concat(disks.counted, nics.counted), " ")
	return int64(crc32.ChecksumIEEE([]byte(names))), names != ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
