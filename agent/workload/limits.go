package workload

import (
	"bytes"
	"math"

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

// limits works out the limits in force on workloads.
type limits struct {
	files *files

	// What many workloads share is read once in a collection.
	inherited map[limitKey]limit
	allCPUs   map[*hierarchy]limit
}

type limitKey struct {
	cgroup     *cgroup
	controller controller
}

func newLimits(files *files) *limits {
	return &limits{files: files, inherited: map[limitKey]limit{}, allCPUs: map[*hierarchy]limit{}}
}

// forget ensures that the next limits are fresh.
func (l *limits) forget() {
	clear(l.inherited)
	clear(l.allCPUs)
}

// cpu returns the lesser of a workload's quota and its narrowed cpuset.
func (l *limits) cpu(w *workload) limit {
	quota, pinned := l.of(w, cpu), l.of(w, cpuset)
	if !quota.known {
		return pinned
	}
	return quota.tighten(pinned)
}

// of returns the limit that one controller puts on a workload. Of several
// cgroups the largest limit wins: a pod's own slice then speaks for containers
// that a mismatched runtime has put elsewhere.
func (l *limits) of(w *workload, c controller) limit {
	var largest limit
	for _, g := range w.sources[c].cgroups {
		effective := l.own(g, c)
		// Above these, the limit is the scheduler's share of the whole node.
		if w.kind != snapshot.Kubernetes && w.kind != snapshot.YARN {
			effective = effective.tighten(l.passedDown(g.parent, c))
		}
		if !largest.known || effective.amount > largest.amount {
			largest = effective
		}
	}
	return largest
}

// passedDown returns the strictest limit of g and its ancestors. The root's
// limits are the machine's size, as far as we can see, and do not count.
func (l *limits) passedDown(g *cgroup, c controller) limit {
	if g == g.hierarchy.root {
		return limit{}
	}
	key := limitKey{g, c}
	strictest, ok := l.inherited[key]
	if !ok {
		strictest = l.own(g, c).tighten(l.passedDown(g.parent, c))
		l.inherited[key] = strictest
	}
	return strictest
}

// own returns the limit set on g itself.
func (l *limits) own(g *cgroup, c controller) limit {
	switch v1 := g.hierarchy.v1; {
	case c == cpuset:
		return l.narrowedCPUs(g)
	case c == memory && v1:
		return parseMemoryLimit(l.files.read(g, "memory.limit_in_bytes"))
	case c == memory:
		return parseMemoryLimit(l.files.read(g, "memory.max"))
	case v1:
		quota := parseLimit(l.files.read(g, "cpu.cfs_quota_us"))
		if !quota.binds() {
			return quota
		}
		return cores(quota, l.files.read(g, "cpu.cfs_period_us"))
	default:
		return parseCPUMax(l.files.read(g, "cpu.max"))
	}
}

// narrowedCPUs treats a cpuset that spans the machine as no limit.
func (l *limits) narrowedCPUs(g *cgroup) limit {
	all, ok := l.allCPUs[g.hierarchy]
	if !ok {
		all = l.cpusOf(g.hierarchy.root)
		l.allCPUs[g.hierarchy] = all
	}
	own := l.cpusOf(g)
	if all.known && own.amount >= all.amount {
		return unlimited
	}
	return own
}

func (l *limits) cpusOf(g *cgroup) limit {
	name := "cpuset.cpus.effective"
	if g.hierarchy.v1 {
		name = "cpuset.cpus"
	}
	n, ok := kernfile.CountCPUs(l.files.read(g, name))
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
