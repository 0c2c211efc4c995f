package accounts

import (
	"maps"
	"slices"
	"sync"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
)

// OpenRun is a run that has not ended. Its entries are in memory and on no shelf. It does not change.
type OpenRun struct {
	ledger.Run
	postings []posting
	live     bool // Not known from imports alone.
}

// Entry returns what the run holds or waits for now.
func (o *OpenRun) Entry() *ledger.Entry { return &o.postings[len(o.postings)-1].Entry }

func (a *Accounts) loadOpen(r *store.Reader) error {
	t := &txn{Accounts: a} // It finds every account, since they were stored with the records.
	return r.Scan(store.OpenAllocations.Key(""), nil, func(key, _ []byte) error {
		id := string(key[1:])
		s, err := readStatements(r, store.Allocations.Key(id))
		if err != nil {
			return err
		}
		runs, err := s.runs(id)
		a.setOpen(id, t.imply(runs, s.isLive()).open)
		return err
	})
}

func (a *Accounts) setOpen(id string, runs []*OpenRun) {
	a.listOpen()
	post := func(runs []*OpenRun, sign int64) {
		for _, run := range runs {
			for _, p := range run.postings {
				p.sign = sign
				a.post(&p)
			}
			a.hosts.place(run, sign)
		}
	}
	post(a.open[id], -1)
	post(runs, 1)
	if delete(a.open, id); len(runs) > 0 {
		a.open[id] = runs
	}
}

// openJob is a job with runs that have not ended, and the account of the one that leads it.
type openJob struct {
	ledger.OpenJob
	account *ledger.Account
}

// listOpen has the lists of open runs and jobs made afresh when they are next wanted.
func (a *Accounts) listOpen() {
	a.openRuns = sync.OnceValue(func() []*OpenRun { return slices.Concat(slices.Collect(maps.Values(a.open))...) })
	a.unplaced = sync.OnceValue(func() map[string][]*OpenRun {
		byWorkload := map[string][]*OpenRun{}
		for _, run := range a.openRuns() {
			if e := run.Entry(); len(e.Places) == 0 && e.CanClaim() {
				byWorkload[e.Workload] = append(byWorkload[e.Workload], run)
			}
		}
		return byWorkload
	})
	a.openJobs = sync.OnceValue(func() (jobs []openJob) {
		positions := make(map[jobKey]int, len(a.open))
		for _, run := range a.openRuns() {
			i, known := positions[jobKey{run.Job, run.Cluster}]
			if !known {
				i, jobs = len(jobs), append(jobs, openJob{})
				positions[jobKey{run.Job, run.Cluster}] = i
			}
			if jobs[i].Add(&run.Run) {
				jobs[i].account = run.Entry().Account
			}
		}
		return jobs
	})
}
