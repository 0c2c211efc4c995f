package workload

import (
	"bytes"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/agent/host/kernfile"
)

// WorkloadOf returns the id of the item of the last Read that a process
// belongs to, or "" if there is none.
func (r *Reader) WorkloadOf(pid int) string {
	data, err := os.ReadFile(filepath.Join(r.root, "proc", strconv.Itoa(pid), "cgroup"))
	if err != nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()

	// Hierarchies can disagree: an ssh session adopted by a job is the job's
	// in some and still the user's in others.
	var best *workload
	consider := func(w *workload) {
		if best == nil || best.admitsOthers() {
			best = w
		}
	}
	unexplained := false
	for _, path := range parseCgroupPaths(string(data)) {
		owner := ownerOfPath(path)
		if w := r.byIdentity[owner]; w != nil && w.listed() {
			consider(w)
		} else if owner != (identity{}) || outsideNamespace(path) {
			unexplained = true
		}
	}
	if best == nil && unexplained {
		// A cgroup namespace hides the part of a path that the process shares
		// with us, which may be the part that names its pod.
		for _, w := range r.workloads {
			if w.listed() && w.contains(pid) {
				consider(w)
			}
		}
	}
	if best == nil {
		return ""
	}
	return best.key.ID
}

// parseCgroupPaths returns the paths in proc/PID/cgroup. They may hold colons.
func parseCgroupPaths(text string) []string {
	var paths []string
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			paths = append(paths, strings.TrimSuffix(fields[2], " (deleted)"))
		}
	}
	return paths
}

func (w *workload) contains(pid int) bool {
	for _, g := range w.cgroups {
		for _, pids := range processesUnder(g.dir) {
			if slices.Contains(pids, pid) {
				return true
			}
		}
	}
	return false
}

// processesUnder yields the directory and the pids of each cgroup at or beneath
// dir whose cgroup.procs can be read.
func processesUnder(dir string) iter.Seq2[string, []int] {
	return func(yield func(string, []int) bool) {
		for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
			dir := queue[0]
			if data, err := os.ReadFile(dir + "/cgroup.procs"); err == nil && !yield(dir, parsePIDs(data)) {
				return
			}
			entries, _ := os.ReadDir(dir) // It may just have been removed.
			for _, entry := range entries {
				if entry.IsDir() {
					queue = append(queue, dir+"/"+entry.Name())
				}
			}
		}
	}
}

func parsePIDs(data []byte) []int {
	var pids []int
	for field := range bytes.FieldsSeq(data) {
		if pid, ok := kernfile.Int(field); ok {
			pids = append(pids, int(pid))
		}
	}
	return pids
}
