package accounts

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/record"
)

// Source is whatever reports a cluster's records as they happen. Times are Unix milliseconds, or 0.
type Source struct {
	Cluster   string        `cbor:"1,keyasint"`
	Scheduler string        `cbor:"2,keyasint"`
	Polls     bool          `cbor:"3,keyasint"` // Otherwise any record of an allocation is its word.
	Interval  time.Duration `cbor:"4,keyasint"`
	Heard     int64         `cbor:"5,keyasint"` // Its last word.
	Watermark int64         `cbor:"6,keyasint"`
	Error     string        `cbor:"7,keyasint"` // The last one, even if it has since recovered.
	Failed    int64         `cbor:"8,keyasint"`
}

// Quiet reports whether the source has said nothing for too long to vouch for the present.
func (s Source) Quiet(now int64) bool {
	patience := 15 * time.Minute
	if s.Interval > 0 {
		patience = max(3*s.Interval, 10*time.Second)
	}
	return now-s.Heard > patience.Milliseconds()
}

func (a *Accounts) loadSources(r *store.Reader) error {
	return store.Records(r, store.Sources, nil, func(cluster string, s *Source) error {
		a.sources[cluster] = *s
		return nil
	})
}

// hear notes the word of the sources of a change.
func (t *txn) hear() error {
	if t.change.Part.Import != live {
		return nil
	}
	now, heard := t.change.Arrived.UnixMilli(), map[string]Source{}
	source := func(cluster string) Source {
		return cmp.Or(heard[cluster], t.sources[cluster], Source{Cluster: strings.Clone(cluster)})
	}
	for i := range t.change.Records.Allocations {
		// A reservation holds nothing, so there is nothing to vouch for.
		if r := &t.change.Records.Allocations[i]; r.Labels[PlacementLabel] == "" && !source(r.Cluster).Polls {
			s := source(r.Cluster)
			s.Heard = max(s.Heard, now)
			heard[s.Cluster] = s
		}
	}
	for _, p := range t.change.Records.Polls {
		s, at := source(p.Cluster), min(t.timeOf(p.Updated).UnixMilli(), now)
		s.Scheduler, s.Polls, s.Interval = cmp.Or(p.Scheduler, s.Scheduler), true, cmp.Or(time.Duration(p.Interval), s.Interval)
		if p.Error == "" {
			s.Heard, s.Watermark = max(s.Heard, at), max(s.Watermark, p.Watermark.UnixMilli())
		} else if at >= s.Failed {
			s.Error, s.Failed = p.Error, at
		}
		heard[s.Cluster] = s
	}
	for cluster, s := range heard {
		switch was := t.sources[cluster]; {
		case s.Polls != was.Polls || s.Scheduler != was.Scheduler || s.Polls && was.Heard == 0 && s.Heard > 0:
			t.outdated = append(t.outdated, ledger.Always) // It now vouches for what was imported.
		case s.Heard > was.Heard && was.Heard > 0 && was.Quiet(now):
			t.outdated = append(t.outdated, ledger.Span{From: was.Heard, To: ledger.Open})
		}
		t.batch.SetRecord(store.Sources.Key(cluster), s)
	}
	t.effects = append(t.effects, func() { maps.Copy(t.sources, heard) })
	return nil
}

// PlacementLabel marks the records by which `place` reserves hosts. They come from no source.
const PlacementLabel = "fleetload/placement"

func (a *Accounts) vouchedFor(run *OpenRun) bool { return run.live || a.sources[run.Cluster].Polls }

// confirmed returns until when a run is known to have gone on, or ledger.Open. The caller holds the lock.
func (a *Accounts) confirmed(run *OpenRun, now int64) int64 {
	own, s := max(run.Updated.UnixMilli(), 0), a.sources[run.Cluster]
	switch {
	case !a.vouchedFor(run):
		return own
	case s.Quiet(now):
		return max(own, s.Heard)
	default:
		return ledger.Open
	}
}

// Unconfirmed returns the open runs that hold anything and that nothing vouches for now, each with
// the last word of it: its source's, or that of an agent which saw its workload.
func (a *Accounts) Unconfirmed(now time.Time) (map[*OpenRun]int64, error) {
	quiet := map[*OpenRun]int64{}
	a.mu.RLock()
	for _, run := range a.openRuns() {
		if until := a.confirmed(run, now.UnixMilli()); run.State.Holds() && until != ledger.Open {
			quiet[run] = until
		}
	}
	a.mu.RUnlock()
	if len(quiet) == 0 {
		return quiet, nil
	}
	for _, h := range a.HostsOf(now, a.fleet.Nodes(now, nil), nil) {
		for i, run := range h.Runs {
			if _, waiting := quiet[run]; !waiting {
				continue
			} else if slices.ContainsFunc(h.Agent.Running, func(w ledger.Workload) bool { return h.Claims[i].Claims(w.Workload) }) {
				delete(quiet, run)
				continue
			}
			seen, err := a.fleet.WorkloadsOn([]string{h.Name}, run.Entry().Workloads())
			if err != nil {
				return nil, err
			}
			for _, w := range seen {
				quiet[run] = max(quiet[run], w.Last.Time)
			}
		}
	}
	return quiet, nil
}

// Sources returns the sources, by cluster.
func (a *Accounts) Sources() []Source {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.SortedFunc(maps.Values(a.sources), func(x, y Source) int { return cmp.Compare(x.Cluster, y.Cluster) })
}

// Resume returns where a cluster's source left off.
func (a *Accounts) Resume(cluster string) (resume record.Resume) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if s := a.sources[cluster]; s.Polls && s.Heard > 0 {
		resume.Heard = time.UnixMilli(s.Heard).UTC()
	}
	if s := a.sources[cluster]; s.Watermark > 0 {
		resume.Watermark = time.UnixMilli(s.Watermark).UTC()
	}
	for _, run := range a.openRuns() {
		if run.Cluster == cluster && run.Labels[PlacementLabel] == "" {
			resume.Open.Allocations = append(resume.Open.Allocations, *run.Allocation)
		}
	}
	for _, q := range a.queues {
		if q.Cluster == cluster {
			resume.Open.Queues = append(resume.Open.Queues, q)
		}
	}
	for h := range a.hosts.all {
		if n := len(h.records); n > 0 && h.cluster == cluster && h.records[n-1].State != record.Removed {
			node := *h.records[n-1]
			node.Figures = h.figures.values
			resume.Open.Nodes = append(resume.Open.Nodes, node)
		}
	}
	return resume
}
