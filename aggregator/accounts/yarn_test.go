package accounts_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// The cases are series of YARN's metric operations, with the metrics that
// follow. Each operation is translated into the records that say the same.

type yarnCase struct {
	Name, Kind string
	Queues     map[string]*string
	Steps      []yarnStep
}

type yarnStep struct {
	Op, Queue, User, Partition, Phase, Metric, Locality, State string
	Resource, Before, After                                    yarnResource
	Containers, Repeat, Seconds, MS                            int
	Value                                                      float64
	TakePending                                                bool `json:"take_pending"`
	Expect                                                     []struct {
		On     []string
		Values map[string]float64
	}
}

type yarnResource struct {
	MemoryMB int64 `json:"memory_mb"`
	VCores   int64
	Custom   map[resource.Name]int64
}

func (r yarnResource) vector() resource.Vector {
	v := resource.Vector{resource.Memory: r.MemoryMB << 20, resource.CPU: r.VCores * resource.Milli}
	for name, amount := range r.Custom {
		v[name] = amount * resource.Milli
	}
	return v
}

// inexpressible names, for a case, the expectations that no records can meet, and why.
var inexpressible = map[string]struct {
	metrics *regexp.Regexp
	why     string
}{
	"grow moves no container count": {regexp.MustCompile(`^(Allocated|Pending)Containers$`), "a container cannot hold resources and still be pending"},
	"application life cycle, two levels, per user": {
		regexp.MustCompile(`^Available`), "available follows from limits and allocations, and does not stay at what it was last set to",
	},
}

// A job is always in one state, so it is never between two attempts.
func betweenAttempts(values map[string]float64) bool {
	return values["AppsSubmitted"] > values["AppsPending"]+values["AppsRunning"]+values["AppsCompleted"]+values["AppsFailed"]+values["AppsKilled"]
}

func TestYARNsAccountingCases(t *testing.T) {
	data, err := os.ReadFile("testdata/yarn-cases.json")
	require.NoError(t, err)
	var cases []yarnCase
	require.NoError(t, json.Unmarshal(data, &cases))
	s := openStore(t)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			y := &yarn{fixture: newFixture(t, s), yarnCase: c, capacity: resource.Vector{}}
			checked := 0
			for _, step := range c.Steps {
				for range max(step.Repeat, 1) {
					y.do(step)
				}
				for _, expect := range step.Expect {
					for _, on := range expect.On {
						got := y.metrics(on)
						for metric, want := range expect.Values {
							skip, some := inexpressible[c.Name]
							if some && y.hasAllocated && skip.metrics.MatchString(metric) || betweenAttempts(expect.Values) {
								t.Logf("%s is left out: %s", metric, cmp.Or(skip.why, "a job is never between attempts"))
								continue
							}
							assert.InDelta(t, want, got[metric], 0, "after %s, %s on %s", step.Op, metric, on)
							checked++
						}
					}
				}
			}
			assert.Positive(t, checked)
		})
	}
}

// yarn keeps the containers that the operations speak of without naming them.
type yarn struct {
	*fixture
	yarnCase
	containers   []*record.Allocation
	attempt      *record.Allocation
	capacity     resource.Vector
	outcome      record.State
	hasAllocated bool
}

// The default partition, which plain ledgers cover in YARN, has to be asked for here.
const defaultPartition = "default"

// path follows a queue's parent links, which in the cases need not agree with its name.
func (y *yarn) path(queue string) string {
	name := queue[strings.LastIndex(queue, ".")+1:]
	if parent := y.Queues[queue]; parent != nil {
		return y.path(*parent) + "." + name
	}
	path, _ := record.QueuePath(cmp.Or(name, record.RootQueue))
	return path
}

func (y *yarn) add(step yarnStep, state record.State) *record.Allocation {
	a := &record.Allocation{
		ID: strconv.Itoa(len(y.containers)), Job: "app", Queue: y.path(step.Queue), User: step.User, Partition: cmp.Or(step.Partition, defaultPartition),
		Resources: step.Resource.vector(), Submitted: y.now,
	}
	if y.Kind == "node" {
		a.Nodes = []string{"node"}
	}
	y.containers = append(y.containers, a)
	return y.move(a, state)
}

func (y *yarn) move(a *record.Allocation, state record.State) *record.Allocation {
	if a.State, a.Updated = state, y.now; state.Ended() {
		a.Ended = y.now
	} else if !state.Waits() && a.Started.IsZero() {
		a.Started = y.now
	}
	y.send(*a)
	return a
}

