package api

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Job is a row of `jobs`: the allocations that name one job, or a workload that no record claims.
type Job struct {
	Job       string   `json:"job"`
	Task      string   `json:"task,omitempty"` // Its id within a Slurm array or heterogeneous job, such as 101_4.
	Name      string   `json:"name,omitempty"`
	Kind      string   `json:"kind,omitempty"`      // Of its workload, such as slurm or docker.
	Unclaimed bool     `json:"unclaimed,omitempty"` // No record speaks of it.
	Cluster   string   `json:"cluster,omitempty"`
	Queue     string   `json:"queue"`
	User      *string  `json:"user"` // Null if it is unowned.
	Partition string   `json:"partition,omitempty"`
	Pipeline  string   `json:"pipeline,omitempty"`
	State     string   `json:"state"`
	Reason    string   `json:"reason,omitempty"`
	Nodes     []string `json:"nodes"`

	Submitted time.Time      `json:"submitted,omitzero"`
	Started   time.Time      `json:"started,omitzero"`
	Ended     time.Time      `json:"ended,omitzero"`
	LastSeen  time.Time      `json:"last_seen,omitzero"` // By an agent.
	TimeLimit record.Seconds `json:"time_limit,omitempty"`

	Resources resource.Vector `json:"resources"`        // Held, or asked for.
	Limits    resource.Vector `json:"limits,omitempty"` // As its cgroups have them.
	Used      resource.Vector `json:"used"`             // Now, or on average once it has ended.

	PeakMemoryBytes     *int64   `json:"peak_memory_bytes"`
	PeakWorkingSetBytes *int64   `json:"peak_working_set_bytes"`
	PeakGPUMemoryBytes  *int64   `json:"peak_gpu_memory_bytes"`
	ThrottledSeconds    *float64 `json:"throttled_seconds"`
	OOMKills            *int64   `json:"oom_kills"`

	// Only for a job that was asked for by name.
	Runs    []record.Allocation `json:"runs,omitempty"`
	Skyline []JobLevel          `json:"skyline,omitempty"`

	source *job
}

// JobLevel is what a job held and used in one quarter of an hour.
type JobLevel struct {
	From            time.Time       `json:"from"`
	To              time.Time       `json:"to"`
	Resources       resource.Vector `json:"resources"`
	Used            resource.Vector `json:"used"`
	PeakMemoryBytes int64           `json:"peak_memory_bytes"`
}

// unknownState is that of a workload whose node has gone silent.
const unknownState = "unknown"

func (q *jobSearch) stateOf(j *job) string {
	if len(j.runs) > 0 {
		return string(j.lead().State)
	}
	state := string(record.Completed)
	for _, w := range j.workloads {
		switch {
		case !w.Ended && !q.silent[w.Node]:
			return string(record.Running)
		case !w.Ended:
			state = unknownState
		case state == string(record.Completed):
			state = string(w.Outcome())
		}
	}
	return state
}

func (q *jobSearch) row(j *job) Job {
	row := Job{State: q.stateOf(j), Nodes: []string{}, Used: resource.Vector{}, source: j}
	measured := j.workloads
	if len(j.runs) == 0 {
		row.describeWorkloads(j.workloads)
	} else if row.describeRuns(j); len(j.runs) > 1 {
		// The workloads of earlier runs were never there beside those of the last.
		last := j.lead().Held().Widen(ledger.ClaimSlack)
		measured = slices.DeleteFunc(slices.Clone(measured), func(w *ledger.Workload) bool {
			return slices.ContainsFunc(j.workloads, func(later *ledger.Workload) bool {
				return later.Workload == w.Workload && later.Node == w.Node && later.Started > w.Started
			}) || last.From < ledger.Open-ledger.ClaimSlack && !w.Span().Touches(last)
		})
	}
	row.Queue = q.homes.Of(ledger.Owner{Cluster: row.Cluster, Queue: row.Queue})
	row.measure(measured, q.silent)
	slices.Sort(row.Nodes)
	row.Nodes = slices.Compact(row.Nodes)
	return row
}

var slurmTask = regexp.MustCompile(`^\d+[_+]\d+$`)

