package api

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// JobsInput chooses jobs. With no period and no job it chooses those that have not ended.
type JobsInput struct {
	Filter
	Period
	Whose
	Job   string `json:"job,omitempty"` // Its name or an allocation's id. The rows then have their runs and use over time.
	State string `json:"state,omitempty"`
	Limit int    `json:"limit,omitempty"` // Only this many of the most recently active.
}

// ListJobs lists jobs, oldest first.
var ListJobs = Operation[JobsInput, []Job]{Name: "jobs", Role: auth.Reader, Run: (*Service).jobs}

// A workload that no record claims is found by its name for this long, or within a given period.
const workloadSearch = 31 * ledger.DayMillis

// jobSearch is one call of `jobs`.
type jobSearch struct {
	*Service
	JobsInput
	now    time.Time
	gauge  accounts.Gauge
	homes  ledger.Homes
	chosen func(*ledger.Account) bool
	nodes  map[string]bool // By every name that they go by. Nil for all.
	silent map[string]bool
}

func (s *Service) jobs(ctx context.Context, in JobsInput) ([]Job, error) {
	q, err := s.newJobSearch(in)
	if err != nil {
		return nil, err
	}
	var jobs []*job
	switch {
	case in.Job != "":
		return q.named(ctx)
	case in.Period.given():
		jobs, err = q.inPeriod(ctx)
	default:
		jobs, err = q.open(ctx)
	}
	return q.rows(jobs), err
}

func (s *Service) newJobSearch(in JobsInput) (q *jobSearch, err error) {
	q = &jobSearch{Service: s, JobsInput: in, now: s.Now(), gauge: s.Accounts.Gauge(), homes: s.Accounts.Homes(), silent: map[string]bool{}}
	if q.State = strings.ToLower(in.State); q.State != "" && q.State != unknownState && !slices.Contains(record.States, record.State(q.State)) {
		return nil, invalid("state: %q is not one of %s or %s", in.State, strings.Trim(fmt.Sprint(record.States), "[]"), unknownState)
	}
	if q.chosen, err = s.chooser(in.Whose); err != nil {
		return nil, err
	}
	if in.Filter.given() {
		hosts, err := s.hosts(in.Filter)
		if err != nil {
			return nil, err
		}
		q.nodes = map[string]bool{}
		for _, h := range hosts {
			for _, name := range append(h.Aliases, h.Name) {
				q.nodes[name] = true
			}
		}
	}
	s.Fleet.Nodes(q.now, func(n *fleet.Node) bool {
		if n.Status == fleet.Silent {
			q.silent[n.Name] = true
		}
		return false
	})
	return q, nil
}

// workloads returns those of the chosen nodes, and the parts that the same Slurm jobs have on others.
func (q *jobSearch) workloads(span *ledger.Span) ([]*ledger.Workload, error) {
	if q.nodes == nil {
		return q.Fleet.Workloads(span, fleet.Any)
	}
	own, err := q.Fleet.Workloads(span, func(node, _ string) bool { return q.nodes[node] })
	spread := map[string]bool{}
	for _, w := range own {
		if kind, _ := snapshot.SplitWorkloadID(w.Workload); kind == snapshot.Slurm {
			spread[w.Workload] = true
		}
	}
	if err != nil || len(spread) == 0 {
		return own, err
	}
	others, err := q.Fleet.Workloads(span, func(node, workload string) bool { return spread[workload] && !q.nodes[node] })
	return append(own, others...), err
}

