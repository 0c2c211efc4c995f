package workload

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// watch identifies a watched directory. The zero value is no watch.
type watch int32

// watcher tells which directories have gained or lost entries. The kernel
// queues each event before the mkdir or rmdir returns, so none is seen late.
type watcher struct {
	fd       int // Negative if inotify is unavailable; then add always fails.
	changed  map[watch]bool
	overflow bool
	buf      [4096]byte
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		fd = -1
	}
	return &watcher{fd: fd, changed: map[watch]bool{}}
}

// add returns no watch if it fails, as it does once the user's quota is spent.
func (w *watcher) add(dir string) watch {
	wd, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_ONLYDIR)
	if err != nil {
		return 0
	}
	return watch(wd)
}

// remove is needed even for a deleted cgroup, whose watch the kernel may keep.
func (w *watcher) remove(wd watch) {
	if wd != 0 {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(wd)) // It fails only if the watch is gone already.
	}
}

// collect takes in the events since the previous call.
func (w *watcher) collect() {
	clear(w.changed)
	w.overflow = false
	for {
		n, err := unix.Read(w.fd, w.buf[:])
		if err != nil {
			return
		}
		// An event is four 32-bit words (watch, mask, cookie, length) and a name.
		for events := w.buf[:n]; len(events) > 0; {
			w.changed[watch(binary.NativeEndian.Uint32(events))] = true
			if binary.NativeEndian.Uint32(events[4:])&unix.IN_Q_OVERFLOW != 0 {
				w.overflow = true
			}
			events = events[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:]):]
		}
	}
}

// unchanged reports whether collect vouches for a directory.
func (w *watcher) unchanged(wd watch) bool { return wd != 0 && !w.overflow && !w.changed[wd] }

func (w *watcher) close() {
	if w.fd >= 0 {
		unix.Close(w.fd)
		w.fd = -1
	}
}
