package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// line is the main figures of one part of a snapshot. Nil is unknown.
type line struct {
	part, id, name, user   string
	cpuSeconds, gpus, busy *float64
	usedBytes, totalBytes  *int64
	facts                  snapshot.Facts
}

// summarize returns a line for each part that a person would look for, and for each collector that has something to say.
func summarize(s *snapshot.Snapshot) []line {
	host := snapshot.Item{Readings: s.Find(frame.Key{Kind: snapshot.Host})}
	lines := []line{{part: "memory", usedBytes: known(snapshot.MemoryUsed(host.Readings)), totalBytes: host.Optional(snapshot.HostMemoryTotalBytes)}}
	if cpus, ok := host.Get(snapshot.HostCPUs); ok {
		lines = append([]line{{part: "cpu", name: fmt.Sprintf("%d logical", cpus)}}, lines...)
	}
	for i := range s.Parts {
		item := s.Item(i)
		l := line{id: item.ID, name: item.Model, facts: item.Facts}
		switch item.Kind {
		case snapshot.Filesystem, snapshot.Directory:
			l.part, l.usedBytes, l.totalBytes = "disk", item.Optional(snapshot.FilesystemUsedBytes), item.Optional(snapshot.FilesystemTotalBytes)
		case snapshot.GPU, snapshot.MIGInstance:
			l.part, l.busy = "gpu", item.Scaled(snapshot.GPUBusy, snapshot.Whole)
			l.usedBytes, l.totalBytes = item.Optional(snapshot.GPUMemoryUsedBytes), item.Optional(snapshot.GPUMemoryTotalBytes)
		case snapshot.Workload:
			l.part, l.id = snapshot.SplitWorkloadID(item.ID)
			l.name, l.user, l.cpuSeconds = item.Name, item.User, item.Scaled(snapshot.WorkloadCPUMicros, microsPerSecond)
			l.gpus, l.busy = item.Scaled(snapshot.WorkloadGPUHeld, snapshot.Whole), item.Scaled(snapshot.WorkloadGPUBusy, snapshot.Whole)
			l.usedBytes, l.totalBytes = item.Optional(snapshot.WorkloadMemoryBytes), limit(item.Optional(snapshot.WorkloadMemoryLimitBytes))
		case snapshot.Service:
			l.part = "service"
		case snapshot.Collector:
			if item.State != snapshot.OK {
				l.part = "collector"
			}
		}
		if l.part != "" {
			lines = append(lines, l)
		}
	}
	return lines
}

// rowsOf gives plain numbers in CSV, and rounded ones with units in a table.
func (f format) rowsOf(lines []line) [][]string {
	header, unknown := "part id name user cpu_seconds gpus gpu_utilization used_bytes total_bytes state", ""
	plain := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
	amount, share, size, id := plain, plain, func(v int64) string { return strconv.FormatInt(v, 10) }, func(id string) string { return id }
	if f == asTable {
		header, unknown = "part id name user cpu_seconds gpus gpu_busy used of state", "-"
		amount = func(v float64) string { return humanize.FtoaWithDigits(v, 2) }
		share = func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }
		size = func(v int64) string { return humanize.IBytes(uint64(v)) }
		id = func(id string) string { return containerID.ReplaceAllString(id, "$1") }
	}
	rows := [][]string{strings.Fields(header)}
	for _, l := range lines {
		row := []string{
			l.part, id(l.id), l.name, l.user, show(l.cpuSeconds, amount), show(l.gpus, amount), show(l.busy, share),
			show(l.usedBytes, size), show(l.totalBytes, size), strings.TrimSuffix(l.facts.State.String()+": "+l.facts.Detail, ": "),
		}
		for i := range row {
			row[i] = cmp.Or(row[i], unknown)
		}
		rows = append(rows, row)
	}
	return rows
}

// containerID picks the part of one that engines show.
var containerID = regexp.MustCompile(`^([0-9a-f]{12})[0-9a-f]{52}$`)

func show[T any](v *T, as func(T) string) string {
	if v == nil {
		return ""
	}
	return as(*v)
}
