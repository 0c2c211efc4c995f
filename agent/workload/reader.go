// Package workload finds and measures what runs on a machine, from cgroups v1,
// v2 or both: containers, Kubernetes pods, Slurm jobs, YARN containers and
// logged-in users.
//
// While the collector's state is OK the list is complete: it has every workload
// that existed when Read began. Nothing is counted twice. A container in a pod
// or a job is part of it, and a workload in a user's slice is subtracted from
// the user. A Reader's counters never fall while their instance stays the same,
// and what cannot be read is left unknown.
//
// No command line, environment or memory map is ever read.
package workload

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Reader reads one machine's workloads. It is safe for concurrent use.
type Reader struct {
	root        string
	foreignPIDs bool

	mu         sync.Mutex
	tree       *tree
	files      *files
	workloads  []*workload
	byIdentity map[identity]*workload
}

// NewReader returns a Reader of the machine whose proc/ and sys/ are under
// root, normally "/".
func NewReader(root string) *Reader {
	files := newFiles()
	return &Reader{
		root:        root,
		foreignPIDs: hasForeignPIDs(root),
		tree:        newTree(filepath.Join(root, "sys/fs/cgroup"), files),
		files:       files,
	}
}

// Read returns the Workload items, with each owner as a uid, and the Collector item.
func (r *Reader) Read() []snapshot.Item {
	r.mu.Lock()
	defer r.mu.Unlock()

	err := r.discover()
	r.files.forget()

	items := make([]snapshot.Item, 0, len(r.workloads)+1)
	for _, w := range r.workloads {
		w.presence = r.presenceOf(w, w.count(r.files))
		if w.listed() {
			items = append(items, snapshot.Item{Key: w.key, Facts: snapshot.Facts{User: r.ownerOf(w)}, Readings: w.measure(r.files)})
		}
	}
	return append(items, collector(err))
}

// discover updates the list of workloads, which an error may leave incomplete.
func (r *Reader) discover() error {
	changed, err := r.tree.refresh()
	if changed {
		r.workloads = regroup(r.tree.top, r.byIdentity)
		r.byIdentity = make(map[identity]*workload, len(r.workloads))
		for _, w := range r.workloads {
			r.byIdentity[w.identity] = w
		}
	}
	return err
}

func collector(err error) snapshot.Item {
	item := snapshot.Item{Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector}}
	if err != nil {
		item.State = snapshot.Failed
		item.Detail = fmt.Sprintf("list cgroups: %v; the agent needs to read the host's /sys/fs/cgroup", err)
	}
	return item
}

// Close releases the Reader's descriptors. It must not be used afterwards.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tree.close()
}
