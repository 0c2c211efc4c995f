package workload

import (
	"bytes"
	"math"
	"strings"

	"github.com/fleetload/fleetload/agent/host/kernfile"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// limit is unknown (the zero value), known to be absent, or a positive amount.
type limit struct {
	amount int64
	known  bool
}

var unlimited = limit{snapshot.Unlimited, true}

// limitOf keeps a limit of zero apart from no limit.
func limitOf(amount int64) limit { return limit{max(amount, 1), true} }

func (l limit) binds() bool { return l.amount != snapshot.Unlimited }

// tighten returns other if it is the stricter limit, and otherwise l.
func (l limit) tighten(other limit) limit {
	if other.binds() && (!l.binds() || other.amount < l.amount) {
		return other
	}
	return l
}

// cachedLimit holds a cgroup's own limit until the tree sees a write that may
// have changed it. Limits are four in ten of the files, and rarely change.
type cachedLimit struct {
	limit
	valid bool
}

// cpuLimit returns the lesser of w's quota and its narrowed cpuset.
func (w *workload) cpuLimit(f *files) limit {
	quota, pinned := w.limit(f, cpu), w.limit(f, cpuset)
	if !quota.known {
		return pinned
	}
	return quota.tighten(pinned)
}

// limit returns the limit that one controller puts on w. Of several cgroups the
// largest limit wins: a pod's own slice then speaks for containers that a
// mismatched runtime has put elsewhere.
func (w *workload) limit(f *files, c controller) limit {
	// Above a pod or a YARN container, the limit is the scheduler's share of
	// the whole node. At the root, it is the node's size.
	inherits := w.kind != snapshot.Kubernetes && w.kind != snapshot.YARN
	var largest limit
	for _, g := range w.sources[c].cgroups {
		effective := g.limit(f, c)
		for _, child := range g.children {
			// crun puts the processes, and their limits, one level down.
			if g.isPodmanScope() && strings.HasSuffix(child.dir, "/container") {
				effective = effective.tighten(child.limit(f, c))
			}
		}
		for above := g.parent; inherits && above != g.hierarchy.root; above = above.parent {
			effective = effective.tighten(above.limit(f, c))
		}
		if !largest.known || effective.amount > largest.amount {
			largest = effective
		}
	}
	return largest
}

// limit returns the limit set on g itself.
func (g *cgroup) limit(f *files, c controller) limit {
	cached := &g.limits[c]
	if !cached.valid {
		failures := f.failures
		cached.limit = g.readLimit(f, c)
		cached.valid = f.failures == failures
	}
	return cached.limit
}

func (g *cgroup) readLimit(f *files, c controller) limit {
	switch v1 := g.hierarchy.v1; {
	case c == cpuset:
		return g.narrowedCPUs(f)
	case c == memory && v1:
		return parseMemoryLimit(f.read(g, "memory.limit_in_bytes"))
	case c == memory:
		return parseMemoryLimit(f.read(g, "memory.max"))
	case v1:
		quota := parseLimit(f.read(g, "cpu.cfs_quota_us"))
		return cores(quota, f.read(g, "cpu.cfs_period_us"))
	default:
		return parseCPUMax(f.read(g, "cpu.max"))
	}
}

// narrowedCPUs treats a cpuset that spans the machine as no limit.
func (g *cgroup) narrowedCPUs(f *files) limit {
	own, all := g.cpus(f), g.hierarchy.root.cpus(f)
	if all.known && own.amount >= all.amount {
		return unlimited
	}
	return own
}

func (g *cgroup) cpus(f *files) limit {
	name := "cpuset.cpus.effective"
	if g.hierarchy.v1 {
		name = "cpuset.cpus"
	}
	n, ok := kernfile.CountCPUs(f.read(g, name))
	return limit{n * snapshot.Whole, ok}
}

// parseLimit parses a number, or either version's word for no limit.
func parseLimit(data []byte) limit {
	if n, ok := kernfile.Int(data); ok {
		return limitOf(n)
	}
	if word := string(bytes.TrimSpace(data)); word == "max" || word == "-1" {
		return unlimited
	}
	return limit{}
}

// parseMemoryLimit also knows v1's way to say no limit: the largest number,
// rounded down to a page, and unsigned on old kernels.
func parseMemoryLimit(data []byte) limit {
	l := parseLimit(data)
	if l.amount > 1<<62 || string(bytes.TrimSpace(data)) == "18446744073709551615" {
		return unlimited
	}
	return l
}

// parseCPUMax parses v2's "quota period".
func parseCPUMax(data []byte) limit {
	quota, period, _ := bytes.Cut(data, []byte(" "))
	return cores(parseLimit(quota), period)
}

// cores converts a quota of time in each period to millionths of a core.
func cores(quota limit, periodText []byte) limit {
	if !quota.binds() {
		return quota
	}
	if quota.amount > math.MaxInt64/snapshot.Whole {
		return unlimited
	}
	period, _ := kernfile.Int(periodText)
	if period == 0 {
		return limit{}
	}
	return limitOf(quota.amount * snapshot.Whole / period)
}
