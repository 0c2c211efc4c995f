package workload

import (
	"strings"

	"golang.org/x/sys/unix"
)

// controller is a family of cgroup files. In v1 each may have its own hierarchy.
type controller uint8

const (
	cpuacct controller = iota
	cpu
	cpuset
	memory
	controllerCount
)

var controllerNames = map[string]controller{"cpuacct": cpuacct, "cpu": cpu, "cpuset": cpuset, "memory": memory}

// hierarchy is one mounted tree of cgroups.
type hierarchy struct {
	root   *cgroup
	v1     bool
	serves [controllerCount]bool
}

// newV2 returns a hierarchy that stands in for any controller. Which of them it
// really has shows in the files, and can differ between its cgroups.
func newV2() *hierarchy {
	return &hierarchy{serves: [controllerCount]bool{true, true, true, true}}
}

// hierarchyNamed interprets the name of a directory in sys/fs/cgroup on a v1 or
// hybrid host, such as "cpu,cpuacct". It returns nil for a hierarchy that
// tells us nothing, and false if the name is not that of a hierarchy.
func hierarchyNamed(name string) (*hierarchy, bool) {
	h := &hierarchy{v1: true}
	for part := range strings.SplitSeq(name, ",") {
		switch part {
		case "unified":
			return newV2(), true
		case "systemd": // It has no figures, but may be alone in showing users.
			return h, true
		case "blkio", "debug", "devices", "freezer", "hugetlb", "misc", "net_cls", "net_prio", "perf_event", "pids", "rdma":
			continue
		}
		c, ok := controllerNames[part]
		if !ok {
			return nil, false
		}
		h.serves[c] = true
	}
	if h.serves == [controllerCount]bool{} {
		return nil, true
	}
	return h, true
}

// isCgroup2 reports whether dir is a mounted v2 hierarchy, in which even a
// directory called "memory" is just a cgroup.
func isCgroup2(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}
