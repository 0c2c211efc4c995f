package spool

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const run = 7

func entry(tb testing.TB, seq uint64) Entry {
	tb.Helper()
	s := snapshot.New(snapshot.Header{Run: run, Seq: seq}, snapshot.Agent{Interval: time.Second}, make([]snapshot.Item, 1))
	msg, err := s.Encode()
	require.NoError(tb, err)
	return Entry{Header: s.Header, Message: msg, Provisional: seq%2 == 0}
}

func open(t *testing.T, dir string, limit int64, appendThrough uint64) *Spool {
	t.Helper()
	s, err := Open(dir, limit, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(s.Close)
	for seq := range appendThrough {
		require.NoError(t, s.Append(entry(t, seq+1)))
	}
	return s
}

func missing(s *Spool, received receipt.Ranges) (seqs receipt.Ranges) {
	progress := map[uint64]receipt.Progress{run: {Received: received}}
	for entries, at := s.Missing(0, progress); entries != nil; entries, at = s.Missing(at, progress) {
		for _, e := range entries {
			seqs.Add(e.Seq)
		}
	}
	return seqs
}

func files(t *testing.T, dir string) (paths []string, size int64) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+extension))
	require.NoError(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestEntriesAreKeptUntilStored(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, 8000, 100)
	s := open(t, dir, 8000, 0) // As after a kill: the first was never closed.
	assert.Equal(t, []uint64{run}, s.Runs())
	entries, _ := s.Missing(0, map[uint64]receipt.Progress{run: {}})
	assert.EqualExportedValues(t, []Entry{entry(t, 1), entry(t, 2)}, entries[:2])

	all, most := receipt.Ranges{{First: 1, Last: 100}}, receipt.Ranges{{First: 1, Last: 49}, {First: 51, Last: 100}}
	s.Release(map[uint64]receipt.Progress{run: {Received: all}})
	assert.Equal(t, all, missing(s, nil), "received is not yet stored")
	s.Release(map[uint64]receipt.Progress{run: {Stored: most}})
	assert.Equal(t, receipt.Ranges{{First: 50, Last: 50}}, missing(s, most))
	s.Release(map[uint64]receipt.Progress{run: {Stored: all}})
	paths, _ := files(t, dir)
	assert.Empty(t, paths)
}

func TestAFullSpoolDropsTheOldestAndCountsThem(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 8000, 1000)
	_, size := files(t, dir)
	assert.LessOrEqual(t, size, int64(8000))
	assert.Greater(t, size, int64(6000))
	assert.Equal(t, receipt.Ranges{{First: uint64(s.Losses().Dropped) + 1, Last: 1000}}, missing(s, nil))
}

func TestDamageCostsOnlyWhatItTouches(t *testing.T) {
	for name, reopen := range map[string]bool{"found at start": true, "found while running": false} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, 1<<20, 10)
			paths, size := files(t, dir)
			data, err := os.ReadFile(paths[0])
			require.NoError(t, err)
			data[2*size/10+int64(checkedOffset)] ^= 0xff // The third record's length.
			require.NoError(t, os.WriteFile(paths[0], data[:size-1], 0o600))
			if reopen {
				s = open(t, dir, 1<<20, 0)
			}

			sound := receipt.Ranges{{First: 1, Last: 2}, {First: 4, Last: 9}}
			assert.Equal(t, sound, missing(s, nil))
			assert.Equal(t, Losses{Damaged: 2}, s.Losses())
			s.Release(map[uint64]receipt.Progress{run: {Stored: sound}})
			assert.Empty(t, s.Runs())
		})
	}
}

func TestAFolderHasOneRunAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := Claim(dir, "n1", "boot")
	require.NoError(t, err)
	_, err = Claim(dir, "n1", "boot")
	require.ErrorContains(t, err, "another agent is running")
	first.Release()

	previous := func(node, boot string) uint64 {
		f, err := Claim(dir, node, boot)
		require.NoError(t, err)
		defer f.Release()
		return f.PreviousRun
	}
	assert.Equal(t, first.Run, previous("n1", "boot"))
	assert.Zero(t, previous("n1", "a clone's boot"))
	assert.Zero(t, previous("booted-from-its-image", "boot"))
}

func TestACorrectedTimeIsKept(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 1<<20, 4)
	s.Correct(func(e Entry) int64 { return 1000 * int64(e.Seq) })
	require.NoError(t, s.Append(entry(t, 5)))

	s = open(t, dir, 1<<20, 0)
	s.Correct(func(Entry) int64 { return -1 })
	entries, _ := s.Missing(0, map[uint64]receipt.Progress{run: {}})
	var times []int64
	for _, e := range entries {
		times = append(times, e.Time)
	}
	assert.Equal(t, []int64{0, 2000, 0, 4000, 0}, times)
	assert.Zero(t, s.Losses())
}

func TestTheSpoolStaysSmallInMemory(t *testing.T) {
	assert.EqualValues(t, 16<<20, (&Folder{Path: "/dev/shm"}).DefaultLimit())
}

func FuzzParseRecords(f *testing.F) {
	sound := entry(f, 1)
	f.Add([]byte(magic + "\x00\x00\x00\x00\x00\x00\x00\x09"))
	f.Fuzz(func(t *testing.T, junk []byte) {
		entries, _ := parseRecords(appendRecord(junk, sound))
		require.NotEmpty(t, entries)
		require.EqualExportedValues(t, sound, entries[len(entries)-1])
	})
}
