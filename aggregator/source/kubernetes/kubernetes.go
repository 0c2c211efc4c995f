// Package kubernetes translates pods, nodes, quotas and Kueue's queues into records.
//
// It watches the API server, so a pod that comes and goes between two polls is
// still reported, with each size that it had. A poll never passes off an old view
// as the present: it fails if the server does not answer, or a watch has broken.
// Nothing is written to the cluster, and no command line or environment is kept.
package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fleetload/fleetload/shared/record"
)

// Scheduler is one cluster. Its methods must be called one at a time.
type Scheduler struct {
	api      rest.Interface
	userKeys []string

	mu     sync.Mutex // Guards what the mirrors hold.
	nodes  *mirror[*corev1.Node, node]
	quotas *mirror[*corev1.ResourceQuota, quota]
	slices *mirror[*resourcev1.ResourceSlice, slice]
	claims *mirror[*resourcev1.ResourceClaim, claim]
	jobs   *mirror[*batchv1.Job, job]
	pods   *mirror[*corev1.Pod, pod]
}

// New returns a Scheduler, which first connects when it is asked something.
// A pod's user is the first of userKeys among its labels and annotations, or else its Job's.
func New(config *rest.Config, userKeys []string) (*Scheduler, error) {
	api, err := newClient(config)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{api: api, userKeys: userKeys}
	s.nodes = newMirror(s, "/api/v1/nodes", readNode)
	s.quotas = newMirror(s, "/api/v1/resourcequotas", readQuota)
	s.slices = newMirror(s, "/apis/resource.k8s.io/v1/resourceslices", readSlice)
	s.claims = newMirror(s, "/apis/resource.k8s.io/v1/resourceclaims", readClaim)
	s.jobs = newMirror(s, "/apis/batch/v1/jobs", s.readJob)
	s.pods = newMirror(s, "/api/v1/pods", s.readPod)
	s.slices.optional, s.claims.optional = true, true // They came with Kubernetes 1.34.
	return s, nil
}

// mirrors lists what pods refer to before the pods.
func (s *Scheduler) mirrors() []follower {
	return []follower{s.nodes, s.quotas, s.slices, s.claims, s.jobs, s.pods}
}

// Close ends the watches.
func (s *Scheduler) Close() error {
	for _, m := range s.mirrors() {
		m.stop()
	}
	return nil
}

// Cluster implements source.Scheduler. A cluster has no name of its own,
// so this one is made from the UID of kube-system, which lasts as long as it does.
func (s *Scheduler) Cluster(ctx context.Context) (string, error) {
	var system corev1.Namespace
	if err := s.api.Get().AbsPath("/api/v1/namespaces", metav1.NamespaceSystem).Do(ctx).Into(&system); err != nil {
		return "", explain("ask the API server for kube-system", err)
	}
	return fmt.Sprintf("kubernetes-%.8s", system.UID), nil
}

// Poll implements source.Scheduler. A pod that was resized has a record for each
// size, with its time, ahead of its present one.
func (s *Scheduler) Poll(ctx context.Context, since time.Time) (record.Batch, error) {
	var broken error
	for _, m := range s.mirrors() {
		broken = cmp.Or(m.broken(), broken)
	}
	// A quiet watch and a dead connection look alike, until a question goes unanswered.
	asked := time.Now()
	if _, err := s.Cluster(ctx); err != nil {
		return record.Batch{}, err
	}
	for _, m := range s.mirrors() {
		if err := m.keep(ctx, asked); err != nil {
			return record.Batch{}, err
		}
	}
	if broken != nil {
		return record.Batch{}, broken
	}
	kueue, err := s.readKueue(ctx)
	if err != nil {
		return record.Batch{}, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.mirrors() {
		m.forget(since)
	}
	return s.records(kueue, since), nil
}
