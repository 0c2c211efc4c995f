package accounts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/aggregator/store"
)

// MaxRuns is the most runs that one call returns.
const MaxRuns = 1_000_000

// ErrTooMany is the error of a call that would pass MaxRuns.
var ErrTooMany = errors.New("more than a million allocations match: choose a shorter period, a filter or a limit")

// Runs returns, in no order, the runs that waited or held anything in a span and have
// an entry there that keep chooses. keep must not retain the entry.
func (a *Accounts) Runs(ctx context.Context, span ledger.Span, now time.Time, keep func(*ledger.Entry) bool) ([]ledger.Run, error) {
	v := a.view(span, now.UnixMilli())
	defer v.Close()
	counts := map[[2]string]int64{}
	err := v.scan(ctx, span, func(p *posting, _ int64) {
		if p.loadDetail(); len(counts) <= MaxRuns && keep(&p.Entry) {
			key := [2]string{strings.Clone(p.ID), p.Account.Cluster}
			if counts[key] += p.sign; counts[key] == 0 {
				delete(counts, key)
			}
		}
	})
	if len(counts) > MaxRuns {
		return nil, ErrTooMany
	}
	ids := make([]string, 0, len(counts))
	for key := range counts {
		ids = append(ids, key[0])
	}
	runs, readErr := readRuns(ctx, v.Reader, ids, func(run *ledger.Run) bool {
		return counts[[2]string{run.ID, run.Cluster}] > 0 && run.Touches(span)
	})
	return runs, cmp.Or(err, readErr)
}

// RunsOf returns the runs, in any cluster, whose job or id has a name.
func (a *Accounts) RunsOf(ctx context.Context, name string) ([]ledger.Run, error) {
	r := a.store.Read()
	defer r.Close()
	ids, err := idsOfJob(r, name)
	if err != nil {
		return nil, err
	}
	return readRuns(ctx, r, append(ids, name), func(run *ledger.Run) bool { return run.Job == name || run.ID == name })
}

func readRuns(ctx context.Context, r *store.Reader, ids []string, keep func(*ledger.Run) bool) ([]ledger.Run, error) {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	found, errs := make([][]ledger.Run, len(ids)), make([]error, len(ids))
	parallel.Each(len(ids), func(i int) {
		var s statements
		if errs[i] = ctx.Err(); errs[i] == nil {
			s, errs[i] = readStatements(r, store.Allocations.Key(ids[i]))
		}
		if errs[i] == nil {
			found[i], errs[i] = s.runs(ids[i])
			found[i] = slices.DeleteFunc(found[i], func(run ledger.Run) bool { return !keep(&run) })
		}
	})
	return slices.Concat(found...), cmp.Or(errs...)
}

// Gauge measures runs from what agents saw. It is safe for concurrent use.
type Gauge struct {
	a      *Accounts
	agents agents
}

// Gauge returns a gauge for the nodes that there are now.
func (a *Accounts) Gauge() Gauge { return Gauge{a, a.agents()} }

// Agent returns the name under which the agent of a record's node reports, or "".
func (g Gauge) Agent(node, cluster string) string {
	if m := g.agents[hostKey{cluster, node}]; m != nil {
		return m.Name
	}
	return ""
}

// Covers reports whether a workload is charged by its node's scheduler even if no record claims it.
func (g Gauge) Covers(w *ledger.Workload) bool {
	g.a.mu.RLock()
	defer g.a.mu.RUnlock()
	return (&ledger.Site{OnYARN: g.a.onYARN(g.a.hostsOf(w.Node, w.Cluster))}).Covers(w.Workload)
}

// Use adds to a skyline what a run used on all its nodes. It reads one block for each node and hour.
func (g Gauge) Use(into *ledger.Skyline, run *ledger.Run) error {
	claim := run.Claim()
	for _, node := range run.Nodes {
		if agent := g.Agent(node, run.Cluster); agent != "" {
			if err := g.UseOn(into, agent, claim.Span, claim.Claims); err != nil {
				return err
			}
		}
	}
	return nil
}

// UseOn adds to a skyline what some workloads used on an agent's node.
func (g Gauge) UseOn(into *ledger.Skyline, agent string, span ledger.Span, claims func(workload string) bool) error {
	return g.a.meter.Hours(agent, span, func(_ int64, h *ledger.Hour) { into.Add(h, span, claims) })
}
