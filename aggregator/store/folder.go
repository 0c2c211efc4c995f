package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
)

// format rises with each change that an earlier release could not read.
const (
	format     = 1
	formatFile = "FORMAT"
	formatLine = "fleetload data %d\n"
)

// prepare checks a folder's format, or marks a new folder with it.
func prepare(dir string) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return create(dir)
	}
	if err != nil {
		return fmt.Errorf("open the data folder: %w", err)
	}
	var found int
	if _, err := fmt.Sscanf(string(text), formatLine, &found); err != nil {
		return fmt.Errorf("%s was not written by fleetload: choose another --data-dir", path)
	}
	return checkFormat(dir, found)
}

func checkFormat(what string, found int) error {
	if found > format {
		return fmt.Errorf("%s is in format %d, and this release reads up to format %d: upgrade fleetload (nothing was changed)", what, found, format)
	}
	return nil
}

func create(dir string) error {
	// The folder may be a mount point, or hold the settings file, so only what is ours is closed to others.
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "badger" }) {
		return fmt.Errorf("%s has a database but no %s file, so it is not a whole data folder: choose another --data-dir", dir, formatFile)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	return writeFormat(dir)
}

func writeFormat(dir string) error {
	return renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, formatLine, format), 0o644)
}

// ErrLowSpace marks a refusal that ends by itself once there is room again.
var ErrLowSpace = errors.New("the aggregator is low on disk space")

// Free returns the bytes free on the folder's filesystem.
func (s *Store) Free() (int64, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(s.dir, &fs); err != nil {
		return 0, fmt.Errorf("measure free space in %s: %w", s.dir, err)
	}
	return int64(fs.Bavail) * fs.Bsize, nil
}

// Room returns an error while free space is under the floor, and no new data should be taken.
func (s *Store) Room() error { return s.checkFree(s.minFree) }

// reserve is where all writing stops, because Badger maps its files into
// memory and dies on a full disk. Between it and the floor there is room to
// store what was already taken, and to delete.
func (s *Store) reserve() int64 { return s.minFree / 4 }

func (s *Store) checkFree(need int64) error {
	free, err := s.Free()
	if err == nil && free < need {
		return fmt.Errorf("%w: %s has under %s free; make room there or shorten retention, and it will resume by itself",
			ErrLowSpace, s.dir, humanize.IBytes(uint64(need)))
	}
	return err
}

func allocated(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// Dir returns the data folder.
func (s *Store) Dir() string { return s.dir }

// Floor returns the free space, in bytes, under which there is no Room.
func (s *Store) Floor() int64 { return s.minFree }
