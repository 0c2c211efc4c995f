package workload

import "github.com/fleetload/fleetload/agent/host/kernfile"

// figure says where each version of cgroups keeps one number.
type figure struct{ v1, v2 location }

type location struct {
	file  string
	key   string // Empty if the file is the number alone.
	nanos bool   // To be converted to microseconds.
}

var (
	cpuMicros = figure{
		v1: location{file: "cpuacct.usage", nanos: true},
		v2: location{file: "cpu.stat", key: "usage_usec"},
	}
	throttledPeriods = figure{
		v1: location{file: "cpu.stat", key: "nr_throttled"},
		v2: location{file: "cpu.stat", key: "nr_throttled"},
	}
	throttledMicros = figure{
		v1: location{file: "cpu.stat", key: "throttled_time", nanos: true},
		v2: location{file: "cpu.stat", key: "throttled_usec"},
	}
	chargedBytes = figure{
		v1: location{file: "memory.usage_in_bytes"},
		v2: location{file: "memory.current"},
	}
	inactiveFileBytes = figure{
		v1: location{file: "memory.stat", key: "total_inactive_file"},
		v2: location{file: "memory.stat", key: "inactive_file"},
	}
	anonymousBytes = figure{
		v1: location{file: "memory.stat", key: "total_rss"},
		v2: location{file: "memory.stat", key: "anon"},
	}
	sharedBytes = figure{
		v1: location{file: "memory.stat", key: "total_shmem"},
		v2: location{file: "memory.stat", key: "shmem"},
	}
	peakBytes = figure{
		v1: location{file: "memory.max_usage_in_bytes"},
		v2: location{file: "memory.peak"},
	}
	oomKills = figure{
		v1: location{file: "memory.oom_control", key: "oom_kill"},
		v2: location{file: "memory.events", key: "oom_kill"},
	}
)

// gauge reads one number from a cgroup, and reports whether it is known.
type gauge func(*files, *cgroup) (int64, bool)

func (fig *figure) read(f *files, g *cgroup) (n int64, ok bool) {
	at := &fig.v2
	if g.hierarchy.v1 {
		at = &fig.v1
	}
	if data := f.read(g, at.file); at.key == "" {
		n, ok = kernfile.Int(data)
	} else {
		n, ok = kernfile.Field(data, at.key)
	}
	if at.nanos {
		n /= 1000
	}
	return n, ok
}

// workingSetBytes leaves out the page cache that the kernel would drop first.
func workingSetBytes(f *files, g *cgroup) (int64, bool) {
	charged, chargedOK := chargedBytes.read(f, g)
	inactive, inactiveOK := inactiveFileBytes.read(f, g)
	return max(charged-inactive, 0), chargedOK && inactiveOK
}
