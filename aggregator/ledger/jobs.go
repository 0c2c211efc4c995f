package ledger

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Jobs sorts workloads by their start, and groups those that are one job:
// the same Slurm job of one cluster, on different nodes at about the same time.
func Jobs(workloads []*Workload) [][]*Workload {
	slices.SortFunc(workloads, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Workload, b.Workload))
	})
	type name struct{ cluster, workload string }
	type run struct {
		job   int
		until int64
		nodes map[string]bool
	}
	// Nodes see a job up to an interval apart, and a requeue takes longer than this.
	const slack = 60_000

	var jobs [][]*Workload
	runs := map[name]*run{}
	for _, a := range workloads {
		if kind, _ := snapshot.SplitWorkloadID(a.Workload); kind != snapshot.Slurm {
			jobs = append(jobs, []*Workload{a})
			continue
		}
		r := runs[name{a.Cluster, a.Workload}]
		if r == nil || r.nodes[a.Node] || a.Started > r.until+slack {
			r = &run{job: len(jobs), nodes: map[string]bool{}}
			runs[name{a.Cluster, a.Workload}], jobs = r, append(jobs, nil)
		}
		r.nodes[a.Node], r.until = true, max(r.until, a.Last.Time)
		jobs[r.job] = append(jobs[r.job], a)
	}
	return jobs
}

// CompareRuns orders the runs of a job so that the last one gives the job its
// state and queue: one that holds, or else one that waits, or else the last to end.
func CompareRuns(a, b *Run) int {
	phase := func(r *Run) int {
		switch {
		case r.State.Ended():
			return 0
		case r.State.Waits():
			return 1
		default:
			return 2
		}
	}
	return cmp.Or(cmp.Compare(phase(a), phase(b)), cmp.Compare(a.Span().To, b.Span().To), CompareIDs(a.Job, a.ID, b.ID))
}

// CompareIDs breaks a tie between two allocations of a job. One that has the job's own name speaks for it.
func CompareIDs(job, a, b string) int {
	switch {
	case a == b:
		return 0
	case a == job:
		return 1
	case b == job:
		return -1
	default:
		return cmp.Compare(a, b)
	}
}

// Size returns what a job's runs hold now, or else wait for, or else the most that they held at once.
func Size(runs []*Run) resource.Vector {
	lead, size := slices.MaxFunc(runs, CompareRuns), resource.Vector{}
	if !lead.State.Ended() {
		for _, r := range runs {
			if !r.State.Ended() && r.State.Waits() == lead.State.Waits() {
				size.Add(r.Resources)
			}
		}
		return size
	}
	type event struct {
		time, sign int64
		amounts    resource.Vector
	}
	var events []event
	for _, r := range runs {
		for _, s := range r.Segments {
			if s.Len() > 0 && !s.State.Waits() {
				events = append(events, event{s.From, 1, s.Record.Resources}, event{s.To, -1, s.Record.Resources})
			}
		}
	}
	if len(events) == 0 {
		return lead.Resources
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.sign, b.sign)) })
	level := resource.Vector{}
	for _, e := range events {
		for name, amount := range e.amounts {
			level[name] = resource.Sum(level[name], e.sign*amount)
			size[name] = max(size[name], level[name])
		}
	}
	return size
}

// HeldAt returns what some runs held at a moment.
func HeldAt(runs []*Run, t int64) resource.Vector {
	held := resource.Vector{}
	for _, r := range runs {
		for _, s := range r.Segments {
			if s.Has(t) && !s.State.Waits() {
				held.Add(s.Record.Resources)
			}
		}
	}
	return held
}

// OpenJob is a job with runs that have not ended.
type OpenJob struct {
	lead    *Run
	state   record.State
	started int64
	waits   bool
}

// Add adds a run that has not ended, and reports whether it now leads the job.
func (j *OpenJob) Add(r *Run) (leads bool) {
	if j.lead == nil {
		j.started = Open
	}
	if leads = j.lead == nil || CompareRuns(r, j.lead) > 0; leads {
		j.lead, j.state = r, r.State
	}
	j.started, j.waits = min(j.started, r.Held().From), j.waits || r.State == record.Pending
	return leads
}

// AgeBounds are the ages, in minutes, from which running jobs are counted apart.
var AgeBounds = [...]int64{0, 60, 300, 1440}

// Post counts the job.
func (j *OpenJob) Post(t *Tally, now int64) {
	if t.PostJob(j.state, 1); j.waits {
		t.Counts[CountJobsActive]++
	}
	if !j.state.Waits() {
		older, _ := slices.BinarySearch(AgeBounds[1:], (now-j.started)/60_000+1)
		t.Counts[CountJobsByAge+Count(older)]++
	}
}
