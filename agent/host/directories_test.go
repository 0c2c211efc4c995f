package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v3/disk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestDirectories(t *testing.T) {
	root := treetest.Write(t, t.TempDir(), treetest.Files{"file": ""})
	require.NoError(t, os.Mkdir(filepath.Join(root, "good"), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(root, "closed"), 0o500))
	before, err := os.Stat(filepath.Join(root, "good"))
	require.NoError(t, err)

	r := NewReader(root, Directories{Local: []string{"/good/", "/absent", "/file"}, Log: []string{"/closed"}})
	defer r.Close()
	got := treetest.OfKind(t, r.Read(t.Context()), snapshot.Directory)
	for id, want := range map[string]string{"local:/absent": "no such file", "local:/file": "not a directory", "log:/closed": "its mode, 500"} {
		assert.Equal(t, snapshot.Failed, got[id].State, id)
		assert.Contains(t, got[id].Detail, want)
	}

	usage, err := disk.Usage(root)
	require.NoError(t, err)
	good := got["local:/good"]
	assert.Equal(t, checkRoom(usage) == nil, good.State == snapshot.OK, "it is bad only if this machine's disk is full")
	assert.EqualValues(t, usage.Total, *good.Optional(snapshot.FilesystemTotalBytes))
	after, err := os.Stat(filepath.Join(root, "good"))
	require.NoError(t, err)
	assert.Equal(t, before.ModTime(), after.ModTime(), "nothing was written")
}

func TestRoomInADirectory(t *testing.T) {
	require.NoError(t, checkRoom(&disk.UsageStat{}))
	require.NoError(t, checkRoom(&disk.UsageStat{Total: 1000, Free: 100}))
	require.ErrorContains(t, checkRoom(&disk.UsageStat{Total: 1000, Used: 851, Free: 99}), "90% full")
	require.ErrorContains(t, checkRoom(&disk.UsageStat{Total: 1000, Free: 900, InodesTotal: 5}), "inodes")
}

const sandboxedMounts = `30 1 8:1 / /data/1 ro,relatime shared:1 - ext4 /dev/sda1 rw,errors=remount-ro
31 1 8:17 / /data/2 ro,relatime - ext4 /dev/sdb1 ro,errors=remount-ro
`

func TestOnlyAReadOnlyFilesystemIsBadNotAReadOnlyMount(t *testing.T) {
	assert.False(t, hasReadOnlySuperblock(strings.NewReader(sandboxedMounts), unix.Mkdev(8, 1)))
	assert.True(t, hasReadOnlySuperblock(strings.NewReader(sandboxedMounts), unix.Mkdev(8, 17)))
}

func FuzzSuperblock(f *testing.F) {
	f.Add(sandboxedMounts)
	f.Fuzz(func(t *testing.T, text string) {
		if hasReadOnlySuperblock(strings.NewReader(text), unix.Mkdev(8, 17)) {
			require.Contains(t, text, "8:17")
		}
	})
}

func TestBadListsOfDirectories(t *testing.T) {
	for _, path := range []string{"", "data", "/data/1,/data/2", strings.Repeat("/deep", 200)} {
		require.ErrorContains(t, Directories{Log: []string{path}}.Check(), "is not one path")
	}
}
