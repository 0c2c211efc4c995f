package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/disk"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	// maxPercentFull is the default of YARN's NodeManager.
	maxPercentFull = 90
	maxDirectories = 256
	maxPathBytes   = snapshot.MaxIDBytes - len(snapshot.LocalDirectory+":")
)

// Directories are those that a scheduler gives its containers, for their data and their logs.
type Directories struct {
	Local []string `yaml:"local"`
	Log   []string `yaml:"log"`
}

// Check says what is wrong with the lists, if anything. It does not look at the disks.
func (d Directories) Check() error {
	paths := slices.Concat(d.Local, d.Log)
	if len(paths) > maxDirectories {
		return fmt.Errorf("there are %d, and the limit is %d", len(paths), maxDirectories)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || len(path) > maxPathBytes || strings.Contains(path, ",/") {
			return fmt.Errorf("%.80q is not one path that starts with / and has at most %d bytes: write a list, such as [/data/1, /data/2]", path, maxPathBytes)
		}
	}
	return nil
}

func (d Directories) under(root string) (list []*directory) {
	for use, paths := range map[string][]string{snapshot.LocalDirectory: d.Local, snapshot.LogDirectory: d.Log} {
		for _, path := range paths {
			list = append(list, &directory{id: snapshot.DirectoryID(use, filepath.Clean(path)), path: filepath.Join(root, path)})
		}
	}
	return list
}

// directory produces one Directory item.
type directory struct {
	id, path string
	call     guard.Call[outcome[frame.Readings]]
}

func (d *directory) start() {
	d.call.Start(func() outcome[frame.Readings] {
		readings, err := checkDirectory(d.path)
		return outcome[frame.Readings]{readings, err}
	})
}

func (d *directory) await(ctx context.Context) snapshot.Item {
	readings, err := await(ctx, &d.call, "check")
	item := snapshot.Item{Key: frame.Key{Kind: snapshot.Directory, ID: d.id}, Readings: readings}
	// The agent is not the scheduler's user. What it may not see is unknown, not bad.
	if !errors.Is(err, fs.ErrPermission) {
		item.Facts = factsOf(err)
	}
	return item
}

// checkDirectory returns the use of a directory's filesystem, and why a
// scheduler could not use it. It writes nothing.
func checkDirectory(path string) (frame.Readings, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return frame.Readings{}, err
	}
	usage, err := disk.Usage(path)
	if err != nil {
		return frame.Readings{}, err
	}
	readings := usageReadings(usage)
	switch {
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return readings, unix.ENOTDIR
	case stat.Mode&unix.S_IRWXU != unix.S_IRWXU:
		return readings, fmt.Errorf("its mode, %03o, does not let its owner read, write and enter it", stat.Mode&0o777)
	case isReadOnly(path, stat.Dev):
		return readings, unix.EROFS
	default:
		return readings, errors.Join(checkRoom(usage), checkListing(path))
	}
}

// checkRoom counts reserved blocks as full, as YARN does and df does not.
func checkRoom(usage *disk.UsageStat) error {
	if full := 100 * (1 - float64(usage.Free)/float64(usage.Total)); full > maxPercentFull {
		return fmt.Errorf("it is more than %d%% full", maxPercentFull) // No figure, so that the facts seldom change.
	}
	if usage.InodesTotal > 0 && usage.InodesFree == 0 {
		return errors.New("it has no free inodes")
	}
	return nil
}

// checkListing finds a failed disk, whose sizes may still come from memory.
func checkListing(path string) error {
	dir, err := os.Open(path)
	if err == nil {
		defer dir.Close()
		_, err = dir.Readdirnames(1)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// isReadOnly reports whether a filesystem itself is read-only, as after a disk
// error. That its mount is means nothing: in a sandbox, they all are.
func isReadOnly(path string, device uint64) bool {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Flags&unix.ST_RDONLY == 0 {
		return false
	}
	mountinfo, err := os.Open(ownMountinfo)
	if err != nil {
		return false
	}
	defer mountinfo.Close()
	return hasReadOnlySuperblock(mountinfo, device)
}

// hasReadOnlySuperblock reads the last field of mountinfo, which gopsutil drops.
func hasReadOnlySuperblock(mountinfo io.Reader, device uint64) bool {
	number := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for lines := bufio.NewScanner(mountinfo); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) > 3 && fields[2] == number {
			return strings.HasPrefix(fields[len(fields)-1]+",", "ro,")
		}
	}
	return false
}
