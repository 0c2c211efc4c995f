// Package spool keeps an agent's snapshots until the aggregator has stored them.
//
// An entry survives the agent being killed once Append returns, and the node
// losing power once the kernel has written it back. A full spool drops its
// oldest entries and counts them, so an outage never stalls sampling. Damage
// to a file costs only the entries it touches.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/receipt"
)

const (
	// A segment is the unit of deletion and of catching up. After an outage,
	// a live snapshot can wait in the stream behind one from every node.
	segmentBytes = 64 << 10
	extension    = ".spool"
)

// segment is one file, with consecutive entries of one run.
type segment struct {
	number      uint64
	run         uint64
	seqs        receipt.Ranges
	count       int64
	size        int64
	provisional bool // Some of its entries are.
}

func (g *segment) add(e Entry) {
	g.run = e.Run
	g.seqs.Add(e.Seq)
	g.count++
	g.provisional = g.provisional || e.Provisional
}

// within reports whether all of the segment's entries are in a set.
func (g *segment) within(set receipt.Ranges) bool {
	return !slices.ContainsFunc(g.seqs, func(r receipt.Range) bool { return !set.Covers(r.First, r.Last) })
}

// Losses counts what a spool could not keep since it was opened.
type Losses struct {
	Dropped int64 // Entries that did not fit, or could not be written.
	Damaged int64 // Stretches of a file that could not be read.
}

// Spool is safe for concurrent use.
type Spool struct {
	dir   string
	limit int64
	log   zerolog.Logger

	inherited []byte // Set by Open.

	mu       sync.Mutex
	segments []*segment // Oldest first.
	last     uint64     // The highest segment number yet.
	size     int64
	active   *os.File // The newest segment, or nil if the next entry starts one.
	record   []byte
	losses   Losses
}

// Open reads the spool in dir, which is to hold at most limit bytes.
func Open(dir string, limit int64, log zerolog.Logger) (*Spool, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("open spool: %w", err)
	}
	s := &Spool{dir: dir, limit: limit, log: log}
	for _, file := range files {
		digits, ours := strings.CutSuffix(file.Name(), extension)
		number, err := strconv.ParseUint(digits, 16, 64)
		if !ours || err != nil {
			continue
		}
		s.last = number
		s.load(&segment{number: number})
	}
	return s, nil
}

// load adds a segment from an earlier run.
func (s *Spool) load(g *segment) {
	data, err := os.ReadFile(s.path(g))
	if err != nil {
		s.noteDamage(g, 1, err) // The file stays, in case the fault passes.
		return
	}
	entries, damaged := parseRecords(data)
	s.noteDamage(g, damaged, nil)
	for _, e := range entries {
		g.add(e)
	}
	g.size = int64(len(data))
	s.segments, s.size = append(s.segments, g), s.size+g.size
	if len(entries) == 0 {
		s.remove(g)
	} else {
		s.inherited = bytes.Clone(entries[len(entries)-1].Message)
	}
}

// Inherited returns the message of the newest entry that earlier runs left, or nil.
func (s *Spool) Inherited() []byte { return s.inherited }

func (s *Spool) noteDamage(g *segment, stretches int, cause error) {
	if stretches > 0 {
		s.losses.Damaged += int64(stretches)
		s.log.Warn().Err(cause).Str("file", s.path(g)).Int("places", stretches).
			Msg("spool file is damaged; the snapshots that can still be read will be sent")
	}
}

func (s *Spool) path(g *segment) string {
	return filepath.Join(s.dir, fmt.Sprintf("%016x%s", g.number, extension))
}

// Append adds an entry. All entries added to one Spool are of one run.
func (s *Spool) Append(e Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.record = appendRecord(s.record[:0], e)
	size := int64(len(s.record))
	for s.size+size > s.limit && len(s.segments) > 0 {
		oldest := s.segments[0]
		s.losses.Dropped += oldest.count
		s.log.Warn().Int64("snapshots", oldest.count).
			Msg("spool is full and dropped its oldest snapshots; raise --spool-size to outlast longer outages")
		s.remove(oldest)
	}
	if err := s.write(e, size); err != nil {
		s.losses.Dropped++
		return fmt.Errorf("spool snapshot: %w", err)
	}
	return nil
}

func (s *Spool) write(e Entry, size int64) error {
	if s.active == nil {
		g := &segment{number: s.last + 1}
		file, err := os.OpenFile(s.path(g), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if s.last++; err != nil {
			return err
		}
		s.active, s.segments = file, append(s.segments, g)
	}
	g := s.segments[len(s.segments)-1]
	if _, err := s.active.WriteAt(s.record, g.size); err != nil {
		return errors.Join(err, s.active.Truncate(g.size)) // Leave no half record behind.
	}
	g.add(e)
	g.size, s.size = g.size+size, s.size+size
	if g.size >= min(segmentBytes, s.limit/8) {
		s.seal()
	}
	return nil
}

func (s *Spool) seal() {
	if s.active == nil {
		return
	}
	if err := s.active.Close(); err != nil {
		s.log.Warn().Err(err).Msg("could not close a spool file")
	}
	s.active = nil
}

func (s *Spool) remove(g *segment) {
	i := slices.Index(s.segments, g)
	if i == len(s.segments)-1 {
		s.seal()
	}
	s.segments, s.size = slices.Delete(s.segments, i, i+1), s.size-g.size
	if err := os.Remove(s.path(g)); err != nil {
		s.log.Warn().Err(err).Msg("could not remove a spool file")
	}
}

// Runs returns the runs that have entries here, oldest first.
func (s *Spool) Runs() []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	var runs []uint64
	for _, g := range s.segments {
		if g.count > 0 {
			runs = append(runs, g.run)
		}
	}
	return slices.Compact(runs)
}

// Release deletes the files whose entries are all stored.
func (s *Spool) Release(progress map[uint64]receipt.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range slices.Clone(s.segments) {
		if g.within(progress[g.run].Stored) {
			s.remove(g)
		}
	}
}

// Cursor is a place in the spool. The zero value is its start.
type Cursor uint64

// Missing returns the entries that were not received from the first file past
// the cursor that has any, and the cursor after it. It considers only the runs
// in progress, and returns nothing at the end of the spool.
func (s *Spool) Missing(after Cursor, progress map[uint64]receipt.Progress) ([]Entry, Cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range slices.Clone(s.segments) {
		p, asked := progress[g.run]
		if Cursor(g.number) <= after || !asked || g.within(p.Received) {
			continue
		}
		entries := slices.DeleteFunc(s.read(g), func(e Entry) bool { return p.Received.Has(e.Seq) })
		if len(entries) > 0 {
			return entries, Cursor(g.number)
		}
	}
	return nil, 0
}

// read returns a segment's entries, and forgets any that were damaged since it
// was loaded so that they cannot keep the file for ever.
func (s *Spool) read(g *segment) []Entry {
	data, err := os.ReadFile(s.path(g))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.log.Warn().Err(err).Msg("could not read a spool file; will try again")
		return nil
	}
	entries, damaged := parseRecords(data)
	if int64(len(entries)) == g.count {
		return entries
	}
	s.noteDamage(g, max(damaged, 1), err)
	g.seqs, g.count = nil, 0
	for _, e := range entries {
		g.add(e)
	}
	if g == s.segments[len(s.segments)-1] {
		s.seal() // The open file may no longer be the one at that path.
	}
	return entries
}

// Losses returns the counts so far.
func (s *Spool) Losses() Losses {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.losses
}

// Close closes the file being written.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seal()
}