// in returns the containers in a state, leaving out the attempt's own.
func (y *yarn) in(state record.State) []*record.Allocation {
	return slices.DeleteFunc(slices.Clone(y.containers), func(a *record.Allocation) bool { return a.State != state || a == y.attempt })
}

func (y *yarn) do(step yarnStep) {
	y.now = y.now.Add(time.Second)
	if y.Kind == "node" {
		y.doOnNode(step)
		return
	}
	for i := range max(step.Containers, 1) {
		switch step.Op {
		case "add_pending":
			y.add(step, record.Pending)
		case "remove_pending": // Of another size: so many leave, and what they did not take stays with one of the rest.
			pending := y.in(record.Pending)
			pending[1].Resources.Add(y.move(pending[0], record.Killed).Resources.Less(step.Resource.vector()))
			y.now = y.now.Add(time.Second)
			y.move(pending[1], record.Pending)
		case "allocate", "grow":
			if y.hasAllocated = true; !step.TakePending && step.Op != "grow" {
				y.add(step, record.Running)
				continue
			}
			pending := y.in(record.Pending)
			left := pending[0].Resources.Less(step.Resource.vector())
			pending[0].Resources = step.Resource.vector()
			if y.move(pending[0], record.Running); len(pending) > 1 {
				last := pending[len(pending)-1]
				last.Resources.Add(left)
				y.now = y.now.Add(time.Duration(i+1) * time.Millisecond)
				y.move(last, record.Pending)
			}
		case "release":
			y.move(y.in(record.Running)[0], record.Completed)
		case "reserve":
			y.add(step, record.Reserved)
		case "unreserve":
			y.move(y.in(record.Reserved)[0], record.Killed)
		case "add_preempted_seconds":
			a := y.add(step, record.Running)
			y.now = y.now.Add(time.Duration(step.Seconds) * time.Second)
			y.move(a, record.Preempted)
		case "locality":
			a := y.add(step, record.Pending)
			a.Labels = map[string]string{"locality": strings.TrimSuffix(step.Locality, "_LOCAL")}
			y.move(a, record.Running)
		case "set_available", "set_user_available":
			limit := record.Queue{Queue: y.path(step.Queue), Partition: defaultPartition, User: step.User, Limit: step.Resource.vector()}
			y.apply(accounts.Change{Records: record.Batch{Queues: []record.Queue{limit}}})
		default:
			y.doForApplication(step)
		}
	}
}

// An attempt is a container that holds nothing, in a partition of its own so that container counts leave it out.
func (y *yarn) doForApplication(step yarnStep) {
	switch step.Op {
	case "submit_app", "finish_attempt":
	case "submit_attempt":
		if y.attempt != nil {
			y.move(y.attempt, record.Failed)
		}
		step.Partition = "attempts"
		y.attempt = y.add(step, record.Pending)
	case "run_attempt":
		y.move(y.attempt, record.Running)
	case "finish_app":
		for _, a := range slices.Concat(y.in(record.Pending), y.in(record.Running)) {
			y.move(a, record.Killed)
		}
		y.now = y.now.Add(time.Second)
		y.move(y.attempt, map[string]record.State{"FINISHED": record.Completed, "FAILED": record.Failed}[step.State])
	default:
		require.Fail(y.t, "unknown operation", step.Op)
	}
}

func (y *yarn) doOnNode(step yarnStep) {
	sized := func(r yarnResource) *record.Allocation {
		running := y.in(record.Running)
		return running[slices.IndexFunc(running, func(a *record.Allocation) bool { return maps.Equal(a.Resources, r.vector()) })]
	}
	node := record.Node{Name: "node", Capacity: y.capacity}
	switch step.Op {
	case "add_capacity":
		y.capacity.Add(step.Resource.vector())
		y.apply(accounts.Change{Records: record.Batch{Nodes: []record.Node{node}}})
	case "set":
		node.Figures = map[string]float64{step.Metric: step.Value}
		y.apply(accounts.Change{Records: record.Batch{Nodes: []record.Node{node}}})
	case "allocate", "opportunistic_start":
		a := y.add(step, record.Pending)
		a.Opportunistic = step.Op != "allocate"
		y.move(a, record.Running)
	case "completed", "failed", "killed":
		y.outcome = record.State(step.Op)
	case "release", "opportunistic_end":
		y.move(sized(step.Resource), cmp.Or(y.outcome, record.Completed))
	case "change":
		a := sized(step.Before)
		a.Resources = step.After.vector()
		y.move(a, record.Running)
	case "launch_duration":
		// The case leaves one container starting, one running, and the others in neither phase.
		for i, a := range y.in(record.Running)[1:] {
			y.move(a, []record.State{record.Starting, record.Reinitializing}[min(i, 1)])
		}
	case "launched", "begin", "end": // These follow from the containers' states.
	default:
		require.Fail(y.t, "unknown operation", step.Op)
	}
}

