package workload

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/host/kernfile"
)

// maxOpenFiles bounds kernel memory too: each open cgroup file pins a page.
const maxOpenFiles = 4096

// files reads the files of cgroups. Opening one costs several times more than
// reading it, so they stay open, up to a budget. Past that they are opened for
// each read.
type files struct {
	budget int // How many more may stay open.
	buf    kernfile.Buffer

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
	if g != f.lastCgroup || name != f.lastName {
		f.lastCgroup, f.lastName, f.lastData = g, name, f.readAfresh(g, name)
	}
	return f.lastData
}

func (f *files) readAfresh(g *cgroup, name string) []byte {
	i := slices.IndexFunc(g.open, func(o openFile) bool { return o.name == name })
	if i < 0 {
		path := g.dir + "/" + name
		if f.budget == 0 {
			return f.buf.ReadFile(path)
		}
		fd, err := kernfile.Open(path)
		if err != nil {
			return nil
		}
		i, g.open = len(g.open), append(g.open, openFile{name, fd})
		f.budget--
	}
	data, err := f.buf.Read(g.open[i].fd)
	if err != nil {
		// A controller that is turned off and on again has new files.
		f.closeAll(g)
	}
	return data
}

func (f *files) closeAll(g *cgroup) {
	for _, o := range g.open {
		unix.Close(o.fd)
	}
	f.budget += len(g.open)
	g.open = nil
}
