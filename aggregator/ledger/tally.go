package ledger

import (
	"slices"

	"github.com/fleetload/fleetload/shared/record"
)

// Count is one of a tally's counts.
type Count int

// The counts. Those of allocations in each state come first, in the order of record.States.
const (
	CountPending Count = iota
	CountReserved
	CountStarting
	CountRunning
	CountReinitializing
	CountSuspended
	CountCompleted
	CountFailed
	CountKilled
	CountPreempted
	CountLaunched
	CountOpportunistic
	CountRollbacks
	CountLaunchesTimed
	CountLaunchMillis
	CountMovedIn
	CountMovedOut
	CountNodeLocal
	CountRackLocal
	CountOffSwitch
	CountJobsPending
	CountJobsRunning
	CountJobsCompleted
	CountJobsFailed
	CountJobsKilled
	CountJobsActive // With a request that is still pending.
	CountJobsByAge  // Of those that records say are running: one count for each of AgeBounds.
	counts          = CountJobsByAge + Count(len(AgeBounds))
)

// Tally is what a queue, a user or a node holds and waits for now, and all that it has done.
type Tally struct {
	Counts                                      [counts]int64
	Allocated, Pending, Reserved, Opportunistic Totals
	Preempted                                   Totals // Amounts × milliseconds.
}

// Tallies has a tally for each owner.
type Tallies map[Owner]*Tally

// Of returns an owner's tally, adding it if it is new.
func (all Tallies) Of(o Owner) *Tally {
	if all[o] == nil {
		all[o] = &Tally{}
	}
	return all[o]
}

// Post adds an entry, or with a sign of -1 takes it away. The amounts are its own or those of one of its places.
func (t *Tally) Post(e *Entry, amounts *Amounts, sign int64) {
	for _, counted := range [...]struct {
		Flags
		Count
	}{
		{Launched, CountLaunched},
		{MovedIn, CountMovedIn},
		{MovedOut, CountMovedOut},
		{NodeLocal, CountNodeLocal},
		{RackLocal, CountRackLocal},
		{OffSwitch, CountOffSwitch},
	} {
		if e.Is(counted.Flags) {
			t.Counts[counted.Count] += sign
		}
	}
	if e.Is(Preempted) {
		t.Preempted.Add(amounts, sign*e.Len())
	}
	if e.State == "" || e.State.Ended() && !e.Is(Launched) {
		return
	}
	t.Counts[slices.Index(record.States, e.State)] += sign
	t.Counts[CountRollbacks] += sign * e.Rollbacks
	if e.LaunchMillis > 0 {
		t.Counts[CountLaunchesTimed] += sign
		t.Counts[CountLaunchMillis] += sign * e.LaunchMillis
	}
	switch {
	case e.State.Ended():
	case e.State == record.Pending:
		t.Pending.Add(amounts, sign)
	case e.State == record.Reserved:
		t.Reserved.Add(amounts, sign)
	case e.Is(Opportunistic):
		t.Opportunistic.Add(amounts, sign)
		t.Counts[CountOpportunistic] += sign
	default:
		t.Allocated.Add(amounts, sign)
	}
}

// PostJob counts a job whose leading allocation is in a state.
func (t *Tally) PostJob(state record.State, sign int64) {
	switch {
	case state.Waits():
		t.Counts[CountJobsPending] += sign
	case state == record.Completed:
		t.Counts[CountJobsCompleted] += sign
	case state == record.Failed:
		t.Counts[CountJobsFailed] += sign
	case state.Ended():
		t.Counts[CountJobsKilled] += sign
	default:
		t.Counts[CountJobsRunning] += sign
	}
}

// PostWorkload adds a running workload that no record claims.
func (t *Tally) PostWorkload(w *Workload) {
	held := w.Held()
	t.Allocated.Add(&held, 1)
	if t.Counts[CountRunning]++; !w.Scheduled() {
		t.Counts[CountLaunched]++
		t.Counts[CountJobsRunning]++
	}
}

// PostFinished adds workloads that have ended.
func (t *Tally) PostFinished(f Finished) {
	t.Counts[CountLaunched] += f.Completed + f.Failed
	t.Counts[CountCompleted] += f.Completed
	t.Counts[CountFailed] += f.Failed
	t.PostJob(record.Completed, f.Completed)
	t.PostJob(record.Failed, f.Failed)
}

// Merge adds other to t.
func (t *Tally) Merge(other *Tally) {
	for c, n := range other.Counts {
		t.Counts[c] += n
	}
	t.Allocated.Merge(&other.Allocated)
	t.Pending.Merge(&other.Pending)
	t.Reserved.Merge(&other.Reserved)
	t.Opportunistic.Merge(&other.Opportunistic)
	t.Preempted.Merge(&other.Preempted)
}

// Empty reports whether everything that was posted has been taken away.
func (t *Tally) Empty() bool { return t.Counts == [counts]int64{} }

// Sum adds up the counts from first to last.
func (t *Tally) Sum(first, last Count) (sum int64) {
	for _, n := range t.Counts[first : last+1] {
		sum += n
	}
	return sum
}

// Holding counts the allocations that have started and not ended.
func (t *Tally) Holding() int64 { return t.Sum(CountStarting, CountSuspended) }
