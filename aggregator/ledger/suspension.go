package ledger

import (
	"slices"

	"github.com/fleetload/fleetload/shared/record"
)

// settleSuspensions makes the run's time suspended what its newest record says that it was in all.
// Polls miss short suspensions and see others late. Nobody knows when, so the difference is made up at the end.
func (r *Run) settleSuspensions() {
	wrong := r.SuspendedFor().Milliseconds()
	if wrong == 0 {
		return
	}
	known := Span{To: millis(r.Ended, millis(r.Updated, 0))}
	for _, s := range r.Segments {
		if s.State == record.Suspended {
			wrong -= s.Cut(known).Len()
		}
	}
	was := record.Running
	if wrong < 0 {
		was, wrong = record.Suspended, -wrong
	}
	for i := len(r.Segments) - 1; i >= 0 && wrong > 0; i-- {
		s := r.Segments[i]
		part := Segment{s.Cut(known), record.Running, r.Allocation}
		if s.State != was || part.Len() == 0 {
			continue
		}
		if was == record.Running {
			part.State, part.Record = record.Suspended, new(s.Record.Suspend())
		}
		part.From = max(part.From, part.To-wrong)
		wrong -= part.Len()
		pieces := []Segment{{Span{s.From, part.From}, s.State, s.Record}, part, {Span{part.To, s.To}, s.State, s.Record}}
		r.Segments = slices.Replace(r.Segments, i, i+1, slices.DeleteFunc(pieces, func(s Segment) bool { return s.Len() == 0 })...)
	}
}
