package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// Run is one life of an allocation, from when it was asked for until it ended.
type Run struct {
	*record.Allocation // Its newest record.
	Segments           []Segment
}

// Segment is a time in which a run did not change. A run has at least one.
type Segment struct {
	Span
	State  record.State // Never one of those that end a run.
	Record *record.Allocation
}

// Span returns the time from the run's submission to its end.
func (r *Run) Span() Span { return Span{r.Segments[0].From, r.Segments[len(r.Segments)-1].To} }

// Held returns the time from the run's start to its end. If it never started, both are Open.
func (r *Run) Held() Span {
	for _, s := range r.Segments {
		if !s.State.Waits() {
			return Span{s.From, r.Span().To}
		}
	}
	return Span{Open, Open}
}

// Touches reports whether the run waited or held anything in a period, or started in it.
func (r *Run) Touches(period Span) bool { return r.Span().Touches(period) || period.Has(r.Held().From) }

// Claim returns an entry with only the time that the run held, and the names by which it claims workloads.
func (r *Run) Claim() Entry { return Entry{Span: r.Held(), ID: r.ID, Job: r.Job, Workload: r.Workload} }

// Order compares two records of one id by when they hold: by their time, and then by the later state.
func Order(a, b *record.Allocation) int {
	return cmp.Or(a.Updated.Compare(b.Updated), cmp.Compare(slices.Index(record.States, a.State), slices.Index(record.States, b.State)))
}

// Fold returns the runs that the records of one id describe, by cluster and then
// oldest first. The records must be normalised and in Order, with ties broken by content.
func Fold(records []*record.Allocation) []Run {
	if len(records) == 1 {
		return foldCluster(nil, records)
	}
	byCluster := map[string][]*record.Allocation{}
	for _, r := range records {
		r = adopted(r, records)
		byCluster[r.Cluster] = append(byCluster[r.Cluster], r)
	}
	var runs []Run
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		runs = foldCluster(runs, byCluster[cluster])
	}
	return runs
}

// adopted gives a record that names no cluster that of another record of the same run.
// An export often leaves out the cluster that a live source reports.
func adopted(r *record.Allocation, records []*record.Allocation) *record.Allocation {
	if r.Cluster != "" {
		return r
	}
	agree := func(a, b time.Time) bool { return !a.IsZero() && a.Equal(b) }
	for _, other := range records {
		if other.Cluster != "" && (r.User == other.User || r.User == "") && (agree(r.Started, other.Started) || agree(r.Submitted, other.Submitted)) {
			own := *r
			own.Cluster = other.Cluster
			return &own
		}
	}
	return r
}

func foldCluster(runs []Run, records []*record.Allocation) []Run {
	records = joinPieces(withStarts(records))
	standing := make([]*record.Allocation, 0, len(records))
	for i, r := range records {
		if i+1 == len(records) || !corrects(records[i+1], r) {
			standing = append(standing, r)
		}
	}
	// Each record speaks from its start until the next one's. One that reports
	// an earlier time than those before it takes over from then.
	starts := make([]int64, len(standing)+1)
	starts[len(standing)] = Open
	for i := len(standing) - 1; i > 0; i-- {
		starts[i] = min(takesOver(standing[i], standing[i-1]), starts[i+1])
	}
	var run Run
	for i, r := range standing {
		run.Allocation = r
		run.extend(Span{starts[i], starts[i+1]})
		if i+1 == len(standing) {
			runs = append(runs, run.closed(Open))
		} else if restarts(standing[i+1], r) {
			runs, run = append(runs, run.closed(starts[i+1])), Run{}
		}
	}
	return runs
}

// withStarts gives a record that holds, and does not say since when, the start of the run under way, or else its own time.
func withStarts(records []*record.Allocation) []*record.Allocation {
	for i, r := range records {
		if r.State.Holds() && r.Started.IsZero() {
			records[i] = new(*r)
			if records[i].Started = r.Updated; i > 0 && records[i-1].State.Holds() && !records[i-1].Started.IsZero() {
				records[i].Started = records[i-1].Started
			}
		}
	}
	return records
}

// corrects reports whether a record says that the one before it was never true.
func corrects(r, before *record.Allocation) bool {
	switch {
	case r.Updated.Equal(before.Updated) && (r.State == before.State || before.State.Waits() && r.State.Ended() && !r.Started.IsZero()):
		return true
	case r.Started.Equal(before.Started):
		return before.State.Ended() && (r.State.Ended() || !r.Started.IsZero())
	default:
		// It cannot have started again before it ended, and what never started was not a run.
		return before.State.Ended() && !r.Started.IsZero() && (r.Started.Before(before.Ended) || before.Started.IsZero())
	}
}

// restarts reports whether a record is the first of a new run.
func restarts(r, before *record.Allocation) bool {
	switch {
	case before.State.Ended() || before.Started.IsZero() || r.State.Waits():
		return before.State.Ended() || !before.Started.IsZero()
	case before.State == record.Starting || !r.Started.After(before.Updated):
		return false
	default: // Reports of one start can differ a little.
		return r.Started.Sub(before.Started) > time.Minute || !before.Submitted.IsZero() && r.Submitted.After(before.Submitted)
	}
}

// takesOver returns the first moment that a record speaks for.
func takesOver(r, before *record.Allocation) int64 {
	t := millis(r.Updated, 0)
	if !r.Started.Equal(before.Started) {
		t = min(t, millis(r.Started, t))
	}
	if before.State.Ended() {
		t = min(t, max(millis(r.Submitted, t), millis(before.Ended, t)))
	}
	return min(t, millis(r.Ended, t))
}

func millis(t time.Time, otherwise int64) int64 {
	if t.IsZero() {
		return otherwise
	}
	return t.UnixMilli()
}

// extend adds what the run's newest record says of a time.
func (r *Run) extend(within Span) {
	waiting, holding := record.Pending, r.State
	if r.State.Waits() {
		waiting = r.State
	} else if r.State.Ended() {
		holding = record.Running
	}
	end := millis(r.Ended, Open)
	start := millis(r.Started, end)
	asked := millis(r.Submitted, start)
	if r.State.Waits() && r.Submitted.IsZero() {
		asked = millis(r.Updated, Open)
	}
	for _, s := range [...]Segment{{Span{asked, start}, waiting, r.Allocation}, {Span{start, end}, holding, r.Allocation}} {
		if s.Span = s.Cut(within); s.Len() > 0 {
			r.Segments = append(r.Segments, s)
		}
	}
}

// closed completes a run that lasted until a time at the latest.
func (r *Run) closed(until int64) Run {
	if until != Open && !r.State.Ended() {
		// Its end was never reported, but it has started again, so it was put back in its queue.
		ended := *r.Allocation
		ended.State, ended.Ended = record.Preempted, time.UnixMilli(until).UTC()
		r.Allocation = &ended
	}
	r.settleSuspensions()
	last := Segment{State: record.Pending, Record: r.Allocation}
	if !r.Started.IsZero() {
		last.State = record.Running
	}
	switch n := len(r.Segments); {
	case !r.State.Ended() && (n == 0 || r.Segments[n-1].To != Open):
		last.Span, last.State = Span{Open, Open}, r.State // It has been so since an unknown time.
	case n == 0 || r.Segments[n-1].State.Waits() != last.State.Waits():
		at := min(millis(r.Ended, 0), until) // It ended as it began.
		last.Span = Span{at, at}
	default:
		return *r
	}
	r.Segments = append(r.Segments, last)
	return *r
}
