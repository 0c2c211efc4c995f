package source

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// runChanges is changes for allocations. It reuses the list.
func (s *sent) runChanges(seen []record.Allocation, at moments, bad *rejects) []record.Allocation {
	if len(s.runs) == 0 {
		s.runs = make(map[runKey]*sighting[record.Allocation], len(seen))
	}
	changes, unreadable := seen[:0], map[string]bool{}
	for i := range seen {
		a := &seen[i]
		past := i+1 < len(seen) && keyOfRun(a) == keyOfRun(&seen[i+1])
		if !s.normalize(a, bad) {
			unreadable[a.ID] = true
			continue
		}
		was := s.sightingOf(a)
		if was.poll = s.poll; past && !a.Updated.After(was.record.Updated) {
			continue
		}
		if supersede(&was.record, a, at.now) {
			changes = append(changes, *a)
		}
	}
	for key, was := range s.runs {
		switch a := &was.record; {
		case was.poll == s.poll || unreadable[key.id]:
		case !a.State.Ended():
			a.Updated = after(a.Updated, at.lastSeen)
			a.State, a.Reason, a.Ended = record.Killed, Vanished, Latest(a.Updated, a.Started)
			changes = append(changes, *a)
		case a.Reason != Vanished || a.Ended.Before(at.settled):
			delete(s.runs, key) // One that has vanished is kept while its true end may yet come.
		}
	}
	return changes
}

// sightingOf returns what was sent of a run, which is empty for a new one.
func (s *sent) sightingOf(a *record.Allocation) *sighting[record.Allocation] {
	was := s.runs[keyOfRun(a)]
	if was != nil {
		return was
	}
	// An import may have opened the run without saying when it was submitted.
	imported := keyOfRun(&record.Allocation{ID: a.ID})
	if was = s.runs[imported]; was != nil && (was.record.State.Waits() || was.record.Started.Equal(a.Started)) {
		delete(s.runs, imported)
	} else {
		was = &sighting[record.Allocation]{}
	}
	s.runs[keyOfRun(a)] = was
	return was
}

// history returns the records to send of those from an archive. It reuses the list,
// and remembers none that it did not know, so that a long history takes no memory.
func (s *sent) history(ctx context.Context, ended []record.Allocation, now time.Time) []record.Allocation {
	var bad rejects
	defer bad.log(ctx)
	changes := ended[:0]
	for i := range ended {
		a := &ended[i]
		if !s.normalize(a, &bad) || !a.State.Ended() {
			continue
		}
		if was := s.runs[keyOfRun(a)]; was == nil || supersede(&was.record, a, now) {
			changes = append(changes, *a)
		}
	}
	return changes
}

func (s *sent) normalize(a *record.Allocation, bad *rejects) bool {
	a.Cluster = s.cluster
	return bad.accepts("allocation", a.ID, a.Normalize())
}

// supersede replaces the record that was sent with a, if a differs, and makes a the later of the two.
func supersede(was, a *record.Allocation, now time.Time) (changed bool) {
	switch {
	case same(a, was, func(a *record.Allocation) *time.Time { return &a.Updated }):
		return false
	case a.Updated.After(was.Updated):
	case was.ID != "" && (a.State.Ended() || !a.Started.Equal(was.Started)):
		a.Updated = after(was.Updated, a.Updated) // It says when, so it should take effect as soon as it can.
	default:
		a.Updated = after(was.Updated, now)
	}
	*was = *a
	return true
}
