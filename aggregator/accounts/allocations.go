package accounts

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

func (t *txn) addAllocations() error {
	records := make([]*record.Allocation, len(t.change.Records.Allocations))
	for i := range records {
		records[i] = &t.change.Records.Allocations[i]
	}
	slices.SortFunc(records, func(a, b *record.Allocation) int { return cmp.Compare(a.ID, b.ID) })
	var content []byte
	for len(records) > 0 {
		same := 1
		for same < len(records) && records[same].ID == records[0].ID {
			same++
		}
		err := t.revise(records[0].ID, records[0], func(s *statements) (changed bool) {
			for _, r := range records[:same] {
				if !r.State.Ended() { // It counts only at the end, and would make every report of progress a new record.
					r.MeanUse, r.PeakUse = nil, nil
				}
				content = wire.Append(content[:0], r, wire.Allocation)
				changed = t.state(s, string(content), r.Updated) || changed
			}
			return changed
		})
		if records = records[same:]; err != nil {
			return err
		}
	}
	return nil
}

// state adds one of the change's records, and reports whether anything must be stored.
func (t *txn) state(s *statements, content string, updated time.Time) bool {
	stamped, said := s.add(content, updated, t.change.Part.Import)
	if !said {
		t.added++
	}
	return !stamped
}

// implied is what follows from the records of one id.
type implied struct {
	ended   []posting
	open    []*OpenRun
	members []membership
}

func (t *txn) imply(runs []ledger.Run, isLive bool) (all implied) {
	for _, run := range runs {
		entries := run.Entries(func(like ledger.Account) *ledger.Account { return &t.intern(like).Account })
		postings, pipeline := make([]posting, len(entries)), pipelineOf(&run)
		for i := range entries {
			entries[i].Pipeline = pipeline
			postings[i] = posting{Entry: entries[i], sign: 1, number: t.intern(*entries[i].Account).number}
		}
		last := &postings[len(postings)-1]
		all.join(jobKey{run.Job, run.Cluster}, member{id: run.ID, state: run.State, ended: last.To, account: last.number})
		if run.State.Ended() {
			all.ended = append(all.ended, postings...)
		} else {
			all.open = append(all.open, &OpenRun{Run: run, postings: postings, live: isLive})
		}
	}
	return all
}

// revise edits the statements of an id, and posts the difference. If sole is
// their only record afterwards and has ended, it need not be decoded again.
func (t *txn) revise(id string, sole *record.Allocation, edit func(*statements) bool) error {
	key := store.Allocations.Key(id)
	s, err := readStatements(&t.allocations, key)
	if err != nil {
		return err
	}
	old := statements{slices.Clip(s.contents), slices.Clone(s.stamps)}
	if !edit(&s) {
		return nil
	}
	if len(s.contents) > MaxRecords && sole != nil && !sole.State.Ended() {
		return tooManyRecords(id)
	}
	s.stage(&t.batch, key)

	var before, after []ledger.Run
	if sole != nil && sole.State.Ended() && len(s.stamps) == 1 {
		after = ledger.Fold([]*record.Allocation{sole})
	} else {
		id = strings.Clone(id)
		if before, err = old.runs(id); err != nil {
			return err
		}
		if after, err = s.runs(id); err != nil {
			return err
		}
	}
	was, is := t.imply(before, old.isLive()), t.imply(after, s.isLive())
	t.postDifference(was.ended, is.ended)
	t.outdate(&was, &is)
	if len(was.open) > 0 && len(is.open) == 0 {
		t.batch.Delete(store.OpenAllocations.Key(id))
	} else if len(was.open) == 0 && len(is.open) > 0 {
		t.batch.Set(store.OpenAllocations.Key(id), []byte{})
	}
	if len(was.open)+len(is.open) > 0 {
		t.effects = append(t.effects, func() { t.setOpen(id, is.open) })
	}
	if err := t.reviseJobs(was.members, is.members); err != nil {
		return err
	}
	return t.commitIfFull()
}

// postDifference reverses the postings that no longer hold, and adds the new ones.
func (t *txn) postDifference(was, is []posting) {
	for len(was) > 0 && len(is) > 0 && bytes.Equal(was[0].appendTo(nil, shelf{}, new([]byte)), is[0].appendTo(nil, shelf{}, new([]byte))) {
		was, is = was[1:], is[1:]
	}
	for _, p := range was {
		p.sign = -1
		t.postings = append(t.postings, p)
	}
	t.postings = append(t.postings, is...)
	for i := len(t.postings) - len(was) - len(is); i < len(t.postings); i++ {
		p := &t.postings[i]
		if t.weight += 64 + len(p.ID) + len(p.Job) + len(p.Workload); !t.touched[shelfOf(p)] {
			t.touched[shelfOf(p)], t.weight = true, t.weight+len(t.tails[shelfOf(p)].data)
		}
		for _, place := range p.Places {
			t.weight += 32 + len(place.Node) + 48*len(place.Devices)
		}
	}
}

// outdate notes the times for which use has to be joined again. When a long job ends, that is only from its end.
func (t *txn) outdate(was, is *implied) {
	before, after := was.claims(), is.claims()
	for len(before) > 0 && len(after) > 0 && before[0].HoldsAs(after[0]) {
		if a, b := before[0].To, after[0].To; a != b {
			t.outdated = append(t.outdated, ledger.Span{From: min(a, b), To: max(a, b)})
		}
		before, after = before[1:], after[1:]
	}
	for _, e := range append(before, after...) {
		t.outdated = append(t.outdated, e.Span)
	}
	for _, run := range was.open {
		if !t.vouchedFor(run) { // Its own records say how long it is known to have run.
			t.outdated = append(t.outdated, ledger.Span{From: max(run.Updated.UnixMilli(), 0), To: ledger.Open})
		}
	}
}

// claims returns the entries that could claim a workload or a GPU.
func (all *implied) claims() (entries []*ledger.Entry) {
	add := func(postings []posting) {
		for i := range postings {
			if e := &postings[i].Entry; e.CanClaim() {
				entries = append(entries, e)
			}
		}
	}
	add(all.ended)
	for _, run := range all.open {
		add(run.postings)
	}
	return entries
}
