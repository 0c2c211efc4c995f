package host

import (
	"context"
	"path/filepath"

	"github.com/shirou/gopsutil/v3/disk"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/agent/host/kernfile"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const ownMountinfo = "/proc/self/mountinfo"

// filesystems produces the Filesystem items.
type filesystems struct {
	list   func() ([]mount, error)
	statfs func(point string) (*disk.UsageStat, error)

	changes  mountWatch
	listing  guard.Call[outcome[[]mount]]
	upToDate bool
	mounts   []mount
	calls    map[mount]*statfsCall
}

type statfsCall = guard.Call[outcome[*disk.UsageStat]]

func newFilesystems(root string) *filesystems {
	return &filesystems{
		list: func() ([]mount, error) { return listMounts(canonical(root), ownMountinfo) },
		statfs: func(point string) (*disk.UsageStat, error) {
			return disk.Usage(filepath.Join(root, point))
		},
		changes: watchMounts(),
	}
}

// read measures every filesystem at once, so that none waits behind a dead
// one. If the mount table cannot be read, it goes by the previous one.
func (f *filesystems) read(ctx context.Context) ([]snapshot.Item, error) {
	var err error
	if f.changes.happened() || !f.upToDate {
		err = f.relist(ctx)
		f.upToDate = err == nil
	}
	for _, m := range f.mounts {
		f.calls[m].Start(func() outcome[*disk.UsageStat] {
			usage, err := f.statfs(m.point)
			return outcome[*disk.UsageStat]{usage, err}
		})
	}
	items := make([]snapshot.Item, len(f.mounts))
	for i, m := range f.mounts {
		usage, err := await(ctx, f.calls[m], "statfs")
		items[i] = filesystemItem(m, usage, err)
	}
	return items, err
}

func (f *filesystems) relist(ctx context.Context) error {
	f.listing.Start(func() outcome[[]mount] {
		mounts, err := f.list()
		return outcome[[]mount]{mounts, err}
	})
	mounts, err := await(ctx, &f.listing, "read the mount table")
	if err != nil {
		return err
	}
	calls := make(map[mount]*statfsCall, len(mounts))
	for _, m := range mounts {
		if calls[m] = f.calls[m]; calls[m] == nil {
			calls[m] = new(statfsCall)
		}
	}
	f.mounts, f.calls = mounts, calls
	return nil
}

func filesystemItem(m mount, usage *disk.UsageStat, err error) snapshot.Item {
	item := snapshot.Item{Key: frame.Key{Kind: snapshot.Filesystem, ID: m.point}, Facts: factsOf(err)}
	item.Model, item.Device = m.fsType, m.source
	if err == nil {
		item.Readings = usageReadings(usage)
	}
	var workspace int64
	if m.isWorkspace() {
		workspace = 1
	}
	item.Set(snapshot.FilesystemWorkspace, workspace)
	return item
}

func usageReadings(usage *disk.UsageStat) (r frame.Readings) {
	// ramfs has no size, and btrfs no fixed number of inodes: both say 0.
	if usage.Total > 0 {
		set(&r, snapshot.FilesystemTotalBytes, usage.Total)
		set(&r, snapshot.FilesystemUsedBytes, usage.Used)
		set(&r, snapshot.FilesystemFreeBytes, usage.Free)
	}
	if usage.InodesTotal > 0 && usage.InodesFree <= usage.InodesTotal {
		set(&r, snapshot.FilesystemInodes, usage.InodesTotal)
		set(&r, snapshot.FilesystemInodesUsed, usage.InodesUsed)
	}
	return r
}

// canonical spells a directory as a mount table would, if it can.
func canonical(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return dir
}

// mountWatch tells when this process's mounts have changed, which spares
// parsing a table that has thousands of lines on a container host.
type mountWatch struct{ fd int } // Negative if there is no watch.

func watchMounts() mountWatch {
	fd, err := kernfile.Open(ownMountinfo)
	if err != nil {
		return mountWatch{fd: -1}
	}
	return mountWatch{fd}
}

// happened reports whether there may have been a change since the last call.
func (w *mountWatch) happened() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLPRI}}, 0)
	return w.fd < 0 || err != nil || n > 0
}

func (w *mountWatch) close() {
	if w.fd >= 0 {
		unix.Close(w.fd)
		w.fd = -1
	}
}
