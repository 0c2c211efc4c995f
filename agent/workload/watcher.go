package workload

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// watch identifies a watched directory. The zero value is no watch.
type watch int32

// The events of interest in a directory.
const (
	entriesChanged = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	fileWritten    = unix.IN_MODIFY
)

// watcher tells what has happened in directories. The kernel queues each event
// before the mkdir, rmdir or write returns, so none is seen late.
type watcher struct {
	fd       int // Negative if inotify is unavailable; then add always fails.
	events   map[watch]uint32
	overflow bool
	buf      [4096]byte
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		fd = -1
	}
	return &watcher{fd: fd, events: map[watch]uint32{}}
}

// add returns no watch if it fails, as it does once the user's quota is spent.
func (w *watcher) add(dir string) watch {
	wd, err := unix.InotifyAddWatch(w.fd, dir, entriesChanged|fileWritten|unix.IN_ONLYDIR)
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
	clear(w.events)
	w.overflow = false
	for {
		n, err := unix.Read(w.fd, w.buf[:])
		if err != nil {
			return
		}
		// An event is four 32-bit words (watch, mask, cookie, length) and a name.
		for rest := w.buf[:n]; len(rest) > 0; {
			word := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			w.events[watch(word(0))] |= word(1)
			w.overflow = w.overflow || word(1)&unix.IN_Q_OVERFLOW != 0
			rest = rest[unix.SizeofInotifyEvent+word(3):]
		}
	}
}

// eventsAt returns the collected events of a directory, and every event if
// there is no telling.
func (w *watcher) eventsAt(wd watch) uint32 {
	events := w.events[wd]
	if wd == 0 || w.overflow || events&unix.IN_IGNORED != 0 {
		return entriesChanged | fileWritten
	}
	return events
}

func (w *watcher) close() {
	if w.fd >= 0 {
		unix.Close(w.fd)
		w.fd = -1
	}
}
