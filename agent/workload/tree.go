package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// cgroup is one directory of a hierarchy.
type cgroup struct {
	dir       string
	inode     uint64 // Tells a cgroup from an earlier one of the same name.
	hierarchy *hierarchy
	parent    *cgroup
	children  []*cgroup // Sorted by name. Known only where they matter.
	owner     identity

	listed bool
	hollow bool // It has subdirectories but no files, as in a partial capture.
	watch  watch
	open   []openFile
	limits [controllerCount]cachedLimit
}

// followed reports whether g's children matter for as long as it lives: they
// may be workloads, count OOM kills that g does not, or have its limits.
func (g *cgroup) followed() bool {
	return g.owner.admitsOthers() || g.hierarchy.v1 && g.hierarchy.serves[memory] || g.isPodmanScope()
}

// isPodmanScope reports whether g is the topmost cgroup of a Podman container.
func (g *cgroup) isPodmanScope() bool {
	return g.owner.kind == snapshot.Podman && g.parent.owner != g.owner
}

// tree mirrors sys/fs/cgroup, and lists a directory again only when it changes.
//
// Hierarchies are found by their directories' names, not from mountinfo, whose
// paths mean nothing under another root.
type tree struct {
	top     *cgroup
	watcher *watcher
	files   *files

	changed bool  // In the last refresh.
	err     error // The first thing that may have hidden a workload from it.
}

func newTree(dir string, files *files) *tree {
	top := &cgroup{dir: dir, hierarchy: newV2()}
	top.hierarchy.root = top
	return &tree{top: top, watcher: newWatcher(), files: files}
}

// refresh brings the mirror up to date. After an error it may lack workloads.
func (t *tree) refresh() (changed bool, err error) {
	t.changed, t.err = false, nil
	t.watcher.collect()
	t.visit(t.top, false)
	return t.changed, t.err
}

func (t *tree) visit(g *cgroup, ancestorWritten bool) {
	events := t.watcher.eventsAt(g.watch)
	// A write above can narrow g's cpuset, or give it another controller.
	written := ancestorWritten || events&fileWritten != 0
	if written {
		clear(g.limits[:])
	}
	if !g.listed || g.followed() && events&entriesChanged != 0 {
		err := t.list(g)
		g.listed = err == nil
		vanished := g != t.top && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV))
		if g.owner.admitsOthers() && !vanished {
			t.err = cmp.Or(t.err, err)
		}
	}
	for _, child := range g.children {
		t.visit(child, written)
	}
}

// list reads g's directory and updates its children.
func (t *tree) list(g *cgroup) error {
	g.watch = t.watcher.add(g.dir) // First, so that nothing slips in between.
	entries, err := os.ReadDir(g.dir)
	if err != nil {
		return err
	}
	if g == t.top && len(entries) == 0 {
		return fmt.Errorf("nothing is mounted at %s", g.dir)
	}
	hollow := len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() })
	if hollow != g.hollow {
		g.hollow, t.changed = hollow, true
	}
	if !g.followed() && !hollow {
		return nil
	}

	gone := make(map[string]*cgroup, len(g.children))
	for _, child := range g.children {
		gone[child.dir] = child
	}
	var children []*cgroup
	for _, entry := range entries {
		if !entry.IsDir() { // This also skips links such as cpu -> cpu,cpuacct.
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		dir, inode := g.dir+"/"+entry.Name(), info.Sys().(*syscall.Stat_t).Ino
		if known := gone[dir]; known != nil && known.inode == inode {
			delete(gone, dir)
			children = append(children, known)
		} else if child := t.newChild(g, entry.Name(), inode); child != nil {
			children = append(children, child)
			t.changed = true
		}
	}
	for _, child := range gone {
		t.release(child)
		t.changed = true
	}
	g.children = children
	return nil
}

// newChild returns nil for a directory that is of no interest.
func (t *tree) newChild(parent *cgroup, name string, inode uint64) *cgroup {
	g := &cgroup{dir: parent.dir + "/" + name, inode: inode, hierarchy: parent.hierarchy, parent: parent}
	if parent == t.top && !isCgroup2(parent.dir) {
		if h, ok := hierarchyNamed(name); ok {
			if h == nil {
				return nil
			}
			g.hierarchy, h.root = h, g
			return g
		}
	}
	g.owner = parent.owner.descend(strings.TrimPrefix(parent.dir, g.hierarchy.root.dir), name)
	return g
}

// release frees the watches and descriptors of g and all beneath it.
func (t *tree) release(g *cgroup) {
	for _, g := range appendSubtree(nil, g) {
		t.watcher.remove(g.watch)
		t.files.closeAll(g)
	}
}

func (t *tree) close() {
	t.release(t.top)
	t.watcher.close()
}

// appendSubtree appends g and its known descendants.
func appendSubtree(list []*cgroup, g *cgroup) []*cgroup {
	list = append(list, g)
	for _, child := range g.children {
		list = appendSubtree(list, child)
	}
	return list
}
