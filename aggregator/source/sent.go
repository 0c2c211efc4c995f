package source

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/record"
)

// Vanished is the reason given for a run that its scheduler stopped listing without saying how it ended.
const Vanished = "vanished"

// sent holds the newest record that the aggregator has of each thing that polls still return.
type sent struct {
	cluster string
	poll    int // Counts the polls, to tell what the last one left out.
	runs    map[runKey]*sighting[record.Allocation]
	queues  map[queueKey]*sighting[record.Queue]
	nodes   map[string]*sighting[record.Node]
}

type sighting[T any] struct {
	record T
	poll   int
}

type runKey struct {
	id        string
	submitted int64
}

type queueKey struct{ queue, partition, user string }

func keyOfRun(a *record.Allocation) runKey { return runKey{a.ID, a.Submitted.UnixMilli()} }
func keyOfQueue(q *record.Queue) queueKey  { return queueKey{q.Queue, q.Partition, q.User} }
func keyOfNode(n *record.Node) string      { return n.Name }

func newSent(cluster string, open record.Batch) *sent {
	return &sent{cluster: cluster, runs: index(open.Allocations, keyOfRun), queues: index(open.Queues, keyOfQueue), nodes: index(open.Nodes, keyOfNode)}
}

func index[K comparable, T any](records []T, key func(*T) K) map[K]*sighting[T] {
	known := make(map[K]*sighting[T], len(records))
	for i := range records {
		known[key(&records[i])] = &sighting[T]{record: records[i]}
	}
	return known
}

// moments are the times that a poll's changes are judged by.
type moments struct {
	settled  time.Time // No more news will come of what ended before this.
	lastSeen time.Time // The poll before.
	now      time.Time
}

// changes returns the records that bring the aggregator up to date with a poll, and
// takes them as sent. What the poll lacks is ended when it was last seen.
func (s *sent) changes(ctx context.Context, seen record.Batch, at moments) record.Batch {
	s.poll++
	var bad rejects
	defer bad.log(ctx)
	return record.Batch{
		Queues:      s.queueChanges(seen.Queues, at, &bad),
		Nodes:       s.nodeChanges(seen.Nodes, at, &bad),
		Allocations: s.runChanges(seen.Allocations, at, &bad),
	}
}

func (s *sent) queueChanges(seen []record.Queue, at moments, bad *rejects) (changes []record.Queue) {
	for _, q := range seen {
		q.Cluster = s.cluster
		ok := bad.accepts("queue", q.Queue, q.Normalize())
		if note(s.queues, keyOfQueue(&q), &q, ok, s.poll, at.now, func(q *record.Queue) *time.Time { return &q.Updated }) {
			changes = append(changes, q)
		}
	}
	for _, q := range takeMissing(s.queues, s.poll) {
		q.Removed, q.Updated = true, after(q.Updated, at.lastSeen)
		changes = append(changes, q)
	}
	return changes
}

func (s *sent) nodeChanges(seen []record.Node, at moments, bad *rejects) (changes []record.Node) {
	for _, n := range seen {
		n.Cluster = s.cluster
		name := n.Name // Normalize clears one that is not valid.
		ok := bad.accepts("node", name, n.Normalize())
		if note(s.nodes, keyOfNode(&n), &n, ok, s.poll, at.now, func(n *record.Node) *time.Time { return &n.Updated }) {
			changes = append(changes, n)
		}
	}
	for _, n := range takeMissing(s.nodes, s.poll) {
		n.State, n.Reason, n.Updated = record.Removed, "", after(n.Updated, at.lastSeen)
		changes = append(changes, n)
	}
	return changes
}

// note records the sighting of a queue or a node, and reports whether it is a change, which it stamps.
// One that is not valid stays as it was.
func note[K comparable, T any](known map[K]*sighting[T], key K, r *T, valid bool, poll int, now time.Time, updated func(*T) *time.Time) bool {
	var before time.Time
	if was := known[key]; was != nil {
		if was.poll, before = poll, *updated(&was.record); same(r, &was.record, updated) {
			return false
		}
	}
	if valid {
		if at := updated(r); !at.After(before) {
			*at = after(before, now)
		}
		known[key] = &sighting[T]{*r, poll}
	}
	return valid
}

// takeMissing removes and returns the records that a poll left out.
func takeMissing[K comparable, T any](known map[K]*sighting[T], poll int) (missing []T) {
	for key, was := range known {
		if was.poll != poll {
			missing = append(missing, was.record)
			delete(known, key)
		}
	}
	return missing
}

// same reports whether two records differ in nothing but their time.
func same[T any](a, b *T, updated func(*T) *time.Time) bool {
	at := updated(a)
	defer func(was time.Time) { *at = was }(*at)
	*at = *updated(b)
	return reflect.DeepEqual(a, b)
}

// after returns t, or just after a previous record's time if t is not later, as records order by time.
func after(previous, t time.Time) time.Time {
	return Latest(previous.Add(time.Millisecond), t.Truncate(time.Millisecond)).UTC()
}

// rejects counts the records of one poll that are not valid, so that they take one line of the log.
type rejects struct {
	count int
	first error
}

func (r *rejects) accepts(kind, name string, err error) bool {
	if err != nil {
		if r.count++; r.first == nil {
			r.first = fmt.Errorf("%s %.80q: %w", kind, name, err)
		}
	}
	return err == nil
}

func (r *rejects) log(ctx context.Context) {
	if r.count > 0 {
		zerolog.Ctx(ctx).Warn().Int("records", r.count).AnErr("first", r.first).Msg("left out records that are not valid")
	}
}