func (q *jobSearch) open(ctx context.Context) ([]*job, error) {
	workloads, err := q.workloads(nil)
	if err != nil {
		return nil, err
	}
	// A run that has just ended still claims its workload.
	runs, err := q.Accounts.Runs(ctx, ledger.Span{From: q.now.UnixMilli() - ledger.ClaimSlack, To: ledger.Open}, q.now, func(e *ledger.Entry) bool {
		return len(workloads) > 0 && e.State.Ended() && e.CanClaim()
	})
	runs = slices.DeleteFunc(runs, func(run ledger.Run) bool { return !run.State.Ended() })
	for _, run := range q.Accounts.Open() {
		runs = append(runs, run.Run)
	}
	gone := q.Accounts.Decisions(accounts.Decommission)
	workloads = slices.DeleteFunc(workloads, func(w *ledger.Workload) bool { return gone[w.Node] != 0 && q.silent[w.Node] })
	return slices.DeleteFunc(q.join(runs, workloads), func(j *job) bool { return len(j.runs) > 0 && j.lead().State.Ended() }), err
}

// inPeriod looks back from the period's end until it has enough jobs.
func (q *jobSearch) inPeriod(ctx context.Context) ([]*job, error) {
	period, err := q.calendar(q.Period)
	if err != nil {
		return nil, err
	}
	for reach := int64(ledger.QuarterMillis); ; reach *= 8 {
		span := period.Span
		if q.Limit > 0 {
			span.From = max(span.From, min(span.To, q.now.UnixMilli())-reach)
		}
		if jobs, err := q.during(ctx, span); err != nil || span == period.Span || len(jobs) >= q.Limit {
			return jobs, err
		}
	}
}

func (q *jobSearch) during(ctx context.Context, span ledger.Span) ([]*job, error) {
	workloads, err := q.workloads(&span)
	if err != nil {
		return nil, err
	}
	// A run that is not wanted must still be read if it could claim a workload, which would otherwise be listed as unclaimed.
	seen := map[string]bool{}
	for _, w := range workloads {
		if q.nodes == nil || q.nodes[w.Node] {
			_, id := snapshot.SplitWorkloadID(w.Workload)
			seen[w.Workload], seen[id] = true, true
		}
	}
	runs, err := q.Accounts.Runs(ctx, span.Widen(ledger.ClaimSlack), q.now, func(e *ledger.Entry) bool {
		onChosen := q.nodes == nil || slices.ContainsFunc(e.Places, func(p ledger.Place) bool { return q.nodes[p.Node] })
		return onChosen && q.chosen(e.Account) || seen[e.Workload] || seen[e.ID] || seen[e.Job]
	})
	return slices.DeleteFunc(q.join(runs, workloads), func(j *job) bool {
		return len(j.runs) > 0 && !slices.ContainsFunc(j.runs, func(run *ledger.Run) bool { return run.Touches(span) })
	}), err
}

// named returns the jobs with a name, in every cluster, with their details.
func (q *jobSearch) named(ctx context.Context) ([]Job, error) {
	name := q.Job[strings.IndexByte(q.Job, '/')+1:] // Tables put a workload's kind before its id.
	runs, err := q.Accounts.RunsOf(ctx, q.Job)
	if err == nil && len(runs) == 0 {
		runs, err = q.Accounts.RunsOf(ctx, name)
	}
	period, errPeriod := q.calendar(q.Period)
	if err = cmp.Or(err, errPeriod); err != nil {
		return nil, err
	}
	if !q.Period.given() {
		period.Span = ledger.Span{From: q.now.UnixMilli() - workloadSearch, To: ledger.Open}
	} else {
		runs = slices.DeleteFunc(runs, func(run ledger.Run) bool { return !run.Touches(period.Span) })
	}
	workloads, err := q.workloadsOf(runs)
	if len(runs) == 0 {
		workloads, err = q.Fleet.Workloads(&period.Span, fleet.Any)
		workloads = slices.DeleteFunc(workloads, func(w *ledger.Workload) bool { return !isCalled(w, q.Job) })
	}
	rows := q.rows(slices.DeleteFunc(q.join(runs, workloads), func(j *job) bool { return len(runs) > 0 && len(j.runs) == 0 }))
	for i := 0; i < len(rows) && err == nil; i++ {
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