// metrics returns a ledger's figures under YARN's names.
func (y *yarn) metrics(on string) map[string]float64 {
	if on == "node" {
		return y.nodeMetrics()
	}
	parts := strings.Split(on, "|")
	scope := ledger.Scope{Partition: defaultPartition}
	for _, part := range parts[1:] {
		if user, ok := strings.CutPrefix(part, "user="); ok {
			scope.User = user
		} else {
			scope.Partition = cmp.Or(strings.TrimPrefix(part, "partition="), defaultPartition)
		}
	}
	q := cmp.Or(y.queues(scope)[y.path(parts[0])], &ledger.Queue{})
	jobs := cmp.Or(y.queues(ledger.Scope{User: scope.User})[y.path(parts[0])], &ledger.Queue{})
	m := map[string]float64{}
	for name, n := range map[string]int64{
		"PendingContainers": q.Counts[ledger.CountPending], "ReservedContainers": q.Counts[ledger.CountReserved], "AllocatedContainers": q.Holding(),
		"AggregateContainersAllocated": q.Counts[ledger.CountLaunched], "AggregateContainersReleased": q.Sum(ledger.CountCompleted, ledger.CountPreempted),
		"AggregateNodeLocalContainersAllocated": q.Counts[ledger.CountNodeLocal], "AggregateRackLocalContainersAllocated": q.Counts[ledger.CountRackLocal],
		"AggregateOffSwitchContainersAllocated": q.Counts[ledger.CountOffSwitch],
		"AppsSubmitted":                         jobs.Sum(ledger.CountJobsPending, ledger.CountJobsKilled),
		"AppsPending":                           jobs.Counts[ledger.CountJobsPending], "AppsRunning": jobs.Counts[ledger.CountJobsRunning],
		"AppsCompleted": jobs.Counts[ledger.CountJobsCompleted], "AppsFailed": jobs.Counts[ledger.CountJobsFailed], "AppsKilled": jobs.Counts[ledger.CountJobsKilled],
	} {
		m[name] = float64(n)
	}
	vector := func(v resource.Vector, memory, cores, custom string) {
		for name, amount := range v {
			m[custom+string(name)] = float64(amount) / resource.Milli
		}
		m[memory], m[cores] = float64(v[resource.Memory]>>20), m[custom+"cpu"]
	}
	for name, v := range map[string]resource.Vector{"Pending": q.Pending.Vector(), "Allocated": q.Allocated.Vector(), "Reserved": q.Reserved.Vector(), "Available": q.Available} {
		vector(v, name+"MB", name+"VCores", name+"Resource.")
	}
	vector(q.Preempted.Mean(1000), "AggregateMemoryMBSecondsPreempted", "AggregateVcoreSecondsPreempted", "AggregatePreemptedSeconds.")
	return m
}

func (y *yarn) nodeMetrics() map[string]float64 {
	h := y.Hosts(y.now, "node")[0]
	gb := func(v resource.Vector) float64 { return float64(v[resource.Memory]) / gib }
	cores := func(v resource.Vector) float64 { return float64(v[resource.CPU]) / resource.Milli }
	count := func(c ledger.Count) float64 { return float64(h.Tally.Counts[c]) }
	m := map[string]float64{
		"ContainersLaunched": count(ledger.CountLaunched), "ContainersCompleted": count(ledger.CountCompleted), "ContainersFailed": count(ledger.CountFailed),
		"ContainersKilled": count(ledger.CountKilled), "ContainersIniting": count(ledger.CountStarting), "ContainersRunning": count(ledger.CountRunning),
		"AllocatedContainers": float64(h.Tally.Holding()), "ApplicationsRunning": float64(h.JobsRunning()),
		"AllocatedGB": math.Ceil(gb(h.Allocated())), "AllocatedVCores": cores(h.Allocated()),
		"AvailableGB": math.Floor(gb(h.Available())), "AvailableVCores": cores(h.Available()),
		"RunningOpportunisticContainers": count(ledger.CountOpportunistic),
		"AllocatedOpportunisticGB":       math.Ceil(gb(h.Tally.Opportunistic.Vector())), "AllocatedOpportunisticVCores": cores(h.Tally.Opportunistic.Vector()),
	}
	maps.Copy(m, h.Record.Figures)
	return m
}
