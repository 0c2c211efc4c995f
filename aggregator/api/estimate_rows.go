package api

import (
	"math"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/shared/resource"
)

// Pipeline is a recurring job, with what its next run should ask for.
type Pipeline struct {
	Pipeline string `json:"pipeline"`
	Cluster  string `json:"cluster,omitempty"`
	User     string `json:"user,omitempty"`
	Queue    string `json:"queue"`
	Dates           // Where its runs were looked for.

	Runs          int            `json:"runs"`
	SetAside      map[string]int `json:"set_aside"` // Among those that the estimate reaches back to: by outcome, or as excluded.
	LastRun       time.Time      `json:"last_run"`
	PeriodSeconds *float64       `json:"period_seconds"`
	NextRun       *time.Time     `json:"next_run"`

	Asked      Request   `json:"asked"`   // By the newest run.
	Request    *Advised  `json:"request"` // Null with too few runs.
	Backtest   *Backtest `json:"backtest"`
	Confidence string    `json:"confidence"` // The back-test in words, or why there is none.
	Notes      []string  `json:"notes"`
}

// Request is what is asked of a scheduler.
type Request struct {
	Nodes            int             `json:"nodes"`
	Resources        resource.Vector `json:"resources"` // For each node or pod.
	TimeLimitSeconds *float64        `json:"time_limit_seconds"`
}

// Advised is a request with its grounds, and as text to paste.
type Advised struct {
	Request
	Basis      map[resource.Name]estimate.Basis `json:"basis"`
	TimeBasis  estimate.Basis                   `json:"time_limit_basis"`
	Sbatch     string                           `json:"sbatch"`
	Kubernetes string                           `json:"kubernetes"`
}

// Backtest is how the requests would have done on the newest runs. See estimate.Backtest.
type Backtest struct {
	Runs         int                       `json:"runs"`
	Fitted       int                       `json:"fitted"`
	Undecided    int                       `json:"undecided"`
	SavedSeconds map[resource.Name]float64 `json:"saved_seconds"`
}

// Estimate is a pipeline with its plan and its newest runs.
type Estimate struct {
	Pipeline
	Plan        *Plan                 `json:"plan"`
	Reservation *estimate.Reservation `json:"yarn_reservation"`
	History     []PipelineRun         `json:"history"` // Oldest first, with their skylines.
}

// Plan is what to reserve over the next run.
type Plan struct {
	Alpha       float64                   `json:"alpha"`
	Beta        float64                   `json:"beta"`
	SlotSeconds float64                   `json:"slot_seconds"`
	Runs        int                       `json:"runs"`
	Container   resource.Vector           `json:"container"`
	Containers  map[resource.Name][]int64 `json:"containers"` // In each slot.
	Cost        map[resource.Name]float64 `json:"cost"`
	Skyline     []SkylineStep             `json:"skyline"` // The same, as amounts.
}

// SkylineStep is amounts over some seconds from a run's start.
type SkylineStep struct {
	FromSeconds float64         `json:"from_seconds"`
	ToSeconds   float64         `json:"to_seconds"`
	Resources   resource.Vector `json:"resources"`
}

// PipelineRun is a past run. Its skylines are totals, and its other amounts are for its busiest node or pod.
type PipelineRun struct {
	Run      string           `json:"run"`
	Job      string           `json:"job"`
	Outcome  estimate.Outcome `json:"outcome"`
	Excluded bool             `json:"excluded"`
	Counts   bool             `json:"counts"`

	Started         time.Time       `json:"started"`
	DurationSeconds *float64        `json:"duration_seconds"`
	Asked           Request         `json:"asked"`
	Mean            resource.Vector `json:"mean"` // Over its busiest quarter-hour.
	Peak            resource.Vector `json:"peak"`
	Held            []SkylineStep   `json:"held,omitempty"`
	Used            []SkylineStep   `json:"used,omitempty"`
}

// worth ranks a pipeline by its savings. One with no request comes last.
func (p *Pipeline) worth() float64 {
	switch {
	case p.Request == nil:
		return math.Inf(-1)
	case p.Backtest == nil:
		return 0
	default:
		return estimate.Worth(p.Backtest.SavedSeconds)
	}
}

func (p *foundPipeline) row(s estimate.Settings) Pipeline {
	advice, tooFew := p.Advise(s)
	newest := p.Runs[len(p.Runs)-1]
	row := Pipeline{
		Pipeline: p.Name, Cluster: p.Cluster, User: p.User, Queue: p.Queue, Dates: p.search.dates,
		Runs: len(p.Runs) + p.older, SetAside: map[string]int{}, LastRun: newest.Started.UTC(), Asked: runRow(newest).Asked, Notes: []string{},
	}
	for _, r := range p.Runs {
		if r.Excluded {
			row.SetAside["excluded"]++
		} else if !r.Counts() {
			row.SetAside[string(r.Outcome)]++
		}
	}
	if schedule, ok := p.Schedule(); ok {
		row.PeriodSeconds, row.NextRun = new(schedule.Period.Seconds()), new(schedule.Next(p.search.Now).UTC())
	}
	row.Notes = append(row.Notes, p.Cautions(s, advice.Request)...)
	if tooFew != nil {
		row.Confidence = tooFew.Error()
		return row
	}
	q, b := advice.Request, advice.Backtest
	row.Request = &Advised{Request{q.Nodes, q.Resources, new(q.TimeLimit.Seconds())}, q.Basis, q.TimeBasis, q.Sbatch(), q.Kubernetes()}
	if row.Confidence = b.String(); b.Runs > 0 {
		row.Backtest = &Backtest{b.Runs, b.Fitted, b.Undecided, b.Saved}
	}
	return row
}

func runRow(r *estimate.Run) PipelineRun {
	row := PipelineRun{
		Run: r.ID, Job: r.Job, Outcome: r.Outcome, Excluded: r.Excluded, Counts: r.Counts(),
		Started: r.Started.UTC(), Asked: Request{Nodes: r.Nodes, Resources: r.Asked}, Mean: r.Mean, Peak: r.Peak,
	}
	if r.Outcome != estimate.Unfinished {
		row.DurationSeconds = new(r.Duration.Seconds())
	}
	if r.TimeLimit > 0 {
		row.Asked.TimeLimitSeconds = new(r.TimeLimit.Seconds())
	}
	return row
}

func planRow(p *estimate.Plan, s estimate.Settings) *Plan {
	row := &Plan{
		Alpha: s.Alpha, Beta: s.Beta, SlotSeconds: p.Slot.Seconds(), Runs: len(p.Runs), Container: p.Container,
		Containers: map[resource.Name][]int64{}, Cost: map[resource.Name]float64{}, Skyline: skyline(p.Steps(time.Time{})),
	}
	for name, solution := range p.Solutions {
		row.Containers[name], row.Cost[name] = solution.Plan, solution.Cost
	}
	return row
}

func skyline(steps []estimate.Step) []SkylineStep {
	rows := make([]SkylineStep, len(steps))
	for i, s := range steps {
		rows[i] = SkylineStep{s.From.Sub(steps[0].From).Seconds(), s.To.Sub(steps[0].From).Seconds(), s.Amounts}
	}
	return rows
}
