package accounts

import (
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// FleetTime accounts for all of the fleet's GPU time, in thousandths of a device × milliseconds.
// Capacity is the sum of Busy, HeldIdle, Free, Unavailable and NotObserved.
type FleetTime struct {
	ledger.GPUTime
	Capacity, NotObserved int64
}

// Reconcile accounts for the fleet's GPUs in each of some consecutive steps.
func (a *Accounts) Reconcile(ctx context.Context, edges []int64, now time.Time) ([]FleetTime, error) {
	steps, nodes := make([]FleetTime, len(edges)-1), a.gpuHistories()
	err := a.meter.Read(ctx, edges, a.records(ctx, now.UnixMilli()), meter.Reader{GPUs: func(piece ledger.Span, t ledger.GPUTime) {
		steps[stepAt(edges, piece.From)].Merge(t)
	}})
	if err != nil {
		return nil, err
	}
	for i := range steps {
		t, span := &steps[i], ledger.Span{From: edges[i], To: min(edges[i+1], now.UnixMilli())}
		var out int64
		for _, n := range nodes {
			all, whileOut := capacity(n.counts, n.records, span.Cut(ledger.Span{To: n.until}))
			t.Capacity, out = resource.Sum(t.Capacity, all), resource.Sum(out, whileOut)
		}
		t.Unavailable += max(out-t.WhileOut, 0)
		accounted := t.Busy + t.HeldIdle + t.Free + t.Unavailable
		t.Capacity = max(t.Capacity, accounted) // A late snapshot can show a GPU before the count did.
		t.NotObserved = t.Capacity - accounted
	}
	return steps, nil
}

// gpuHistory is what a node's agent and its scheduler have said of its GPUs.
type gpuHistory struct {
	counts  []fleet.GPUCount
	records []*record.Node
	until   int64
}

func (a *Accounts) gpuHistories() (nodes []gpuHistory) {
	machines := a.fleet.Machines()
	a.mu.RLock()
	defer a.mu.RUnlock()
	joined := map[*host]bool{}
	add := func(name string, counts []fleet.GPUCount, hosts []*host) {
		n := gpuHistory{counts: counts, until: a.until(name)}
		for _, h := range hosts {
			joined[h], n.records = true, append(n.records, h.history()...)
		}
		slices.SortStableFunc(n.records, func(x, y *record.Node) int { return x.Updated.Compare(y.Updated) })
		nodes = append(nodes, n)
	}
	for _, m := range machines {
		add(m.Name, m.GPUs, a.hostsOf(m.Name, m.Cluster))
	}
	for _, own := range a.hosts.withoutAgents(joined, func(string) bool { return true }) {
		add(own[0].name, nil, own)
	}
	return nodes
}

// capacity returns a node's GPU time in a span, by the greater of its agent's
// count and its scheduler's, and how much of it the node was down or drained.
func capacity(counts []fleet.GPUCount, records []*record.Node, span ledger.Span) (all, out int64) {
	var seen int64
	newest := &record.Node{}
	for from := span.From; from < span.To; {
		for len(counts) > 0 && counts[0].Since <= from {
			seen, counts = counts[0].Count*resource.Milli, counts[1:]
		}
		for len(records) > 0 && records[0].Updated.UnixMilli() <= from {
			newest, records = records[0], records[1:]
		}
		to := span.To
		if len(counts) > 0 {
			to = min(to, counts[0].Since)
		}
		if len(records) > 0 {
			to = min(to, records[0].Updated.UnixMilli())
		}
		var granted int64
		if newest.State != record.Removed {
			granted = min(newest.Capacity[resource.GPU], record.MaxDevices*resource.Milli)
		}
		amount := max(seen, granted) * (to - from)
		if all += amount; newest.State == record.Down || newest.State == record.Drained {
			out += amount
		}
		from = to
	}
	return all, out
}
