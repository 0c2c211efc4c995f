package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// maxTasks is the largest array that Slurm allows.
const maxTasks = 4_000_001

// runs gathers sacct's rows into allocations. Steps follow their job, and add only what they used.
type runs struct {
	zone   *time.Location
	shared *memo

	job             record.Allocation // It has no ID if there is none.
	jobCPU, stepCPU time.Duration
	peaks           peaks
	startless       *row // The job's, if it had nodes and yet has no start.
}

func (r *row) isStep() bool { return strings.Contains(strings.ReplaceAll(r[jobID], "...", ""), ".") }

// begin starts on a job. The one before must have been finished.
func (g *runs) begin(r *row) error {
	a, err := r.allocation(g.zone, g.shared)
	if err != nil {
		return err
	}
	p := parser{row: r}
	g.job, g.jobCPU, g.stepCPU, g.peaks = a, p.cpuTime(), 0, peaks{changes: g.peaks.changes[:0]}
	if g.startless = nil; a.State.Ended() && a.Started.IsZero() && !absent(r[nodeList]) {
		g.startless = new(*r)
	}
	g.peaks.ofJob = g.peaks.read(&p, &g.job) // Some tools fold the steps into the job's row.
	return p.err
}

func (g *runs) addStep(r *row) error {
	if job, _, _ := strings.Cut(r[jobID], "."); job != g.job.ID {
		return nil
	}
	// The database can lose the start of a run that is requeued within seconds, but its first step has it.
	if job := g.startless; job != nil && !absent(r[start]) {
		job[start] = r[start]
		if err := g.begin(job); err != nil {
			return err
		}
	}
	p := parser{row: r}
	g.stepCPU += p.cpuTime()
	if used := g.peaks.read(&p, &g.job); used != (memory{}) {
		var step record.Allocation
		p.life(&step, g.zone)
		g.peaks.addStep(used, step.Started, step.Ended)
	}
	return p.err
}

func (p *parser) cpuTime() time.Duration {
	return cmp.Or(p.duration(totalCPU), p.duration(userCPU)+p.duration(systemCPU))
}

// finish yields the job's records. Its use is known only once it has ended,
// and zero means that Slurm did not measure it.
func (g *runs) finish(yield func(record.Allocation) error) error {
	a := g.job
	if g.job.ID = ""; a.ID == "" {
		return nil
	}
	if span := a.Ended.Sub(a.Started); !a.Started.IsZero() && !a.Ended.IsZero() {
		if cpu := max(g.jobCPU, g.stepCPU); cpu > 0 && span > 0 {
			a.MeanUse = resource.Vector{resource.CPU: int64(math.Round(float64(cpu) / float64(span) * resource.Milli))}
		}
		if a.PeakUse = g.peaks.highest(a.Resources); g.peaks.partial {
			addLabel(&a, record.PartialPeakLabel, "true")
		}
	}
	if a.State == record.Suspended {
		before, now := suspension(a)
		if err := yield(before); err != nil {
			return err
		}
		return yield(now)
	}
	if strings.Contains(a.ID, "_[") {
		return yieldTasks(a, yield)
	}
	return yield(a)
}

// yieldTasks yields each task that a row such as 123_[1-20%2] says is waiting. A cancelled range
// stays one record, since the database may still list tasks in it that had started.
func yieldTasks(a record.Allocation, yield func(record.Allocation) error) error {
	array, ranges, _ := strings.Cut(a.ID, "_[")
	ranges, closed := strings.CutSuffix(ranges, "]")
	if !a.State.Waits() || !closed || strings.Contains(ranges, "...") { // By default sacct cuts a long list short.
		a.ID = record.Cut(a.ID, record.MaxNameBytes)
		return yield(a)
	}
	ranges, _, _ = strings.Cut(ranges, "%")
	tasks, ok := parseRanges(ranges, maxTasks)
	if !ok {
		return fmt.Errorf("JobID: %.60q is not an array of up to %d tasks, such as 123_[1-20]", a.ID, maxTasks)
	}
	for _, task := range tasks {
		a.ID, a.Resources, a.Labels = array+"_"+task, maps.Clone(a.Resources), maps.Clone(a.Labels)
		if err := yield(a); err != nil {
			return err
		}
	}
	return nil
}
