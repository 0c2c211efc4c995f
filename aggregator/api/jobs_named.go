package api

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// A workload that no record claims is found by its name for this long, or within a given period.
const workloadSearch = 31 * ledger.DayMillis

// A skyline reads a block for each node and hour, which is too much for every task of a large array.
const mostDetailed = 16

// named returns the jobs with a name, in every cluster, and the tasks of an array with that name. Unless they are many, they have their details.
func (q *jobSearch) named(ctx context.Context) ([]Job, error) {
	name := q.Job[strings.IndexByte(q.Job, '/')+1:] // Tables put a workload's kind before its id.
	runs, err := q.Accounts.RunsOf(ctx, q.Job)
	if err == nil && len(runs) == 0 {
		runs, err = q.Accounts.RunsOf(ctx, name)
	}
	tasks, errTasks := q.Accounts.TasksOf(ctx, name)
	period, errPeriod := q.calendar(q.Period)
	if err = cmp.Or(err, errTasks, errPeriod); err != nil {
		return nil, err
	}
	// Some of the tasks may have the array's own number as their job.
	runs = append(runs, slices.DeleteFunc(tasks, func(task ledger.Run) bool { return task.Job == name })...)
	if !q.Period.given() {
		period.Span = ledger.Span{From: q.now.UnixMilli() - workloadSearch, To: ledger.Open}
	} else {
		runs = slices.DeleteFunc(runs, func(run ledger.Run) bool { return !run.Touches(period.Span) })
	}
	var workloads []*ledger.Workload
	if len(runs) > 0 {
		workloads, err = q.workloadsOf(runs)
	} else {
		workloads, err = q.Fleet.Workloads(&period.Span, func(g fleet.Glimpse) bool { return g.MayMention(path.Base(q.Job)) })
		workloads = slices.DeleteFunc(workloads, func(w *ledger.Workload) bool { return !isCalled(w, q.Job) })
	}
	rows := q.rows(slices.DeleteFunc(q.join(runs, workloads), func(j *job) bool { return len(runs) > 0 && len(j.runs) == 0 }))
	for i := 0; i < len(rows) && len(rows) <= mostDetailed && err == nil; i++ {
		err = q.detail(&rows[i])
	}
	if err == nil && len(rows) == 0 {
		err = notFound("there is no job %q: `fleetload jobs --since 7d` lists recent ones", q.Job)
	}
	return rows, err
}

// workloadsOf returns the workloads that some runs may claim.
func (q *jobSearch) workloadsOf(runs []ledger.Run) (all []*ledger.Workload, err error) {
	seen := map[string]bool{}
	for i := 0; i < len(runs) && err == nil; i++ {
		var nodes []string
		for _, node := range runs[i].Nodes {
			if agent := q.gauge.Agent(node, runs[i].Cluster); agent != "" {
				nodes = append(nodes, agent)
			}
		}
		var own []*ledger.Workload
		own, err = q.Fleet.WorkloadsOn(nodes, new(runs[i].Claim()).Workloads())
		for _, w := range own {
			if id := w.ID(); !seen[id] {
				all, seen[id] = append(all, w), true
			}
		}
	}
	return all, err
}

// isCalled reports whether a workload has a name: its own, its id, or the start of a container's id.
func isCalled(w *ledger.Workload, name string) bool {
	_, id := snapshot.SplitWorkloadID(w.Workload)
	short := path.Base(name)
	return w.Workload == name || id == name || w.Name == name || len(short) >= ShortID && strings.HasPrefix(id, short)
}
