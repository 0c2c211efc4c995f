package sim

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/token"
)

// An agent asks for a receipt this often.
const inquiryPeriod = 2 * time.Minute

// Fleet is some nodes, each with its link. It is for one goroutine.
type Fleet struct {
	Nodes []*Node
	Links []*Link
	// Sent, if set, sees every snapshot.
	Sent func(node string, s *snapshot.Snapshot)
	// Hurry makes Step ask for no receipts, and so never wait for the aggregator. The caller must Settle.
	Hurry bool
	// Off, if set, says when a node takes no snapshots.
	Off func(node int, at time.Time) bool

	interval time.Duration
	steps    int
}

// Connect makes a fleet and connects it with an agent's token.
func Connect(t token.Token, shape Shape, nodes int) (*Fleet, error) {
	f := &Fleet{interval: shape.Interval}
	for i := range nodes {
		n := NewNode(shape, i)
		l, err := Dial(t, n.Name, n.Run)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.Nodes, f.Links = append(f.Nodes, n), append(f.Links, l)
	}
	return f, nil
}

// Close disconnects the fleet.
func (f *Fleet) Close() {
	for _, l := range f.Links {
		l.Close()
	}
}

// SetInterval changes how often the nodes report.
func (f *Fleet) SetInterval(interval time.Duration) {
	f.interval = interval
	for _, n := range f.Nodes {
		n.agent.Interval = interval
	}
}

// Step sends each node's snapshot for the interval that starts at a time. The
// nodes are spread evenly over it, and any whose moment is still to come waits
// for it. As real agents do, each asks for a receipt every two minutes.
func (f *Fleet) Step(ctx context.Context, start time.Time) error {
	period := max(int(inquiryPeriod/f.interval), 1)
	var asking []*Link
	for i, n := range f.Nodes {
		at := start.Add(f.interval * time.Duration(i) / time.Duration(len(f.Nodes)))
		if wait := time.Until(at); wait > 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(wait):
			}
		}
		if f.Off != nil && f.Off(i, at) {
			n.time = at.UnixMilli()
			continue
		}
		s := n.Next(at)
		if f.Sent != nil {
			f.Sent(n.Name, s)
		}
		if err := f.Links[i].Send(s); err != nil {
			return err
		}
		if !f.Hurry && (i+f.steps)%period == 0 {
			f.Links[i].inquire()
			asking = append(asking, f.Links[i])
		}
	}
	f.steps++
	return settle(ctx, asking)
}

// Settle returns once the aggregator has received everything.
func (f *Fleet) Settle(ctx context.Context) error {
	for _, l := range f.Links {
		l.inquire()
	}
	return settle(ctx, f.Links)
}

// settle follows an inquiry on each link, and asks again until none is missing anything.
func settle(ctx context.Context, links []*Link) error {
	for len(links) > 0 && ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, 10*time.Second)
		var unsettled []*Link
		for _, l := range links {
			if done, err := l.await(round); err != nil {
				cancel()
				return err
			} else if !done {
				l.inquire()
				unsettled = append(unsettled, l)
			}
		}
		cancel()
		links = unsettled
	}
	return ctx.Err()
}
