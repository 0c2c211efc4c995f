package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
)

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

// Room returns an error while no new data should be taken.
func (s *Store) Room() error {
	return cmp.Or(s.checkFree(s.minFree), s.checkMappings("/proc/sys/vm/max_map_count"))
}

// checkMappings keeps short of the kernel's limit, because Badger maps every table and the process would die there.
func (s *Store) checkMappings(limitFile string) error {
	const others = 5000
	text, _ := os.ReadFile(limitFile) // A sandboxed service may not see it.
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		limit = 65530 // The kernel's default.
	}
	tables := 0
	for _, level := range s.db.Levels() {
		tables += level.NumTables
	}
	if tables+others > limit {
		return fmt.Errorf("%w: the kernel will map few more than its %d files; raise vm.max_map_count or shorten retention, and it will resume by itself", ErrLowSpace, tables)
	}
	return nil
}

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

// Floor returns the free space, in bytes, under which there is no Room.
func (s *Store) Floor() int64 { return s.minFree }
