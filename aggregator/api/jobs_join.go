package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// job is the runs of one job with the workloads that they claim, or workloads that no record claims.
type job struct {
	runs      []*ledger.Run
	workloads []*ledger.Workload
}

func (j *job) lead() *ledger.Run { return slices.MaxFunc(j.runs, ledger.CompareRuns) }

// span returns when the job was active.
func (j *job) span() ledger.Span {
	span := ledger.Span{From: ledger.Open}
	for _, run := range j.runs {
		span = ledger.Span{From: min(span.From, run.Span().From), To: max(span.To, run.Span().To)}
	}
	for i := 0; i < len(j.workloads) && len(j.runs) == 0; i++ {
		span = ledger.Span{From: min(span.From, j.workloads[i].Started), To: max(span.To, j.workloads[i].Span().To)}
	}
	return span
}

// join groups runs into jobs, gives each the workloads it claims, and returns the jobs that the input chooses.
func (q *jobSearch) join(runs []ledger.Run, workloads []*ledger.Workload) (jobs []*job) {
	type key struct{ place, name string }
	type claim struct {
		*ledger.Run
		*job
	}
	byName, claims := make(map[key]*job, len(runs)), make(map[key][]claim, len(workloads))
	for i := range runs {
		run := &runs[i]
		j := byName[key{run.Cluster, run.Job}]
		if j == nil {
			j = &job{}
			byName[key{run.Cluster, run.Job}], jobs = j, append(jobs, j)
		}
		if j.runs = append(j.runs, run); len(run.Nodes) == 0 && run.Workload != "" && len(workloads) > 0 {
			claims[key{name: run.Workload}] = append(claims[key{name: run.Workload}], claim{run, j})
		}
		for n := 0; n < len(run.Nodes) && len(workloads) > 0; n++ {
			agent := q.gauge.Agent(run.Nodes[n], run.Cluster)
			_, id := snapshot.SplitWorkloadID(run.Workload)
			for _, name := range slices.Compact([]string{run.ID, run.Job, cmp.Or(id, run.Job)}) {
				claims[key{agent, name}] = append(claims[key{agent, name}], claim{run, j})
			}
		}
	}
	unclaimed := slices.DeleteFunc(workloads, func(w *ledger.Workload) bool {
		_, id := snapshot.SplitWorkloadID(w.Workload)
		for _, c := range append(slices.Clip(claims[key{w.Node, id}]), claims[key{name: w.Workload}]...) {
			if e := c.Claim(); e.Claims(w.Workload) && (len(c.Nodes) > 0 || ledger.SameCluster(c.Cluster, w.Cluster)) && w.Span().Touches(e.Widen(ledger.ClaimSlack)) {
				c.workloads = append(c.workloads, w)
				return true
			}
		}
		return q.gauge.Covers(w)
	})
	for _, parts := range ledger.Jobs(unclaimed) {
		jobs = append(jobs, &job{workloads: parts})
	}
	return slices.DeleteFunc(jobs, func(j *job) bool { return !q.wants(j) })
}

func (q *jobSearch) wants(j *job) bool {
	if q.State != "" && q.State != q.stateOf(j) {
		return false
	}
	if len(j.runs) == 0 {
		return slices.ContainsFunc(j.workloads, func(w *ledger.Workload) bool {
			return q.chosen(&ledger.Account{Owner: w.Owner()}) && q.onChosen(w.Node)
		})
	}
	return slices.ContainsFunc(j.runs, func(run *ledger.Run) bool {
		return slices.ContainsFunc(run.Segments, func(s ledger.Segment) bool {
			return (q.Period.given() || q.Job != "" || s.To == ledger.Open) && q.chosen(new(ledger.AccountOf(s.Record))) &&
				(q.nodes == nil || slices.ContainsFunc(s.Record.Nodes, q.onChosen))
		})
	})
}

// rows describes as many jobs as the input allows, in order of their start.
func (q *jobSearch) rows(jobs []*job) []Job {
	type timed struct {
		*job
		ledger.Span
		name, place string
	}
	all := make([]timed, len(jobs))
	for i, j := range jobs {
		if all[i] = (timed{job: j, Span: j.span()}); len(j.runs) > 0 {
			all[i].name, all[i].place = j.runs[0].Job, j.runs[0].Cluster
		} else {
			all[i].name, all[i].place = j.workloads[0].Workload, j.workloads[0].Node
		}
	}
	byStart := func(a, b timed) int {
		if a.From != b.From {
			return cmp.Compare(a.From, b.From)
		}
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.place, b.place))
	}
	if 0 < q.Limit && q.Limit < len(all) {
		slices.SortFunc(all, func(a, b timed) int { return cmp.Or(cmp.Compare(a.To, b.To), byStart(a, b)) })
		all = all[len(all)-q.Limit:]
	}
	slices.SortFunc(all, byStart)
	rows := make([]Job, len(all))
	parallel.Each(len(all), func(i int) { rows[i] = q.row(all[i].job) })
	return rows
}
