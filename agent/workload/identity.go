package workload

import (
	"regexp"
	"strings"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// identity names a workload. The zero value names none.
type identity struct{ kind, id string }

func (i identity) String() string { return snapshot.WorkloadID(i.kind, i.id) }

// admitsOthers reports whether a workload found beneath i stands by itself.
// Beneath anything but a user, it is only a part of i.
func (i identity) admitsOthers() bool { return i.kind == "" || i.kind == snapshot.User }

// shapes are the names that runtimes and schedulers give to a workload's
// cgroup. The first group of each is the id.
var shapes = []struct {
	kind   string
	within string // Must occur in the parent's path, for names too plain to trust.
	name   *regexp.Regexp
}{
	{snapshot.Docker, "", regexp.MustCompile(`^(?:docker-|[^:]+:docker:)?([0-9a-f]{64})(?:\.scope)?$`)},
	{snapshot.Podman, "", regexp.MustCompile(`^libpod-(?:payload-)?([0-9a-f]{64})(?:\.scope)?$`)},
	{snapshot.Kubernetes, "kubepods", regexp.MustCompile(`^pod([0-9a-f-]+)$`)},
	{snapshot.Kubernetes, "", regexp.MustCompile(`^(?:\w+-)*kubepods-(?:\w+-)?pod([0-9a-f_]+)\.slice(?::.*)?$`)},
	{snapshot.Slurm, "slurm", regexp.MustCompile(`^job_(\d+)$`)},
	{snapshot.Slurm, "slurmstepd", regexp.MustCompile(`^(s[0-9A-Z]{13})$`)},
	{snapshot.YARN, "", regexp.MustCompile(`^(container_(?:e\d+_)?\d+_\d+_\d+_\d+)$`)},
	{snapshot.User, "", regexp.MustCompile(`^user-(\d+)\.slice$`)},
}

// identify returns the workload that a cgroup's name announces, if any. The
// parent's path is relative to its hierarchy. From within a cgroup namespace it
// begins with "/..", and then its missing part gets the benefit of the doubt.
func identify(parent, name string) identity {
	for _, shape := range shapes {
		if !strings.Contains(parent, shape.within) && !outsideNamespace(parent) {
			continue
		}
		match := shape.name.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		id := match[1]
		if shape.kind == snapshot.Kubernetes {
			id = strings.ReplaceAll(id, "_", "-") // In a slice's name, a dash would mean nesting.
		}
		return identity{shape.kind, id}
	}
	return identity{}
}

func outsideNamespace(path string) bool { return strings.HasPrefix(path, "/..") }

// descend returns the workload that owns a cgroup whose parent i owns.
func (i identity) descend(parent, name string) identity {
	if i.admitsOthers() {
		if inner := identify(parent, name); inner != (identity{}) {
			return inner
		}
	}
	return i
}

// ownerOfPath returns the workload that owns the cgroup at path.
func ownerOfPath(path string) identity {
	var owner identity
	start := 0
	for name := range strings.SplitSeq(path, "/") {
		owner = owner.descend(path[:start], name)
		start += len(name) + 1
	}
	return owner
}
