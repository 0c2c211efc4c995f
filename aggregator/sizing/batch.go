package sizing

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Schedule is what a scheduler has given out in a pool, and what waits for room there.
type Schedule struct {
	Hosts            []Host
	Running, Waiting []Vector       // Each job's total.
	Blocked          int            // Jobs that wait for something other than nodes.
	OverLimit        map[string]int // Those of them that a queue's limit would stop, by queue.
}

// Host is a node that can take jobs.
type Host struct{ Capacity, Allocated Vector }

// Backlog is the numbers behind the advice for a batch pool.
type Backlog struct {
	Allocated    load.Load       `json:"allocated"` // As a share of capacity.
	StrandedGPUs float64         `json:"stranded_gpus"`
	StrandedBy   resource.Name   `json:"stranded_by,omitempty"` // What ran out beside most of them.
	WaitingJobs  int             `json:"waiting_jobs"`
	Waiting      resource.Vector `json:"waiting"`
	NodesToClear int             `json:"nodes_to_clear"`       // More nodes, on which all of them would start at once.
	BlockedJobs  int             `json:"blocked_jobs"`         // Besides those: they wait on a limit, a hold or a dependency.
	OverLimit    map[string]int  `json:"over_limit,omitempty"` // Those of them that a queue's limit would stop, by queue.
}

// scheduled are the dimensions in which schedulers give out nodes.
var scheduled = [...]load.Dimension{load.GPU, load.CPU, load.Memory}

// AdviseBatch decides on a pool that a scheduler fills. It never advises fewer
// nodes: an empty queue now says nothing of tomorrow's.
func AdviseBatch(p *Pool, s State, schedule Schedule) Advice {
	a := newAdvice(p, s)
	if len(schedule.Hosts) > 0 {
		a.Backlog, a.Bottleneck = schedule.backlog()
		target := s.Layout
		target.Nodes += a.Backlog.NodesToClear
		if p.Nodes.Max > 0 {
			target.Nodes = max(min(target.Nodes, p.Nodes.Max), s.Nodes)
		}
		switch {
		case p.Disabled:
			a.Reason = SwitchedOff
		case a.Backlog.NodesToClear == 0:
			a.Status, a.Reason = Ideal, Fits
		case target.Nodes == s.Nodes:
			a.Status, a.Reason = Insufficient, Limited
		default:
			a.Status, a.Reason = Rescaling, ByBacklog
			a.aim(&s.Layout, &target)
		}
	}
	a.Summary = summary(&a, p)
	return a
}

// backlog also returns the resource that runs out first: the one of which the
// jobs, running and waiting, ask the largest share.
func (s Schedule) backlog() (b *Backlog, first *resource.Name) {
	var capacity, allocated, waiting, largest Vector
	free := make([]Vector, len(s.Hosts))
	for i, h := range s.Hosts {
		capacity, allocated, free[i] = capacity.plus(1, h.Capacity), allocated.plus(1, h.Allocated), h.Capacity.plus(-1, h.Allocated)
		if notionalPrice(h.Capacity) > notionalPrice(largest) || i == 0 {
			largest = h.Capacity
		}
	}
	b = &Backlog{BlockedJobs: s.Blocked, OverLimit: s.OverLimit}
	parts := map[Vector]int{}
	for _, job := range s.Waiting {
		if part, count := split(job, largest); count > 0 {
			parts[part] += count
			b.WaitingJobs, waiting = b.WaitingJobs+1, waiting.plus(1, job)
		}
	}
	b.Waiting = waiting.Resources()
	b.StrandedGPUs, b.StrandedBy = stranded(free, perGPU(slices.Concat(s.Running, s.Waiting)))
	b.NodesToClear = nodesToClear(free, parts, largest)

	highest := 0.0
	for _, d := range scheduled {
		if capacity[d] > 0 {
			b.Allocated.Set(d, rounded(allocated[d]/capacity[d]))
			if asked := (allocated[d] + waiting[d]) / capacity[d]; asked > highest {
				first, highest = new(d.Resource()), asked
			}
		}
	}
	return b, first
}

// split cuts a job into the fewest equal parts that each fit a node. There are
// none if it asks for nothing, or for what the node does not have.
func split(job, node Vector) (part Vector, count int) {
	const mostParts = 1 << 20
	for _, d := range scheduled {
		switch {
		case node[d] > 0:
			part[d], count = job[d], max(count, int(min(math.Ceil(job[d]/node[d]-epsilon), mostParts)))
		case d == load.GPU && job[d] > 0:
			return Vector{}, 0
		}
	}
	for _, d := range scheduled {
		part[d] = min(part[d]/float64(max(count, 1)), node[d])
	}
	return part, count
}

// perGPU returns the CPU and memory that the median GPU job takes beside each device.
func perGPU(jobs []Vector) Vector {
	typical := Vector{load.CPU: 1, load.Memory: 1}
	for _, d := range scheduled[1:] {
		var amounts []float64
		for _, job := range jobs {
			if job[load.GPU] > 0 {
				amounts = append(amounts, job[d]/job[load.GPU])
			}
		}
		if slices.Sort(amounts); len(amounts) > 0 {
			typical[d] = amounts[(len(amounts)-1)/2]
		}
	}
	return typical
}

// stranded counts the free GPUs that have too little beside them for a typical job.
func stranded(free []Vector, typical Vector) (gpus float64, by resource.Name) {
	var lost Vector
	for _, f := range free {
		usable, short := f[load.GPU], load.GPU
		for _, d := range scheduled[1:] {
			if room := max(f[d], 0) / typical[d]; room+epsilon < usable {
				usable, short = math.Floor(room+epsilon), d
			}
		}
		lost[short] += f[load.GPU] - usable
	}
	if gpus = rounded(lost[load.CPU] + lost[load.Memory]); gpus == 0 {
		return 0, ""
	} else if lost[load.Memory] > lost[load.CPU] {
		return gpus, resource.Memory
	}
	return gpus, resource.CPU
}

// room is some nodes that each have the same left.
type room struct {
	free  Vector
	nodes int
}

// nodesToClear packs the parts, largest first, into what is free and then onto new nodes.
func nodesToClear(free []Vector, parts map[Vector]int, node Vector) (added int) {
	rooms := make([]room, len(free))
	for i := range free {
		rooms[i] = room{free[i], 1}
	}
	shapes := slices.SortedFunc(maps.Keys(parts), func(a, b Vector) int {
		return cmp.Or(cmp.Compare(fits(node, a), fits(node, b)), slices.Compare(b[:], a[:]))
	})
	for _, shape := range shapes {
		left := parts[shape]
		for i := 0; left > 0; i++ {
			if i == len(rooms) {
				each := fits(node, shape)
				rooms = append(rooms, room{node, (left + each - 1) / each})
				added += rooms[i].nodes
			}
			// The nodes of a room are filled in turn, and any that are left over become a room of their own.
			r := rooms[i]
			if each := min(fits(r.free, shape), left); each > 0 {
				used := min(r.nodes, left/each)
				rooms[i], left = room{r.free.plus(-float64(each), shape), used}, left-used*each
				if used < r.nodes {
					rooms = append(rooms, room{r.free, r.nodes - used})
				}
			}
		}
	}
	return added
}

// fits returns how many parts of a shape go into what is free.
func fits(free, shape Vector) int {
	count := float64(math.MaxInt32)
	for _, d := range scheduled {
		if shape[d] > 0 {
			count = min(count, max(free[d], 0)/shape[d]+epsilon)
		}
	}
	return int(count)
}
