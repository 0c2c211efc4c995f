package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Cluster is the name of the scheduler's cluster.
const Cluster = "simulated"

// Scheduler runs a made-up site on nodes with eight GPUs: queues with limits, jobs
// that wait, recurring pipelines and services. settings.yaml has its teams, prices and pools.
type Scheduler struct {
	rng        *rand.Rand
	now        time.Time
	gpus       int
	partitions map[string][]*Node
	queues     []*queue
	pending    []*task
	running    []*task
	lastID     int
	news       record.Batch
}

// NewScheduler takes over nodes that have made no snapshot yet.
func NewScheduler(nodes []*Node, start time.Time) *Scheduler {
	s := &Scheduler{rng: rand.New(rand.NewPCG(1, 0)), now: start, partitions: map[string][]*Node{}, queues: newQueues(), lastID: 1000}
	for i, n := range nodes {
		partition := partitionOf(i)
		n.tasks, s.gpus, s.partitions[partition] = make([]*task, len(n.gpus)), s.gpus+len(n.gpus), append(s.partitions[partition], n)
		n.agent.Labels["cluster"], n.agent.Labels["role"], n.agent.Labels["flavor"] = Cluster, partition, "sim-8gpu"
		s.news.Nodes = append(s.news.Nodes, record.Node{
			Cluster: Cluster, Name: n.Name, Capacity: sizeFor(len(n.gpus)), Partitions: []string{partition}, Updated: start,
		})
		if serving[partition] != nil {
			s.submit(s.queue(servingQueue), partition, habit{name: partition + "-server", gpus: len(n.gpus), length: 1000 * time.Hour}).profile = serving[partition]
		}
	}
	for _, q := range s.queues {
		s.news.Queues = append(s.news.Queues, record.Queue{
			Cluster: Cluster, Queue: q.path, Guaranteed: sizeFor(s.share(q.guaranteed)), Limit: sizeFor(s.share(q.limit)), Updated: start,
		})
	}
	if nodes := s.partitions[pipelines]; len(nodes) > 0 {
		s.reserve(nodes[len(nodes)-1])
	}
	return s
}

// sizeFor returns some GPUs with the cores and memory that go with them.
func sizeFor(gpus int) resource.Vector {
	n := int64(gpus)
	return resource.Vector{resource.GPU: n * resource.Milli, resource.CPU: 7 * n * resource.Milli, resource.Memory: 56 * n * gib}
}

func (s *Scheduler) share(part float64) int { return int(math.Round(part * float64(s.gpus))) }

func (s *Scheduler) queue(path string) *queue {
	return s.queues[slices.IndexFunc(s.queues, func(q *queue) bool { return q.path == path })]
}

// reserve keeps half a node for a job that never starts.
func (s *Scheduler) reserve(n *Node) {
	t := s.submit(s.queue(pipelineQueue), pipelines, finetune)
	s.pending = s.pending[:len(s.pending)-1]
	n.take(t)
	s.report(t, record.Reserved)
}

// Advance ends, submits and starts jobs, at a time after the last.
func (s *Scheduler) Advance(at time.Time) {
	before := s.now
	s.now = at
	s.running = slices.DeleteFunc(s.running, s.finish)
	for _, q := range s.queues {
		for q.wanted < s.share(q.demand*(0.7+0.3*daylight(at))) {
			t := s.submit(q, training, q.habits[s.rng.IntN(len(q.habits))])
			t.length = time.Duration(float64(t.length) * (0.4 + 1.2*s.rng.Float64()))
		}
	}
	for copies := range len(s.partitions[pipelines]) / 3 {
		for _, r := range recurring {
			if at.Truncate(r.period).After(before) {
				s.recur(r.habit, copies)
			}
		}
	}
	full := map[fit]int{}
	s.pending = slices.DeleteFunc(s.pending, func(t *task) bool { return s.start(t, full) })
}

func (s *Scheduler) recur(h habit, number int) {
	t := s.submit(s.queue(pipelineQueue), pipelines, h)
	t.Pipeline, t.User = h.name, userName(t.queue.firstUser)
	if number > 0 {
		t.Pipeline += "-" + strconv.Itoa(number)
	}
	t.length = time.Duration(float64(t.length) * (0.85 + 0.25*s.rng.Float64()))
}

func (s *Scheduler) submit(q *queue, partition string, h habit) *task {
	s.lastID++
	t := &task{
		Allocation: record.Allocation{
			ID: strconv.Itoa(s.lastID), Cluster: Cluster, Name: h.name, Queue: q.path, User: userName(q.firstUser + s.rng.IntN(4)),
			Partition: partition, Resources: sizeFor(h.gpus), Submitted: s.now, TimeLimit: record.Seconds((3 * h.length).Round(time.Hour)),
		},
		queue: q, length: h.length, outcome: record.Completed, profile: phases(0.85+0.25*s.rng.Float64(), h.phases...),
	}
	if s.rng.IntN(15) == 0 {
		t.outcome = record.Failed
	}
	q.wanted += h.gpus
	s.pending = append(s.pending, t)
	return t
}

func userName(number int) string { return fmt.Sprintf("sim-user-%02d", number) }

// fit is what a job needs of a node.
type fit struct {
	partition string
	gpus      int
}

// start gives a task the first node with room, if its queue's limit allows.
// Full counts the nodes that this round has found to have no room.
func (s *Scheduler) start(t *task, full map[fit]int) bool {
	need, nodes := fit{t.Partition, t.gpus()}, s.partitions[t.Partition]
	for full[need] < len(nodes) && nodes[full[need]].freeGPUs() < need.gpus {
		full[need]++
	}
	reason := ""
	if t.queue.held+need.gpus > s.share(t.queue.limit) {
		reason = "QueueLimit"
	} else if full[need] == len(nodes) {
		reason = "Resources"
	}
	if reason != "" {
		if t.Reason != reason {
			t.Reason = reason
			s.report(t, record.Pending)
		}
		return false
	}
	nodes[full[need]].take(t)
	t.node.launch(t)
	t.Started, t.Reason, t.queue.held, s.running = s.now, "", t.queue.held+need.gpus, append(s.running, t)
	s.report(t, record.Running)
	return true
}

// finish ends a task whose time is up.
func (s *Scheduler) finish(t *task) bool {
	if s.now.Sub(t.Started) < t.length {
		return false
	}
	t.node.release(t)
	t.Ended, t.queue.held, t.queue.wanted = s.now, t.queue.held-t.gpus(), t.queue.wanted-t.gpus()
	s.report(t, t.outcome)
	return true
}

func (s *Scheduler) report(t *task, state record.State) {
	t.State, t.Updated = state, s.now
	s.news.Allocations = append(s.news.Allocations, t.Allocation)
}

// News returns the records since it was last called.
func (s *Scheduler) News() (news record.Batch) {
	news, s.news = s.news, record.Batch{}
	return news
}
