package store_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/store"
)

func open(t *testing.T, dir string) *store.Store {
	t.Helper()
	s, err := store.Open(dir, 0, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func put(s *store.Store, key string, size int) error {
	var b store.Batch
	value := make([]byte, size)
	_, _ = rand.Read(value)
	b.Set([]byte(key), value)
	return s.Write(&b)
}

func contents(t *testing.T, r *store.Reader) map[string]string {
	t.Helper()
	defer r.Close()
	all := map[string]string{}
	require.NoError(t, r.Scan(nil, nil, func(key, value []byte) error {
		all[string(key)] = string(value)
		return nil
	}))
	return all
}

func files(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[path], err = os.ReadFile(path)
		}
		return err
	}))
	return all
}

func TestANewerFormatIsRefusedAndLeftUntouched(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, open(t, dir).Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "FORMAT"), []byte("fleetload data 3\n"), 0o600))
	before := files(t, dir)
	_, err := store.Open(dir, 0, zerolog.Nop())
	require.ErrorContains(t, err, "is in format 3, and this release reads format 2")
	assert.Equal(t, before, files(t, dir))
}

func TestAFolderHasOneAggregator(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := store.Open(dir, 0, zerolog.Nop())
	require.ErrorContains(t, err, "another aggregator is using")
}

func TestEmptyFilesLeftByACrashAreMended(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	require.NoError(t, put(s, "kept", 1))
	require.NoError(t, s.Close())
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "badger", name), nil, 0o600))
	}
	assert.Contains(t, contents(t, open(t, dir).Read()), "kept")
}

func TestADeletedDatabaseTakesNoWritesAndCloses(t *testing.T) {
	dir := t.TempDir()
	s, err := store.Open(dir, 0, zerolog.Nop())
	require.NoError(t, err)
	require.NoError(t, put(s, "before", 1))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "badger")))
	require.ErrorContains(t, put(s, "after", 1), "has been deleted")
	require.ErrorContains(t, s.Close(), "no such file")
}

func TestDropFreesDiskAndFailsNoReaderOrWriter(t *testing.T) {
	s := open(t, t.TempDir())
	for i := range 20 {
		require.NoError(t, put(s, "old"+strconv.Itoa(i), 500_000))
	}
	assert.InDelta(t, 10e6, s.Size(), 1e6, "sparse files count for what they hold")
	earlier := s.Read()

	var writer errgroup.Group
	writer.Go(func() (err error) {
		for i := 0; i < 50 && err == nil; i++ {
			err = put(s, "new"+strconv.Itoa(i), 1)
		}
		return err
	})
	require.NoError(t, s.Drop([]byte("old")))
	require.NoError(t, writer.Wait())
	assert.Len(t, contents(t, earlier), 20)
	assert.Len(t, contents(t, s.Read()), 50)
	assert.Less(t, s.Size(), int64(1e6))
}

func TestWritingStopsShortOfAFullDisk(t *testing.T) {
	dir := t.TempDir()
	probe := open(t, dir)
	free, err := probe.Free()
	require.NoError(t, err)
	require.NoError(t, probe.Close())

	_, err = store.Open(dir, 8*free, zerolog.Nop())
	require.ErrorIs(t, err, store.ErrLowSpace)
	s, err := store.Open(dir, 2*free, zerolog.Nop())
	require.NoError(t, err)
	defer s.Close()
	require.ErrorIs(t, s.Room(), store.ErrLowSpace)
	require.NoError(t, put(s, "already taken", 1))
}

func TestABackupOfManyTinyKeysRestores(t *testing.T) {
	const count = 60_000
	s := open(t, t.TempDir())
	var b store.Batch
	for i := range count {
		if b.Set([]byte(strconv.Itoa(i)), []byte{}); i%10_000 == 9999 {
			require.NoError(t, s.Write(&b))
		}
	}
	var backup bytes.Buffer
	require.NoError(t, s.Backup(&backup))
	dir := t.TempDir()
	require.NoError(t, store.Restore(&backup, dir, zerolog.Nop()))
	assert.Len(t, contents(t, open(t, dir).Read()), count)
}

func TestABackupRestoresWholeOrNotAtAll(t *testing.T) {
	s := open(t, t.TempDir())
	for i, size := range []int{1, 900_000, 3 << 20, 40} {
		require.NoError(t, put(s, strconv.Itoa(i), size))
	}
	var backup bytes.Buffer
	require.NoError(t, s.Backup(&backup))
	whole, dir := backup.Bytes(), t.TempDir()

	flipped := bytes.Clone(whole)
	flipped[len(whole)/2] ^= 1
	for _, c := range []struct {
		data []byte
		want string
	}{
		{whole[:len(whole)-1], "damaged or cut short"},
		{whole[:len("fleetload backup 2\n")], "damaged or cut short"},
		{flipped, "damaged or cut short"},
		{[]byte("fleetload backup 3\n"), "use the version that wrote it"},
		{[]byte("id,user\n"), "not a file written by"},
	} {
		require.ErrorContains(t, store.Restore(bytes.NewReader(c.data), dir, zerolog.Nop()), c.want)
		assert.Empty(t, files(t, dir))
	}

	require.NoError(t, store.Restore(bytes.NewReader(whole), dir, zerolog.Nop()))
	require.ErrorContains(t, store.Restore(bytes.NewReader(whole), dir, zerolog.Nop()), "is not empty")
	assert.Equal(t, contents(t, s.Read()), contents(t, open(t, dir).Read()))
}
