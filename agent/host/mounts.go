package host

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/disk"
)

// mount is one line of a mount table.
type mount struct {
	point, source, fsType string
	readOnly              bool
	bind                  bool // It shows a subtree, or a btrfs subvolume.
}

// mountTable holds the topmost mount at each mount point.
type mountTable map[string]mount

var (
	sharedTypes = []string{
		"9p", "afs", "beegfs", "ceph", "cifs", "gfs2", "gpfs", "lustre", "nfs", "nfs4", "ocfs2", "panfs",
		"pvfs2", "smb3", "virtiofs", "wekafs",
		"fuse.ceph", "fuse.ceph-fuse", "fuse.daos", "fuse.glusterfs", "fuse.juicefs", "fuse.quobyte",
	}
	// Local filesystems whose source need not be a path in /dev.
	localTypes = []string{"bcachefs", "btrfs", "ext4", "ubifs", "xfs", "zfs"}
	// Images are always full.
	imageTypes = []string{"cramfs", "erofs", "iso9660", "squashfs", "udf"}

	// Some storage drivers mount a volume here for every container.
	layerDirs = []string{"/var/lib/docker/", "/var/lib/containers/storage/", "/run/containerd/"}
	// Runtimes bind single files of the host's disk here, such as /etc/hosts.
	injectedDirs = []string{"/dev/", "/etc/", "/run/", "/usr/"}
)

// listMounts returns the filesystems to report for the machine under root,
// given the path of this process's own mountinfo.
func listMounts(root, ownMountinfo string) (_ []mount, err error) {
	defer survive(&err)
	own, err := readMountTable(root, ownMountinfo)
	if err != nil {
		return nil, err
	}
	// Init's table comes first: in a sandboxed service's, all is read-only.
	// It is the wrong one if init's root filesystem is not ours.
	var table mountTable
	for _, mountinfo := range []string{"proc/1/mountinfo", "proc/self/mountinfo"} {
		table, _ = readMountTable(root, filepath.Join(root, mountinfo)) // What is missing is unknown.
		table.keepReachable(root, own)
		if _, ok := table["/"]; ok {
			break
		}
	}
	return table.filesystems(), nil
}

func readMountTable(root, mountinfo string) (mountTable, error) {
	// Asking for "physical" partitions only would drop NFS and keep snaps.
	partitions, err := disk.PartitionsWithContext(gopsutilContext(root, mountinfo), true)
	table := make(mountTable, len(partitions))
	for _, p := range partitions {
		table[p.Mountpoint] = mount{
			point: p.Mountpoint, source: p.Device, fsType: p.Fstype,
			readOnly: slices.Contains(p.Opts, "ro"),
			bind:     slices.Contains(p.Opts, "bind"),
		}
	}
	return table, err
}

// keepReachable drops the mounts that this process does not have under root.
// There, statfs would describe some other filesystem.
func (t mountTable) keepReachable(root string, own mountTable) {
	maps.DeleteFunc(t, func(point string, m mount) bool {
		ours := own[filepath.Join(root, point)]
		return ours.source != m.source || ours.fsType != m.fsType
	})
}

// filesystems returns one mount of each real filesystem.
func (t mountTable) filesystems() []mount {
	type device struct{ source, fsType string }
	seen := map[device]bool{}
	var chosen []mount
	for _, m := range slices.SortedFunc(maps.Values(t), byPreference) {
		if d := (device{m.source, m.fsType}); m.isReal() && !seen[d] {
			seen[d] = true
			chosen = append(chosen, m)
		}
	}
	return chosen
}

// byPreference orders the names that one filesystem might go by: the root,
// then whole mounts before binds, then the shortest.
func byPreference(a, b mount) int {
	rank := func(m mount) int {
		if m.bind && m.point != "/" {
			return 1
		}
		return 0
	}
	return cmp.Or(rank(a)-rank(b), len(a.point)-len(b.point), strings.Compare(a.point, b.point))
}

// isReal reports whether m stores data. The root always does, even as the
// tmpfs of a diskless node or the overlay of a container.
func (m mount) isReal() bool {
	switch {
	case m.point == "/":
		return true
	case m.isUnder(layerDirs...), m.bind && m.isUnder(injectedDirs...), slices.Contains(imageTypes, m.fsType):
		return false
	}
	onDevice := strings.HasPrefix(m.source, "/dev/") && m.source != "/dev/fuse"
	return onDevice || slices.Contains(localTypes, m.fsType) || slices.Contains(sharedTypes, m.fsType)
}

// isWorkspace reports whether m counts as the node's own disk.
func (m mount) isWorkspace() bool {
	forBooting := m.point == "/boot" || m.point == "/efi" || m.isUnder("/boot/")
	return !m.readOnly && !forBooting && !slices.Contains(sharedTypes, m.fsType)
}

func (m mount) isUnder(dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(m.point, dir) })
}
