package host

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shirou/gopsutil/v3/disk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// mountinfo expands lines of "subtree point options type source", with every
// mount point moved under prefix.
func mountinfo(prefix string, lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		f := strings.Fields(line)
		text.WriteString(strings.Join([]string{"1 1 8:1", f[0], filepath.Join(prefix, f[1]), f[2], "-", f[3], f[4], "rw\n"}, " "))
	}
	return text.String()
}

// workspaces lists the filesystems of a machine that has the host's mounts,
// for a process that sees the visible ones under its root.
func workspaces(t *testing.T, host, visible []string) map[string]bool {
	t.Helper()
	root := t.TempDir()
	treetest.Write(t, root, treetest.Files{
		"proc/1/mountinfo": mountinfo("/", host...),
		"own/mountinfo":    mountinfo(root, visible...),
	})
	mounts, err := listMounts(root, filepath.Join(root, "own/mountinfo"))
	require.NoError(t, err)
	got := map[string]bool{}
	for _, m := range mounts {
		got[m.point] = m.isWorkspace()
	}
	return got
}

func TestChoiceOfFilesystems(t *testing.T) {
	for name, c := range map[string]struct {
		mounts []string
		want   map[string]bool
	}{
		"server": {[]string{
			"/ / rw ext4 /dev/sda2", "/ /boot rw ext4 /dev/sda1", "/ /boot/efi rw vfat /dev/sda3",
			"/ /proc rw proc proc", "/ /run rw tmpfs tmpfs", "/ /snap/core/1 ro squashfs /dev/loop0",
			"/ /var/lib/docker/overlay2/1/merged rw overlay overlay", "/ /var/lib/docker/zfs/graph/1 rw zfs tank/1",
			"/www /srv rw xfs /dev/sdb", `/ /mnt/big\040disk rw xfs /dev/sdb`, "/ /tank rw zfs tank",
			"/ /archive ro ext4 /dev/sdc", "/ /home rw autofs systemd-1", "/ /home rw nfs4 files:/home",
			"/ /scratch rw lustre 10.0.0.1@o2ib:/scratch",
		}, map[string]bool{
			"/": true, "/mnt/big disk": true, "/tank": true,
			"/boot": false, "/boot/efi": false, "/archive": false, "/home": false, "/scratch": false,
		}},
		"btrfs subvolumes": {
			[]string{"/ /pool rw btrfs /dev/sda", "/@ / rw btrfs /dev/sda", "/@home /home rw btrfs /dev/sda"},
			map[string]bool{"/": true},
		},
		"diskless": {[]string{"/ / rw tmpfs tmpfs", "/ /tmp rw tmpfs tmpfs"}, map[string]bool{"/": true}},
		"container": {
			[]string{"/ / rw overlay overlay", "/containers/1/hosts /etc/hosts rw ext4 /dev/sda", "/volumes/1 /data rw xfs /dev/sdb"},
			map[string]bool{"/": true, "/data": true},
		},
	} {
		assert.Equal(t, c.want, workspaces(t, c.mounts, c.mounts), name)
	}
}

func TestOnlyMountsVisibleUnderTheRootAreMeasured(t *testing.T) {
	host := []string{"/ / rw ext4 /dev/sda", "/ /data rw xfs /dev/sdb", "/ /home rw xfs /dev/sdc"}
	assert.Equal(t, map[string]bool{"/": true},
		workspaces(t, host, []string{"/ / ro ext4 /dev/sda", "/ /home ro tmpfs tmpfs"}))
	assert.Empty(t, workspaces(t, host, nil), "a captured tree")
}

func TestDeadMountCostsOneWaitAndOneCall(t *testing.T) {
	root := treetest.Write(t, t.TempDir(), machine())
	synctest.Test(t, func(t *testing.T) {
		r := open(t, root)
		revive := make(chan struct{})
		var hungCalls atomic.Int32
		r.filesystems.list = func() ([]mount, error) {
			return []mount{{point: "/dead", fsType: "nfs", source: "files:/"}, {point: "/denied"}, {point: "/"}}, nil
		}
		r.filesystems.statfs = func(point string) (*disk.UsageStat, error) {
			switch point {
			case "/denied":
				return nil, unix.EACCES
			case "/dead":
				hungCalls.Add(1)
				<-revive
			}
			return &disk.UsageStat{Total: 100, Used: 60, Free: 35}, nil
		}

		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), patience/4)
		defer cancel()
		require.Len(t, r.Read(ctx), 5)
		r.filesystems.upToDate = false // A new mount table must not forget the hang.
		host, collector, filesystems := read(t, r)

		assert.Equal(t, patience/4, time.Since(start))
		assert.EqualValues(t, 1, hungCalls.Load())
		assert.Equal(t, snapshot.OK, collector.State)
		assert.Contains(t, treetest.ValuesOf(host), snapshot.HostCPUUser)
		assert.Equal(t, snapshot.Facts{
			State: snapshot.Stuck, Detail: "statfs: the call has not returned", Model: "nfs", Device: "files:/",
		}, filesystems["/dead"].Facts)
		assert.Equal(t, treetest.Values{snapshot.FilesystemWorkspace: 0}, treetest.ValuesOf(filesystems["/dead"]))
		assert.Equal(t, snapshot.Failed, filesystems["/denied"].State)
		assert.Equal(t, treetest.Values{
			snapshot.FilesystemTotalBytes: 100, snapshot.FilesystemUsedBytes: 60,
			snapshot.FilesystemFreeBytes: 35, snapshot.FilesystemWorkspace: 1,
		}, treetest.ValuesOf(filesystems["/"]))

		close(revive)
		synctest.Wait()
		_, _, filesystems = read(t, r)
		assert.Equal(t, snapshot.OK, filesystems["/dead"].State)
	})
}
