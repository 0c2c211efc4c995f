package spool

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Folder is one node's place in a state folder, held for one run of the agent.
//
// It is named after the node, so that the snapshots left in a machine image
// are never sent as those of the nodes booted from it.
type Folder struct {
	Path        string
	Run         uint64
	PreviousRun uint64 // 0 if there was none in this boot. A cloned machine has the folder too.
	lock        *flock.Flock
}

// Claim locks a node's folder and starts a new run in it.
func Claim(stateDir, node, bootID string) (*Folder, error) {
	f := &Folder{Path: filepath.Join(stateDir, node), Run: max(rand.Uint64(), 1)}
	if err := os.MkdirAll(f.Path, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose a writable folder with --state-dir", err)
	}
	f.lock = flock.New(filepath.Join(f.Path, "lock"))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another agent is running in %s: stop it first", f.Path)
	}

	// If this file cannot be read or written, as on a full disk, the aggregator
	// only takes longer to trust a new run.
	runFile := filepath.Join(f.Path, "run")
	text, _ := os.ReadFile(runFile)
	if run, boot, _ := strings.Cut(string(text), " "); boot == bootID {
		f.PreviousRun, _ = strconv.ParseUint(run, 16, 64)
	}
	_ = renameio.WriteFile(runFile, fmt.Appendf(nil, "%x %s", f.Run, bootID), 0o600)
	return f, nil
}

// DefaultLimit returns a size for the spool: days of a busy node's snapshots
// on a disk, but little where files take memory away from jobs.
func (f *Folder) DefaultLimit() int64 {
	var fs unix.Statfs_t
	if unix.Statfs(f.Path, &fs) != nil {
		return memoryLimit
	}
	switch fs.Type {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
		return memoryLimit
	case unix.OVERLAYFS_SUPER_MAGIC:
		// An overlay has the size of its upper layer. One that fits in memory is likely a tmpfs.
		var host unix.Sysinfo_t
		if unix.Sysinfo(&host) == nil && fs.Blocks*uint64(fs.Bsize) <= host.Totalram*uint64(host.Unit) {
			return memoryLimit
		}
	}
	return diskLimit
}

const (
	diskLimit   = 256 << 20
	memoryLimit = 16 << 20
)

// Release unlocks the folder.
func (f *Folder) Release() { _ = f.lock.Close() } // Exiting releases it anyway.
