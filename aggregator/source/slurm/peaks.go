package slurm

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// measured lists the kinds of memory whose peaks Slurm keeps. The first is also in MaxRSS.
var measured = [...]struct {
	key  string
	name resource.Name
}{{"mem", resource.Memory}, {"gres/gpumem", resource.GPUMemory}}

// memory is the bytes of each kind that is measured.
type memory [len(measured)]int64

// peaks bounds a job's memory from its steps'. Slurm does not say when a step was at its
// peak, so steps that ran at the same time are taken to have been at theirs together.
type peaks struct {
	ofJob   memory // From the job's own row.
	largest memory // Of any one step.
	untimed memory // The sum of the steps that may have run at any time.
	changes []change
	partial bool // A peak may be that of one task among several.
}

// change is a step's start, with the sign 1, or its end, with -1.
type change struct {
	second, sign int64
	used         memory
}

// read returns a row's peak. MaxRSS is only its largest task, so the sum of
// its tasks is preferred, and failing that each is taken to be as large.
func (k *peaks) read(p *parser, job *record.Allocation) (used memory) {
	largest, tasks := p.count(maxRSS), int64(1)
	if !strings.Contains(p.row[tresUsage], "mem=") {
		_, step, _ := strings.Cut(p.row[jobID], ".")
		single := step == "batch" || step == "extern" || job.Resources[resource.CPU] <= resource.Milli
		tasks = max(p.count(nTasks), 1)
		k.partial = k.partial || largest > 0 && p.count(nTasks) == 0 && !single
	}
	used[0] = min(largest, maxCount/tasks) * tasks
	for pair := range strings.SplitSeq(p.row[tresUsage], ",") {
		key, value, _ := strings.Cut(pair, "=")
		for i, kind := range measured {
			if key == kind.key {
				used[i] = max(used[i], parse(p, tresUsage, func(string) (int64, error) { return parseCount(value, 1) }))
			}
		}
	}
	return used
}

// addStep notes a step, either of whose times may be unknown. One that began as another ended followed it.
func (k *peaks) addStep(used memory, from, to time.Time) {
	timed := !from.IsZero() && !to.IsZero()
	if timed {
		k.changes = append(k.changes, change{from.Unix(), 1, used}, change{max(to.Unix(), from.Unix()+1), -1, used})
	}
	for i, bytes := range used {
		if k.largest[i] = max(k.largest[i], bytes); !timed {
			k.untimed[i] = min(k.untimed[i]+bytes, record.MaxAmount)
		}
	}
}

// highest returns the job's peak, or nil if nothing was measured.
func (k *peaks) highest(held resource.Vector) (peak resource.Vector) {
	slices.SortFunc(k.changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.second, b.second), cmp.Compare(a.sign, b.sign)) })
	for i, kind := range measured {
		var now, most int64
		for _, c := range k.changes {
			now = min(now+c.sign*c.used[i], record.MaxAmount)
			most = max(most, now)
		}
		// Steps without times may as well have taken turns, so they are no evidence of more than the job held.
		bound := min(most+k.untimed[i], cmp.Or(held[kind.name], record.MaxAmount))
		if bytes := max(k.ofJob[i], k.largest[i], most, bound); bytes > 0 {
			if peak == nil {
				peak = resource.Vector{}
			}
			peak[kind.name] = bytes
		}
	}
	return peak
}
