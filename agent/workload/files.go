package workload

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/host/kernfile"
)

// maxOpenFiles bounds kernel memory too: each open cgroup file pins a page.
const maxOpenFiles = 4096

// files reads the files of cgroups. Opening one costs several times more than
// reading it, so they stay open, up to a budget. Past that they are opened for
// each read.
type files struct {
	budget   int // How many more may stay open.
	failures int // Reads that failed although the file may exist.
	buf      kernfile.Buffer

	// The last read, because one file often holds several figures.
	lastCgroup *cgroup
	lastName   string
	lastData   []byte
}

type openFile struct {
	name string
	fd   int
}

func newFiles() *files {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // Without it, nothing stays open.
	return &files{budget: int(min(limit.Cur/2, maxOpenFiles))}
}

// forget ensures that the next read is fresh.
func (f *files) forget() { f.lastCgroup = nil }

// read returns a file's contents, valid until the next call, or nil.
func (f *files) read(g *cgroup, name string) []byte {
	if g == f.lastCgroup && name == f.lastName {
		return f.lastData
	}
	data, err := f.readAfresh(g, name)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		f.failures++
		f.closeAll(g) // A controller that is turned off and on again has new files.
	}
	f.lastCgroup, f.lastName, f.lastData = g, name, data
	return data
}

func (f *files) readAfresh(g *cgroup, name string) ([]byte, error) {
	for _, o := range g.open {
		if o.name == name {
			return f.buf.Read(o.fd)
		}
	}
	fd, err := kernfile.Open(g.dir + "/" + name)
	if err != nil {
		return nil, err
	}
	if f.budget > 0 {
		f.budget--
		g.open = append(g.open, openFile{name, fd})
	} else {
		defer unix.Close(fd)
	}
	return f.buf.Read(fd)
}

func (f *files) closeAll(g *cgroup) {
	for _, o := range g.open {
		unix.Close(o.fd)
	}
	f.budget += len(g.open)
	g.open = nil
}
