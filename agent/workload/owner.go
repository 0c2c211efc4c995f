package workload

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/agent/host/kernfile"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const rootUID = "0"

// uidFromPlacement returns the owner that a workload's paths name, or "".
func uidFromPlacement(p *placement) string {
	switch {
	case p.kind == snapshot.User:
		return p.id
	case p.kind == snapshot.Slurm:
		for _, g := range p.cgroups {
			if uid, ok := strings.CutPrefix(filepath.Base(g.parent.dir), "uid_"); ok {
				return uid
			}
		}
		return ""
	case p.user.id == rootUID: // Root starts containers on behalf of anybody.
		return ""
	default:
		return p.user.id
	}
}

// ownerOf returns the uid of a workload's owner, or "".
func (r *Reader) ownerOf(w *workload) string {
	if w.uid != "" || w.kind != snapshot.Slurm {
		return w.uid
	}
	uid := r.uidOfTasks(w)
	// A task is root's until it drops its privileges, so ask again next time.
	if uid != rootUID {
		w.uid = uid
	}
	return uid
}

// uidOfTasks finds the owner of a Slurm job under v2, whose path has no uid.
func (r *Reader) uidOfTasks(w *workload) string {
	var uid string
	for dir, pids := range processesUnder(w.cgroups[0].dir) {
		// Slurm keeps processes of its own in these, and they are root's.
		name := filepath.Base(dir)
		mixed := name == "slurm" || name == "task_special"
		for _, pid := range pids {
			status, _ := os.ReadFile(filepath.Join(r.root, "proc", strconv.Itoa(pid), "status")) // It may have exited.
			switch found := parseRealUID(status); {
			case found == rootUID && !mixed:
				uid = rootUID
			case found != rootUID && found != "":
				return found
			}
		}
	}
	return uid
}

// parseRealUID returns the first uid in proc/PID/status, or "".
func parseRealUID(status []byte) string {
	uids := strings.Fields(string(kernfile.Line(status, "Uid:")))
	if len(uids) == 0 {
		return ""
	}
	return uids[0]
}