func (row *Job) describeRuns(j *job) {
	lead := j.lead()
	row.Job, row.Name, row.Cluster, row.Queue, row.User = lead.Job, lead.Name, lead.Cluster, lead.Queue, optional(lead.User)
	row.Partition, row.Pipeline, row.Reason, row.TimeLimit = lead.Partition, lead.Pipeline, lead.Reason, lead.TimeLimit
	if row.Kind, _ = snapshot.SplitWorkloadID(lead.Workload); lead.ID != lead.Job && slurmTask.MatchString(lead.ID) {
		row.Task = lead.ID
	}
	row.Resources, row.Ended = ledger.Size(j.runs), lead.Ended
	earlier := func(t *time.Time, other time.Time) {
		if t.IsZero() || !other.IsZero() && other.Before(*t) {
			*t = other
		}
	}
	for _, run := range j.runs {
		if lead.State.Ended() || !run.State.Ended() {
			row.Nodes = append(row.Nodes, run.Nodes...)
		}
		earlier(&row.Submitted, run.Submitted)
		earlier(&row.Started, run.Started)
	}
	row.Used.Add(lead.MeanUse)
	for name, peak := range map[resource.Name]**int64{resource.Memory: &row.PeakMemoryBytes, resource.GPUMemory: &row.PeakGPUMemoryBytes} {
		if amount, known := lead.PeakUse[name]; known {
			*peak = &amount
		}
	}
}

func (row *Job) describeWorkloads(parts []*ledger.Workload) {
	row.Kind, row.Job = snapshot.SplitWorkloadID(parts[0].Workload)
	row.Name, row.Cluster, row.Queue, row.Started = parts[0].Name, parts[0].Cluster, parts[0].Owner().Queue, utc(parts[0].Started)
	row.Unclaimed = true
	var held ledger.Totals
	for _, w := range parts {
		held.Add(new(w.Held()), 1)
		row.Nodes, row.User = append(row.Nodes, w.Node), cmp.Or(row.User, optional(w.User))
		if record.State(row.State).Ended() && w.Last.Time > row.Ended.UnixMilli() {
			row.Ended = utc(w.Last.Time)
		}
	}
	if row.Resources = held.Vector(); row.State == string(record.Failed) {
		row.Reason = record.OutOfMemory
	}
}

// measure adds what agents saw, which prevails over what a scheduler said.
func (row *Job) measure(workloads []*ledger.Workload, silent map[string]bool) {
	if len(workloads) == 0 {
		return
	}
	var limits, used ledger.Totals
	var peak, peakGPU, throttledMicros *int64
	for _, w := range workloads {
		limits.Add(new(w.Limits()), 1)
		if record.State(row.State).Ended() {
			used.Add(new(w.MeanUse()), 1)
		} else if !w.Ended && !silent[w.Node] {
			used.Add(new(w.Used()), 1)
		}
		if w.Last.Time > row.LastSeen.UnixMilli() {
			row.LastSeen = utc(w.Last.Time)
		}
		if w.Sightings[load.GPUMemory] > 0 {
			addKnown(&peakGPU, w.PeakGPUMemoryBytes)
		}
		addKnown(&peak, w.PeakMemoryBytes)
		addKnown(&row.PeakWorkingSetBytes, w.PeakWorkingSetBytes)
		addKnown(&row.OOMKills, w.OOMKills)
		addKnown(&throttledMicros, w.ThrottledMicros)
	}
	maps.Copy(row.Used, used.Vector())
	row.Limits, row.PeakMemoryBytes, row.PeakGPUMemoryBytes = limits.Vector(), cmp.Or(peak, row.PeakMemoryBytes), cmp.Or(peakGPU, row.PeakGPUMemoryBytes)
	if throttledMicros != nil {
		row.ThrottledSeconds = new(float64(*throttledMicros) / 1e6)
	}
}

func addKnown(total **int64, amount int64) {
	switch {
	case amount == ledger.Unknown:
	case *total == nil:
		*total = &amount
	default:
		**total = resource.Sum(**total, amount)
	}
}

// detail adds a job's runs and its use over time.
func (q *jobSearch) detail(row *Job) (err error) {
	j := row.source
	var skyline ledger.Skyline
	slices.SortFunc(j.runs, func(a, b *ledger.Run) int {
		return cmp.Or(cmp.Compare(a.Span().From, b.Span().From), cmp.Compare(a.ID, b.ID))
	})
	for _, run := range j.runs {
		row.Runs, err = append(row.Runs, *run.Allocation), cmp.Or(err, q.gauge.Use(&skyline, run))
	}
	for i := 0; i < len(j.workloads) && len(j.runs) == 0; i++ {
		w := j.workloads[i]
		err = cmp.Or(err, q.gauge.UseOn(&skyline, w.Node, w.Span().Widen(1), func(workload string) bool { return workload == w.Workload }))
	}
	for _, l := range skyline {
		level := JobLevel{utc(l.From), utc(l.To), row.Resources, l.Mean.Vector(), l.PeakMemory}
		if held := ledger.HeldAt(j.runs, l.From+l.Len()/2); len(held) > 0 {
			level.Resources = held
		}
		row.Skyline = append(row.Skyline, level)
	}
	return err
}
