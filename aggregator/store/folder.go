package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

const databaseName = "badger"

func (s *Store) databaseDir() string { return filepath.Join(s.dir, databaseName) }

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
	if _, err := os.Stat(filepath.Join(dir, databaseName)); err == nil {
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
	// Badger would go on writing to files that have been deleted.
	if err := syscall.Statfs(s.databaseDir(), &fs); errors.Is(err, os.ErrNotExist) {
		return 0, fmt.Errorf("the database in %s has been deleted or moved: put it back or restore a backup, and restart the aggregator", s.dir)
	} else if err != nil {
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

// Size returns the disk space that the folder takes. Files are sparse, so this
// counts allocated blocks.
func (s *Store) Size() int64 {
	var total int64
	// Files come and go during the walk, which is no error.
	_ = filepath.Walk(s.dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return total
}

// Dir returns the data folder.
func (s *Store) Dir() string { return s.dir }

// Floor returns the free space, in bytes, under which there is no Room.
func (s *Store) Floor() int64 { return s.minFree }
