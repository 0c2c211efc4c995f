package workload

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/fleetload/fleetload/agent/host/kernfile"
)

// presence is what is known of a workload's processes. A runtime that crashes
// leaves its cgroups behind, and those must not be reported for ever.
type presence uint8

const (
	ran      presence = iota // Perhaps for the last time, which makes this the chance to report its last use.
	occupied                 // Or not known to be empty.
	leaked
)

// listed reports whether w was in the last collection.
func (w *workload) listed() bool { return w.presence != leaked }

// presenceOf judges w by its CPU time where it can, because listing processes
// under v1 costs more than all of a workload's figures.
func (r *Reader) presenceOf(w *workload, a activity) presence {
	suspects := w.cgroups
	switch {
	case a == active:
		return ran
	case a == idle && w.presence == occupied: // Even exiting takes CPU time.
		return occupied
	case a == idle && w.presence == leaked: // But a sleeping process can be moved in.
		suspects = w.sources[cpuacct].cgroups
	}
	if r.areEmpty(suspects) {
		return leaked
	}
	return occupied
}

// areEmpty reports whether cgroups are known to hold no process.
func (r *Reader) areEmpty(cgroups []*cgroup) bool {
	empty := false
	for _, g := range cgroups {
		if !g.hierarchy.v1 {
			if populated, ok := kernfile.Field(r.files.read(g, "cgroup.events"), "populated"); ok {
				if populated != 0 {
					return false
				}
				empty = true
				continue
			}
		}
		if r.foreignPIDs {
			return false
		}
		for _, pids := range processesUnder(g.dir) {
			if len(pids) > 0 {
				return false
			}
			empty = true
		}
	}
	return empty
}

// hasForeignPIDs reports whether root's proc/ belongs to another PID namespace
// than ours. If so, cgroup.procs leaves out the processes that we cannot see.
func hasForeignPIDs(root string) bool {
	self, err := os.Readlink(filepath.Join(root, "proc/self"))
	return err == nil && self != strconv.Itoa(os.Getpid())
}
