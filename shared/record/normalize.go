package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/subject"
)

// Limits on a record. Normalize refuses one that exceeds them.
const (
	MaxNameBytes  = 512  // An id, job, queue, user, cluster, partition, pipeline, model or label key.
	MaxTextBytes  = 4096 // A name, reason, error or label value.
	MaxQueueDepth = 32
	MaxResources  = 64
	MaxLabels     = 128
	MaxNodes      = 20_000
	MaxDevices    = 256     // On one node.
	MaxAmount     = 1 << 60 // In bytes or thousandths.
)

// Times lie from 1970 up to this year.
const lastYear = 2199

// Normalize fills in the defaults and checks each record.
func (b *Batch) Normalize() error {
	return cmp.Or(normalizeEach("allocation", b.Allocations), normalizeEach("queue", b.Queues), normalizeEach("node", b.Nodes), normalizeEach("poll", b.Polls))
}

type normalizer[T any] interface {
	*T
	Normalize() error
}

func normalizeEach[T any, P normalizer[T]](kind string, records []T) error {
	for i := range records {
		if err := P(&records[i]).Normalize(); err != nil {
			return fmt.Errorf("%s %d: %w", kind, i+1, err)
		}
	}
	return nil
}

// Normalize fills in the defaults and checks the record.
func (a *Allocation) Normalize() error {
	err := cmp.Or(
		names("id", &a.ID), names("cluster", &a.Cluster), names("job", &a.Job), names("pipeline", &a.Pipeline), names("user", &a.User),
		names("partition", &a.Partition), names("gpu_model", &a.GPUModel), names("workload", &a.Workload),
		texts("name", &a.Name), texts("reason", &a.Reason), labels(a.Labels), queue(&a.Queue),
		amounts("resources", a.Resources), amounts("mean_use", a.MeanUse), amounts("peak_use", a.PeakUse),
		moment("submitted", &a.Submitted), moment("started", &a.Started), moment("ended", &a.Ended), moment("updated", &a.Updated),
	)
	switch {
	case err != nil:
		return err
	case a.ID == "":
		return errors.New("id is missing")
	case a.Resources == nil:
		return errors.New("resources is missing")
	case a.TimeLimit < 0 || a.Launch < 0 || a.Rollbacks < 0:
		return errors.New("time_limit, launch_seconds and rollbacks cannot be negative")
	}
	a.Job = cmp.Or(a.Job, a.ID)
	return cmp.Or(a.normalizeLife(), a.normalizeNodes())
}

func (a *Allocation) normalizeLife() error {
	started, ended := !a.Started.IsZero(), !a.Ended.IsZero()
	if a.State = State(strings.ToLower(strings.TrimSpace(string(a.State)))); a.State == "" {
		switch {
		case ended && started:
			a.State = Completed
		case ended:
			a.State = Killed
		case started:
			a.State = Running
		default:
			a.State = Pending
		}
	}
	if a.State.Waits() {
		a.Started, started = time.Time{}, false // Some schedulers give the start that they expect.
	}
	if a.State.Ended() && !ended && started && a.Updated.IsZero() {
		return fmt.Errorf("state is %s, but ended is missing", a.State)
	}
	if a.Updated.IsZero() {
		a.Updated = a.latest()
	}
	if a.State.Ended() && !ended {
		a.Ended = a.Updated
	}
	switch {
	case !slices.Contains(States, a.State):
		return fmt.Errorf("state %.40q is not one of %s", a.State, strings.Trim(fmt.Sprint(States), "[]"))
	case ended && !a.State.Ended():
		return fmt.Errorf("state is %s, but it has an ended time: leave out one of them", a.State)
	case started && a.State.Ended() && a.Ended.Before(a.Started):
		return fmt.Errorf("ended (%s) is before started (%s)", a.Ended.Format(time.RFC3339), a.Started.Format(time.RFC3339))
	default:
		return nil
	}
}

func (a *Allocation) latest() time.Time {
	return slices.MaxFunc([]time.Time{a.Submitted, a.Started, a.Ended}, time.Time.Compare)
}

func (a *Allocation) normalizeNodes() (err error) {
	if len(a.PerNode) > 0 {
		shares, rest := make(map[string]Share, len(a.PerNode)), a.Resources
		for node, share := range a.PerNode {
			if node, err = subject.NodeName(node); err != nil {
				return fmt.Errorf("per_node: %w", err)
			}
			if err := share.check(); err != nil {
				return fmt.Errorf("per_node: %s: %w", node, err)
			}
			shares[node], rest = share, rest.Over(share.Resources).Less(share.Resources)
		}
		if amounts("", rest) != nil {
			return errors.New("per_node adds up to more than resources, which is the total over all nodes")
		}
		a.PerNode, a.Nodes = shares, slices.AppendSeq(slices.Clone(a.Nodes), maps.Keys(shares))
	}
	for i, node := range a.Nodes {
		if a.Nodes[i], err = subject.NodeName(node); err != nil {
			return fmt.Errorf("nodes: %w", err)
		}
	}
	slices.Sort(a.Nodes)
	a.Nodes = slices.Compact(a.Nodes)
	return atMost("nodes", len(a.Nodes), MaxNodes)
}

