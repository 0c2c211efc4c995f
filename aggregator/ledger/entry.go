package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Owner is whose an allocation is. With no user it is unowned.
type Owner struct {
	Cluster   string `cbor:"1,keyasint,omitempty"`
	Queue     string `cbor:"2,keyasint,omitempty"`
	User      string `cbor:"3,keyasint,omitempty"`
	Partition string `cbor:"4,keyasint,omitempty"`
}

// Account is everything by which hours are grouped or priced.
type Account struct {
	Owner
	Pipeline, GPUModel string
}

// AccountOf returns the account that a record is charged to.
func AccountOf(r *record.Allocation) Account {
	return Account{Owner{r.Cluster, r.Queue, r.User, r.Partition}, r.Pipeline, r.GPUModel}
}

// Flags qualify an entry. Their values are stored.
type Flags uint16

// The flags.
const (
	Launched Flags = 1 << iota // On the last entry of a run that started.
	First                      // The run started with this entry.
	Reserved                   // It waited with its nodes chosen.
	Suspended
	Opportunistic
	Preempted // On every entry of a run that was.
	MovedIn
	MovedOut
	NodeLocal
	RackLocal
	OffSwitch
)

// The values of a record's label "locality".
var localities = map[string]Flags{"node": NodeLocal, "rack": RackLocal, "off_switch": OffSwitch}

// Entry says that a run waited for some resources from Queued, and then held them over its Span.
type Entry struct {
	Account *Account
	Queued  int64
	// On the First entry, how long the run had waited before Queued.
	EarlierWait int64
	Span
	Flags
	Resources Amounts
	MeanUse   Amounts      // As the scheduler measured it, once the run has ended.
	State     record.State // The run's, on its last entry alone.

	Pipeline          string // As the estimator has it: the account's, or else one from the job's name.
	ID, Job, Workload string
	Places            []Place
	Rollbacks         int64 // These are also on the last entry alone.
	LaunchMillis      int64
}

// Place is the part of an entry that is on one node.
type Place struct {
	Node      string
	Resources Amounts
	Devices   []string
}

// Is reports whether a flag is set.
func (f Flags) Is(flag Flags) bool { return f&flag != 0 }

// When returns the flag if a condition holds, and otherwise none.
func When(condition bool, flag Flags) Flags {
	if condition {
		return flag
	}
	return 0
}

// Waited returns the time before the entry held anything.
func (e *Entry) Waited() Span { return Span{e.Queued, e.From} }

// Whole returns the time that the entry waited and held.
func (e *Entry) Whole() Span { return Span{e.Queued, e.To} }

// Touches reports whether the entry waited or held anything in a period, or started in it.
func (e *Entry) Touches(period Span) bool {
	return e.Queued < period.To && (e.To > period.From || e.To == period.From && (e.Queued == e.To || e.From == e.To && e.Is(First)))
}

// PlaceOn returns the entry's part on one of its nodes.
func (e *Entry) PlaceOn(node string) *Place {
	i, _ := slices.BinarySearchFunc(e.Places, node, func(p Place, node string) int { return cmp.Compare(p.Node, node) })
	return &e.Places[i]
}

// CanClaim reports whether the entry held anything, if only for a moment, on known nodes or as a named workload.
func (e *Entry) CanClaim() bool {
	return (len(e.Places) > 0 || e.Workload != "") && (e.Len() > 0 || e.Is(First))
}

// Workloads returns every id of a workload that the entry would claim.
func (e *Entry) Workloads() []string {
	ids := []string{e.Workload}
	for _, kind := range []string{snapshot.Slurm, snapshot.Kubernetes, snapshot.YARN, snapshot.Docker, snapshot.Podman} {
		ids = append(ids, snapshot.WorkloadID(kind, e.ID), snapshot.WorkloadID(kind, e.Job))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// SameCluster reports whether two things may be in one cluster, which either may leave unnamed.
func SameCluster(a, b string) bool { return a == b || a == "" || b == "" }

// Claims reports whether a workload on one of the entry's nodes is the entry's own.
func (e *Entry) Claims(workload string) bool {
	kind, id := snapshot.SplitWorkloadID(workload)
	return workload == e.Workload || kind != snapshot.User && (id == e.ID || id == e.Job)
}

// HoldsAs reports whether two entries hold the same things for the same account from the same time.
func (e *Entry) HoldsAs(other *Entry) bool {
	return e.From == other.From && *e.Account == *other.Account && e.Workload == other.Workload && e.Job == other.Job &&
		e.Is(Suspended) == other.Is(Suspended) && slices.EqualFunc(e.Places, other.Places, func(a, b Place) bool {
		return a.Node == b.Node && a.Resources.equal(&b.Resources) && slices.Equal(a.Devices, b.Devices)
	})
}

// Entries returns the run's entries, oldest first. A wait for the same thing as was then held shares its entry.
func (r *Run) Entries(intern func(Account) *Account) []Entry {
	entries := make([]Entry, 0, max(len(r.Segments)-1, 1))
	var starting int64
	started, queued := false, int64(Open)
	for i, s := range r.Segments {
		if next := r.Segments[min(i+1, len(r.Segments)-1)]; s.State == record.Pending && !next.State.Waits() && s.To == next.From && sameRequest(s.Record, next.Record) {
			queued = s.From
			continue
		}
		e := r.entry(s, intern)
		e.Queued, queued = min(e.Queued, queued), Open
		if n := len(entries); n > 0 {
			moved := entries[n-1].Account.Queue != e.Account.Queue
			entries[n-1].Flags |= When(moved, MovedOut)
			e.Flags |= When(moved, MovedIn)
		}
		if !started && !s.State.Waits() {
			e.Flags, e.EarlierWait = e.Flags|First, e.Queued-r.Span().From
		}
		if started = started || !s.State.Waits(); s.State == record.Starting && s.To != Open {
			starting += s.Len()
		}
		entries = append(entries, e)
	}
	last := &entries[len(entries)-1]
	last.State, last.Rollbacks = r.State, int64(r.Rollbacks)
	if last.LaunchMillis = time.Duration(r.Launch).Milliseconds(); r.Launch == 0 {
		last.LaunchMillis = starting
	}
	last.Flags |= When(started, Launched|localities[strings.ToLower(r.Labels["locality"])])
	return entries
}

func sameRequest(a, b *record.Allocation) bool {
	return a == b || AccountOf(a) == AccountOf(b) && maps.Equal(a.Resources, b.Resources)
}

func (r *Run) entry(s Segment, intern func(Account) *Account) Entry {
	a := s.Record
	e := Entry{
		Account: intern(AccountOf(a)), Queued: s.From, Span: s.Span, Resources: AmountsOf(a.Resources),
		ID: r.ID, Job: r.Job, Workload: cmp.Or(a.Workload, r.Workload),
		Flags: When(s.State == record.Reserved, Reserved) | When(s.State == record.Suspended, Suspended) |
			When(a.Opportunistic, Opportunistic) | When(r.State == record.Preempted, Preempted),
	}
	if s.State.Waits() {
		e.From = e.To
	} else if r.State.Ended() {
		e.MeanUse = AmountsOf(r.MeanUse)
	}
	if len(a.Nodes) == 1 {
		e.Places = []Place{{a.Nodes[0], e.Resources, a.PerNode[a.Nodes[0]].Devices}}
		return e
	}
	for i, part := range a.On() {
		e.Places = append(e.Places, Place{a.Nodes[i], AmountsOf(part), a.PerNode[a.Nodes[i]].Devices})
	}
	return e
}
