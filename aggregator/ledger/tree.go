package ledger

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Scope narrows a queue tree. An empty field means all.
type Scope struct{ Cluster, Partition, User string }

// Has reports whether an owner is within the scope.
func (s Scope) Has(o Owner) bool {
	return within(s.Cluster, o.Cluster) && within(s.Partition, o.Partition) && within(s.User, o.User)
}

// AllUsers returns the scope without its user.
func (s Scope) AllUsers() Scope { return Scope{Cluster: s.Cluster, Partition: s.Partition} }

// Blur drops what the scope does not ask of an owner, so that owners it cannot tell apart are equal.
func (s Scope) Blur(o Owner) Owner {
	if o.User != s.User {
		o.User = ""
	}
	if o.Partition != s.Partition {
		o.Partition = ""
	}
	return o
}

func within(scope, name string) bool { return scope == "" || scope == name }

// Lineage yields a queue and each of its ancestors, ending with the root.
func Lineage(queue string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(queue); end > 0 && yield(queue[:end]); {
			end = strings.LastIndexByte(queue[:end], '.')
		}
	}
}

// Under reports whether a queue is another or one of its descendants.
func Under(queue, ancestor string) bool {
	return strings.HasPrefix(queue, ancestor) && (len(queue) == len(ancestor) || queue[len(ancestor)] == '.')
}

// Flatten returns a queue as one level. That is how a Slurm account such as prof.smith is filed.
func Flatten(queue string) string {
	if levels, ok := strings.CutPrefix(queue, record.RootQueue+"."); ok {
		return record.RootQueue + "." + strings.ReplaceAll(levels, ".", "_")
	}
	return queue
}

// Queue is one queue of a tree, totalled over its descendants.
type Queue struct {
	Path string
	Tally
	Guaranteed, Limit resource.Vector
	Available         resource.Vector
	ActiveUsers       map[string]bool // Those with a request that is still pending.
}

// Tree rolls tallies up into every queue within a scope, each followed by its
// descendants. What is available to a queue is the least that its limits, those
// of its ancestors and the free capacity leave.
func Tree(tallies Tallies, active map[Owner]bool, limits []record.Queue, scope Scope, free resource.Vector) []*Queue {
	byPath := map[string]*Queue{}
	queue := func(path string) *Queue {
		for p := range Lineage(path) {
			if byPath[p] != nil {
				break
			}
			byPath[p] = &Queue{Path: p, ActiveUsers: map[string]bool{}}
		}
		return byPath[path]
	}
	queue(record.RootQueue)
	taken := map[Owner]*Totals{} // By cluster and queue, and by user too if the scope has one.
	for owner, t := range tallies {
		if t.Empty() || !scope.AllUsers().Has(owner) {
			continue
		}
		if scope.Has(owner) {
			queue(owner.Queue).Merge(t)
		}
		if len(limits) > 0 && t.Sum(CountReserved, CountSuspended) > 0 {
			take(taken, owner, t, scope)
		}
	}

	for owner := range active {
		for path := range Lineage(owner.Queue) {
			queue(path).ActiveUsers[owner.User] = true
		}
	}

	room := map[string]*headroom{}
	for _, l := range limits {
		if within(scope.Cluster, cmp.Or(l.Cluster, scope.Cluster)) {
			if queue(l.Queue); room[l.Queue] == nil {
				room[l.Queue] = &headroom{}
			}
			room[l.Queue].add(l, scope, taken)
		}
	}
	if len(byPath) == 1 {
		queue(record.DefaultQueue)
	}

	queues := slices.SortedFunc(maps.Values(byPath), func(a, b *Queue) int {
		return cmp.Compare(strings.ReplaceAll(a.Path, ".", "\x00"), strings.ReplaceAll(b.Path, ".", "\x00"))
	})
	parent := func(q *Queue) *Queue { return byPath[q.Path[:strings.LastIndexByte(q.Path, '.')]] }
	for _, q := range slices.Backward(queues[1:]) {
		parent(q).Merge(&q.Tally)
	}
	for i, q := range queues {
		if q.Available = maps.Clone(free); i > 0 {
			q.Available = maps.Clone(parent(q).Available)
		}
		room[q.Path].apply(q)
	}
	return queues
}

// take counts what an owner has against each limit that could cover it.
func take(taken map[Owner]*Totals, o Owner, t *Tally, scope Scope) {
	keys := []Owner{{}, {Cluster: o.Cluster}}
	if scope.User != "" && scope.User == o.User {
		keys = append(keys, Owner{User: o.User}, Owner{Cluster: o.Cluster, User: o.User})
	}
	for _, key := range slices.Compact(keys) {
		for key.Queue = range Lineage(o.Queue) {
			if taken[key] == nil {
				taken[key] = &Totals{}
			}
			taken[key].Merge(&t.Allocated)
			taken[key].Merge(&t.Reserved)
		}
	}
}

// headroom is the limits on one queue. Those of different clusters add up.
type headroom struct {
	guaranteed, limit, left [2]resource.Vector // For all users, and for the scope's user.
}

func (h *headroom) add(l record.Queue, scope Scope, taken map[Owner]*Totals) {
	if l.Partition != scope.Partition || l.User != "" && l.User != scope.User {
		return
	}
	whose, left := min(len(l.User), 1), l.Limit
	if t := taken[Owner{Cluster: l.Cluster, Queue: l.Queue, User: l.User}]; t != nil {
		left = left.Less(t.Vector())
	}
	for sum, more := range map[*resource.Vector]resource.Vector{&h.guaranteed[whose]: l.Guaranteed, &h.limit[whose]: l.Limit, &h.left[whose]: left} {
		for name, amount := range more {
			if *sum == nil {
				*sum = resource.Vector{}
			}
			(*sum)[name] = resource.Sum((*sum)[name], max(amount, 0))
		}
	}
}

func (h *headroom) apply(q *Queue) {
	if h == nil {
		return
	}
	for whose, left := range h.left {
		for name, amount := range left {
			if above, bounded := q.Available[name]; !bounded || amount < above {
				q.Available[name] = amount
			}
		}
		if h.limit[whose] != nil || h.guaranteed[whose] != nil {
			q.Limit, q.Guaranteed = h.limit[whose], h.guaranteed[whose]
		}
	}
}
