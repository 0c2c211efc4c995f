package api

import (
	"context"
	"fmt"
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
			q.nodes[h.Name] = true
			for _, name := range h.Aliases {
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

// workloads returns those that want chooses on the chosen nodes, and the parts that the same Slurm jobs have on others.
func (q *jobSearch) workloads(span *ledger.Span, want func(fleet.Glimpse) bool) ([]*ledger.Workload, error) {
	count := 0
	own, err := q.Fleet.Workloads(span, func(g fleet.Glimpse) bool {
		if !q.onChosen(g.Node) || !want(g) {
			return false
		}
		count++
		return count <= accounts.MaxRuns
	})
	if count > accounts.MaxRuns {
		return nil, accounts.ErrTooMany
	} else if err != nil || q.nodes == nil {
		return own, err
	}
	spread := map[string]bool{}
	for _, w := range own {
		if kind, _ := snapshot.SplitWorkloadID(w.Workload); kind == snapshot.Slurm {
			spread[w.Workload] = true
		}
	}
	if len(spread) == 0 {
		return own, nil
	}
	others, err := q.Fleet.Workloads(span, func(g fleet.Glimpse) bool { return spread[g.Workload] && !q.nodes[g.Node] })
	return append(own, others...), err
}

func (q *jobSearch) onChosen(node string) bool { return q.nodes == nil || q.nodes[node] }

func (q *jobSearch) open(ctx context.Context) ([]*job, error) {
	workloads, err := q.workloads(nil, fleet.Any)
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

// during reads the chosen runs, and then no more of the workloads than those need and the input may choose.
func (q *jobSearch) during(ctx context.Context, span ledger.Span) ([]*job, error) {
	wanted := func(e *ledger.Entry) bool {
		return q.chosen(e.Account) && (q.nodes == nil || slices.ContainsFunc(e.Places, func(p ledger.Place) bool { return q.nodes[p.Node] }))
	}
	runs, err := q.Accounts.Runs(ctx, span.Widen(ledger.ClaimSlack), q.now, wanted)
	if err != nil {
		return nil, err
	}
	workloads, err := q.workloads(&span, q.mayMatter(runs))
	if err != nil {
		return nil, err
	}
	jobs := q.join(runs, slices.Clone(workloads))
	// A workload that seems unclaimed may be that of a run which was not chosen.
	if doubtful := unclaimedNames(jobs); len(doubtful) > 0 && (q.nodes != nil || q.Whose != Whose{}) {
		runs, err = q.Accounts.Runs(ctx, span.Widen(ledger.ClaimSlack), q.now, func(e *ledger.Entry) bool {
			return wanted(e) || doubtful[e.Workload] || doubtful[e.ID] || doubtful[e.Job]
		})
		jobs = q.join(runs, workloads)
	}
	return slices.DeleteFunc(jobs, func(j *job) bool {
		return len(j.runs) > 0 && !slices.ContainsFunc(j.runs, func(run *ledger.Run) bool { return run.Touches(span) })
	}), err
}

// mayMatter chooses the workloads that some runs may claim, or that the input may choose as jobs of their own.
func (q *jobSearch) mayMatter(runs []ledger.Run) func(fleet.Glimpse) bool {
	recordsOnly := q.Partition != "" || q.Pipeline != ""
	if q.User == "" && !recordsOnly {
		return fleet.Any
	}
	claimed := make(map[string]bool, len(runs))
	for i := range runs {
		_, id := snapshot.SplitWorkloadID(runs[i].Workload)
		claimed[id], claimed[runs[i].ID], claimed[runs[i].Job] = true, true, true
	}
	return func(g fleet.Glimpse) bool {
		_, id := snapshot.SplitWorkloadID(g.Workload)
		return claimed[id] || !recordsOnly && g.MayMention(q.User)
	}
}

// unclaimedNames returns the names by which a record could claim the jobs that have none.
func unclaimedNames(jobs []*job) map[string]bool {
	names := map[string]bool{}
	for _, j := range jobs {
		if len(j.runs) == 0 {
			_, id := snapshot.SplitWorkloadID(j.workloads[0].Workload)
			names[j.workloads[0].Workload], names[id] = true, true
		}
	}
	return names
}