func (s Share) check() error {
	err := cmp.Or(amounts("resources", s.Resources), atMost("devices", len(s.Devices), MaxDevices))
	for i := range s.Devices {
		err = cmp.Or(err, names("a device", &s.Devices[i]))
	}
	return err
}

// Normalize fills in the defaults and checks the record.
func (q *Queue) Normalize() error {
	if strings.TrimSpace(q.Queue) == "" {
		return errors.New("queue is missing")
	}
	return cmp.Or(queue(&q.Queue), names("cluster", &q.Cluster), names("partition", &q.Partition), names("user", &q.User),
		amounts("guaranteed", q.Guaranteed), amounts("limit", q.Limit), moment("updated", &q.Updated))
}

// Normalize fills in the defaults and checks the record.
func (n *Node) Normalize() (err error) {
	if n.Name, err = subject.NodeName(n.Name); err != nil {
		return err
	}
	n.State = cmp.Or(NodeState(strings.ToLower(string(n.State))), Up)
	if !slices.Contains([]NodeState{Up, Drained, Down, Removed}, n.State) {
		return fmt.Errorf("state %.40q is not up, drained, down or removed", n.State)
	}
	err = cmp.Or(names("cluster", &n.Cluster), names("gpu_model", &n.GPUModel), texts("reason", &n.Reason), labels(n.Labels),
		amounts("capacity", n.Capacity), moment("updated", &n.Updated),
		atMost("partitions", len(n.Partitions), MaxLabels), atMost("figures", len(n.Figures), MaxLabels))
	for i := range n.Partitions {
		err = cmp.Or(err, names("a partition", &n.Partitions[i]))
	}
	for name, figure := range n.Figures {
		if err = cmp.Or(err, names("a figure's name", &name)); math.IsNaN(figure) || math.IsInf(figure, 0) {
			delete(n.Figures, name)
		}
	}
	slices.Sort(n.Partitions)
	n.Partitions = slices.Compact(n.Partitions)
	return err
}

// Normalize fills in the defaults and checks the record. A long error is cut short.
func (p *Poll) Normalize() error {
	p.Error = Cut(p.Error, MaxTextBytes)
	return cmp.Or(names("cluster", &p.Cluster), names("scheduler", &p.Scheduler), moment("watermark", &p.Watermark), moment("updated", &p.Updated))
}

// Cut shortens a text to a number of bytes, and leaves no part of a character.
func Cut(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }

// QueuePath returns a queue's full dotted path, from the root.
func QueuePath(name string) (string, error) {
	err := queue(&name)
	return name, err
}

func queue(path *string) error {
	switch *path = strings.TrimSpace(*path); {
	case *path == "":
		*path = DefaultQueue
	case *path != RootQueue && !strings.HasPrefix(*path, RootQueue+"."):
		*path = RootQueue + "." + *path
	}
	if strings.Contains(*path, "..") || strings.HasSuffix(*path, ".") {
		return fmt.Errorf("queue %.80q has an empty level: write it as vision.train", *path)
	}
	return cmp.Or(names("queue", path), atMost("levels in the queue", strings.Count(*path, "."), MaxQueueDepth))
}

func names(field string, name *string) error { return trimmed(field, name, MaxNameBytes) }
func texts(field string, text *string) error { return trimmed(field, text, MaxTextBytes) }

func trimmed(field string, text *string, most int) error {
	if *text == "" {
		return nil
	}
	if *text = strings.ToValidUTF8(strings.TrimSpace(*text), "\uFFFD"); len(*text) > most {
		return fmt.Errorf("%s is %d bytes long, and the limit is %d", field, len(*text), most)
	}
	return nil
}

func atMost(things string, count, most int) error {
	if count > most {
		return fmt.Errorf("it has %d %s, and the limit is %d", count, things, most)
	}
	return nil
}

func labels(pairs map[string]string) error {
	err := atMost("labels", len(pairs), MaxLabels)
	for key, value := range pairs {
		err = cmp.Or(err, names("a label's key", &key), texts("a label's value", &value))
	}
	return err
}

func amounts(field string, v resource.Vector) error {
	for name, amount := range v {
		if parsed, err := resource.ParseName(string(name)); err != nil || parsed != name {
			return fmt.Errorf("%s: %w", field, cmp.Or(err, fmt.Errorf("write %s as %s", name, parsed)))
		}
		if amount < 0 || amount > MaxAmount {
			return fmt.Errorf("%s: %s is %s, and must be from 0 to %s", field, name, name.Format(amount), name.Format(MaxAmount))
		}
	}
	return atMost("resources", len(v), MaxResources)
}

// moment keeps a time to the millisecond, in UTC.
func moment(field string, t *time.Time) error {
	if t.IsZero() {
		*t = time.Time{}
		return nil
	}
	if *t = time.UnixMilli(t.UnixMilli()).UTC(); t.Unix() < 0 || t.Year() > lastYear {
		return fmt.Errorf("%s is in the year %d, and must be from 1970 to %d", field, t.Year(), lastYear)
	}
	return nil
}
