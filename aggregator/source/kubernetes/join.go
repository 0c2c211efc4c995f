package kubernetes

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// records joins the mirrors. That waits for a poll because each has a watch of its
// own, so a pod may arrive before its Job, node or claim does.
func (s *Scheduler) records(kueue kueue, since time.Time) record.Batch {
	gpus := s.dynamicGPUs()
	s.assignClaims(gpus)
	nodes := s.nodesByName()
	batch := record.Batch{
		Nodes:       s.nodeRecords(gpus),
		Queues:      append(s.quotaRecords(), kueue.queues...),
		Allocations: make([]record.Allocation, 0, len(s.pods.entries)),
	}
	for _, p := range s.pods.entries {
		if p.value.State.Ended() && p.changed.Before(since) {
			continue
		}
		s.attach(&p.value, nodes)
		batch.Allocations = p.value.appendRecords(batch.Allocations, p.gone, since)
	}
	for _, j := range s.jobs.entries {
		if wait := j.value.wait; wait != nil && (!wait.State.Ended() || !j.changed.Before(since)) {
			batch.Allocations = append(batch.Allocations, j.value.waitRecord(j.gone))
		}
	}
	for i := range batch.Allocations {
		if a := &batch.Allocations[i]; a.Partition == "" {
			a.Partition = kueue.clusterQueues[a.Queue]
		}
	}
	return batch
}

// attach finds a pod's Job and node, if it has not yet.
func (s *Scheduler) attach(p *pod, nodes map[string]*node) {
	if p.job == nil {
		if e := s.jobs.entries[p.owner]; e != nil {
			p.job = &e.value
		}
	}
	if p.node == nil && !p.Started.IsZero() {
		p.node = nodes[p.Nodes[0]]
	}
}

// appendRecords adds each size that a resized pod has taken since a time, and then its present state.
func (p *pod) appendRecords(records []record.Allocation, gone, since time.Time) []record.Allocation {
	a := p.Allocation
	if p.job != nil {
		a.Job, a.Pipeline, a.User, a.TimeLimit = p.job.name, p.job.pipeline, cmp.Or(a.User, p.job.user), cmp.Or(a.TimeLimit, p.job.timeLimit)
		if !p.ownQueue {
			a.Queue = p.job.queue
		}
	}
	for _, size := range p.sizes {
		if len(p.sizes) > 1 && !size.from.Before(since) {
			was := a
			was.State, was.Reason, was.Ended, was.Updated = size.state, "", time.Time{}, size.from
			records = append(records, p.holding(was, size.requests))
		}
	}
	p.sizes = slices.Delete(p.sizes, 0, p.reportedSizes(since))
	if !a.State.Ended() && !gone.IsZero() {
		a.State, a.Reason, a.Ended = p.outcome.state, p.outcome.reason, source.Latest(gone, a.Started)
	}
	if a.State.Ended() && a.Started.IsZero() {
		a.Nodes = nil // It was only nominated.
	}
	return append(records, p.holding(a, p.Resources))
}

// reportedSizes counts the sizes that were replaced before a time.
func (p *pod) reportedSizes(since time.Time) (n int) {
	for n+1 < len(p.sizes) && p.sizes[n+1].from.Before(since) {
		n++
	}
	return n
}

// holding completes a record with the requests, and the GPUs that they and the pod's claims come to.
func (p *pod) holding(a record.Allocation, requests resource.Vector) record.Allocation {
	var gpus gpuSetup
	if p.node != nil {
		gpus = p.node.gpus
	}
	a.Nodes, a.Resources = slices.Clone(a.Nodes), gpus.count(requests) // The caller normalises names in place.
	if a.Resources[resource.GPU] > 0 {
		a.GPUModel = gpus.product
	}
	if len(p.claims) > 0 && !a.Started.IsZero() {
		addClaims(&a, p.claims)
	}
	return a
}
