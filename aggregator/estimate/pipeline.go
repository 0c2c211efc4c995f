package estimate

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Pipeline is a job that recurs.
type Pipeline struct {
	Key
	User, Queue string // Of its newest run.
	Runs        []*Run // In the order that they started.
}

// Key identifies a pipeline.
type Key struct{ Cluster, Name string }

// KeyOf returns the pipeline that an allocation belongs to: the one that its
// record names, or else USER/NAME without the name's dates and run numbers.
func KeyOf(a *record.Allocation) (_ Key, ok bool) {
	if a.Pipeline != "" || a.Name == "" {
		return Key{a.Cluster, a.Pipeline}, a.Pipeline != ""
	}
	owner, name := a.User, a.Name
	if kind, _ := snapshot.SplitWorkloadID(a.Workload); kind == snapshot.Kubernetes {
		namespace, _, _ := strings.Cut(a.Job, "/")
		owner, name = cmp.Or(owner, namespace), generated.ReplaceAllLiteralString(name, "")
	}
	return Key{a.Cluster, strings.TrimPrefix(owner+"/"+stem(name), "/")}, true
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Cluster, other.Cluster))
}

// AnswersTo returns a test of whether a name is a pipeline's, or is short for it:
// without its owner, or as one of its jobs was called.
func AnswersTo(name string) func(Key) bool {
	stemmed := stem(name)
	return func(k Key) bool {
		bare := k.Name[strings.IndexByte(k.Name, '/')+1:]
		return k.Name == name || bare == name || bare == stemmed
	}
}

// Called returns, in order, the pipelines with a name, or failing that those that answer to it.
func Called(keys iter.Seq[Key], name string) []Key {
	answers := AnswersTo(name)
	called := slices.DeleteFunc(slices.SortedFunc(keys, Key.compare), func(k Key) bool { return !answers(k) })
	if exact := slices.DeleteFunc(slices.Clone(called), func(k Key) bool { return k.Name != name }); len(exact) > 0 {
		return exact
	}
	return called
}

// Exclusion is an operator's decision that the run of a job that was going on at some time is no guide.
type Exclusion struct {
	Cluster string    `json:"cluster,omitempty"`
	Job     string    `json:"job"`
	At      time.Time `json:"at"`
}

// Covers reports whether the exclusion is of a run on the given cluster.
func (e Exclusion) Covers(cluster string, r *Run) bool {
	return e.Cluster == cluster && e.Job == r.Job && !e.At.Before(r.Started) &&
		(e.At.Before(r.Ended) || e.At.Equal(r.Started) || r.Outcome == Unfinished)
}

// Find sorts allocations into runs and pipelines, which it returns in the order of their names.
func Find(allocations []*Allocation, exclusions []Exclusion) []*Pipeline {
	jobs := map[Key]map[string][]*Allocation{}
	for _, a := range allocations {
		if key, ok := KeyOf(&a.Allocation); ok && !a.Started.IsZero() {
			if jobs[key] == nil {
				jobs[key] = map[string][]*Allocation{}
			}
			jobs[key][a.Job] = append(jobs[key][a.Job], a)
		}
	}
	excluded := map[string][]Exclusion{}
	for _, e := range exclusions {
		excluded[e.Job] = append(excluded[e.Job], e)
	}
	var pipelines []*Pipeline
	for _, key := range slices.SortedFunc(maps.Keys(jobs), Key.compare) {
		p := newPipeline(key, jobs[key])
		for _, r := range p.Runs {
			r.Excluded = slices.ContainsFunc(excluded[r.Job], func(e Exclusion) bool { return e.Covers(key.Cluster, r) })
		}
		pipelines = append(pipelines, p)
	}
	return pipelines
}

// Meter adds the agents' figures to an allocation.
type Meter func(*Allocation) error

// Measure reads the use of only those runs that an estimate and its back-test
// look at, and of the newest that are set aside.
func (p *Pipeline) Measure(s Settings, read Meter) error {
	setAside := slices.DeleteFunc(slices.Clone(last(p.Runs, s.LastRuns)), func(r *Run) bool { return r.Counts() || r.Outcome == Unfinished })
	for _, r := range slices.Concat(last(p.evidence(), s.Reach()), setAside) {
		for _, a := range r.parts {
			if err := read(a); err != nil {
				return err
			}
		}
		r.measure()
	}
	return nil
}

func newPipeline(key Key, jobs map[string][]*Allocation) *Pipeline {
	p := &Pipeline{Key: key}
	for _, parts := range jobs {
		slices.SortFunc(parts, func(a, b *Allocation) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
		runs := splitRuns(parts)
		for _, r := range runs {
			if r.ID = r.Job; len(runs) > 1 {
				r.ID = r.exactID()
			}
		}
		p.Runs = append(p.Runs, runs...)
	}
	slices.SortStableFunc(p.Runs, func(a, b *Run) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Job, b.Job)) })
	newest := p.Runs[len(p.Runs)-1].parts[0]
	p.User, p.Queue = newest.User, newest.Queue
	return p
}
