package workload

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Survey is what may explain why a machine shows fewer workloads or figures than it should.
type Survey struct {
	Layout  string   // v1, v2 or hybrid; empty if no cgroups are mounted.
	Missing []string // The controllers that the figures need and the kernel does not offer.

	HiddenProcesses bool // Other users' cannot be looked at.
	ForeignPIDs     bool // We are in another PID namespace than the machine's.
	Strays          []Stray
}

// Stray is a process that belongs to no kind of workload that is known.
type Stray struct{ UID, Cgroup string }

// TakeSurvey looks at the machine under root. It reads every process's status,
// which is too slow for a collection.
func TakeSurvey(root string) Survey {
	s := Survey{ForeignPIDs: hasForeignPIDs(root), Strays: strays(root)}
	s.Layout, s.Missing = layout(filepath.Join(root, "sys/fs/cgroup"))
	_, err := os.ReadFile(filepath.Join(root, "proc/1/cgroup"))
	s.HiddenProcesses = errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
	return s
}

func layout(dir string) (name string, missing []string) {
	unified, err := os.ReadFile(dir + "/cgroup.controllers")
	offered := strings.Fields(string(unified))
	if err == nil {
		name, offered = "v2", append(offered, "cpuacct") // v2 always counts CPU time.
	} else {
		entries, _ := os.ReadDir(dir) // The collector reports the error.
		for _, entry := range entries {
			name, offered = "v1", append(offered, strings.Split(entry.Name(), ",")...)
		}
		if slices.Contains(offered, "unified") {
			name = "hybrid"
		}
	}
	for controller := range controllerNames {
		if !slices.Contains(offered, controller) {
			missing = append(missing, controller)
		}
	}
	slices.Sort(missing)
	return name, missing
}

func strays(root string) (list []Stray) {
	dirs, _ := filepath.Glob(filepath.Join(root, "proc/[0-9]*"))
	for _, dir := range dirs {
		// The process may have exited.
		cgroups, _ := os.ReadFile(dir + "/cgroup")
		status, _ := os.ReadFile(dir + "/status")
		paths, uid := parseCgroupPaths(string(cgroups)), parseRealUID(status)
		recognised := slices.ContainsFunc(paths, func(path string) bool { return ownerOfPath(path) != identity{} })
		if len(paths) > 0 && uid != "" && !recognised {
			// Under v1, the hierarchy with the longest path says the most.
			list = append(list, Stray{uid, slices.MaxFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })})
		}
	}
	return list
}
