package wire

import (
	"math"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// The functions for one record leave out its Updated time, so that a record
// which says the same again later has the same bytes. All read into the zero value.

// Allocation also leaves out the id.
func Allocation(c *Codec, a *record.Allocation) {
	c.Strings(&a.Cluster, &a.Job, &a.Name, &a.Pipeline, &a.Queue, &a.User, &a.Partition, &a.Reason, &a.GPUModel, &a.Workload)
	String(c, &a.State)
	Map(c, &a.Labels, String)
	if vector(c, &a.Resources); a.Resources == nil {
		a.Resources = resource.Vector{}
	}
	Slice(c, &a.Nodes, String)
	Map(c, &a.PerNode, func(c *Codec, s *record.Share) {
		vector(c, &s.Resources)
		Slice(c, &s.Devices, String)
	})
	Time(c, &a.Submitted)
	Time(c, &a.Started)
	Time(c, &a.Ended)
	Uint(c, &a.TimeLimit)
	Uint(c, &a.Launch)
	c.Bool(&a.Opportunistic)
	Uint(c, &a.Rollbacks)
	vector(c, &a.MeanUse)
	vector(c, &a.PeakUse)
}

// Queue is a queue's record.
func Queue(c *Codec, q *record.Queue) {
	c.Strings(&q.Cluster, &q.Queue, &q.Partition, &q.User)
	vector(c, &q.Guaranteed)
	vector(c, &q.Limit)
	c.Bool(&q.Removed)
}

// Node also leaves out the figures.
func Node(c *Codec, n *record.Node) {
	c.Strings(&n.Cluster, &n.Name, &n.Reason, &n.GPUModel)
	String(c, &n.State)
	vector(c, &n.Capacity)
	Slice(c, &n.Partitions, String)
	Map(c, &n.Labels, String)
}

// Figures is a node's figures.
func Figures(c *Codec, figures *map[string]float64) {
	Map(c, figures, func(c *Codec, f *float64) {
		n := math.Float64bits(*f)
		Uint(c, &n)
		*f = math.Float64frombits(n)
	})
}

// Poll is a poll, with its time.
func Poll(c *Codec, p *record.Poll) {
	c.Strings(&p.Cluster, &p.Scheduler, &p.Error)
	Uint(c, &p.Interval)
	Time(c, &p.Watermark)
	Time(c, &p.Updated)
}

// Batch is whole records.
func Batch(c *Codec, b *record.Batch) {
	Slice(c, &b.Allocations, func(c *Codec, a *record.Allocation) {
		String(c, &a.ID)
		Time(c, &a.Updated)
		Allocation(c, a)
	})
	Slice(c, &b.Queues, func(c *Codec, q *record.Queue) {
		Time(c, &q.Updated)
		Queue(c, q)
	})
	Slice(c, &b.Nodes, func(c *Codec, n *record.Node) {
		Time(c, &n.Updated)
		Node(c, n)
		Figures(c, &n.Figures)
	})
	Slice(c, &b.Polls, Poll)
}

// Time is one more than the Unix milliseconds, or 0 for none.
func Time(c *Codec, t *time.Time) {
	var n int64
	if !t.IsZero() {
		n = t.UnixMilli() + 1
	}
	if Uint(c, &n); c.reading {
		if *t = (time.Time{}); n != 0 {
			*t = time.UnixMilli(n - 1).UTC()
		}
	}
}

func vector(c *Codec, v *resource.Vector) { Map(c, v, Uint) }
