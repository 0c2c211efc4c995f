package spool

import (
	"errors"
	"os"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// Corrected returns a provisional entry with its true time. It changes the message in place.
func (e Entry) Corrected(unixMilli int64) Entry {
	snapshot.Restamp(e.Message, unixMilli)
	e.Time, e.Provisional = unixMilli, false
	return e
}

// Correct gives each provisional entry its true time for good, so that it has
// the same time however often, and by whichever run, it is sent.
func (s *Spool) Correct(trueTime func(Entry) int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.segments {
		if !g.provisional {
			continue
		}
		if err := s.correct(g, trueTime); err != nil {
			s.log.Warn().Err(err).Msg("could not correct the times in a spool file; will try again")
			continue
		}
		g.provisional = false
	}
}

// correct overwrites records with ones of the same size, which needs no free space.
func (s *Spool) correct(g *segment, trueTime func(Entry) int64) error {
	data, err := os.ReadFile(s.path(g))
	if err != nil {
		return err
	}
	entries, _ := parseRecords(data)
	for _, e := range entries {
		if e.Provisional {
			appendRecord(data[e.offset:e.offset], e.Corrected(trueTime(e)))
		}
	}
	file, err := os.OpenFile(s.path(g), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
