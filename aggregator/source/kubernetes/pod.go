package kubernetes

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podresource "k8s.io/component-helpers/resource"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// pod is an allocation as far as the pod alone can tell, with GPUs under their Kubernetes names.
type pod struct {
	record.Allocation
	ownQueue bool    // It names its Kueue queue itself.
	outcome  outcome // How it ends if it is deleted now.
	sizes    []size  // Since it was bound, oldest first.

	// What it refers to is kept, since that may be deleted first.
	owner  types.UID
	job    *job
	node   *node
	claims map[types.UID]holding
}

// size is what a pod held from some time on.
type size struct {
	from     time.Time
	state    record.State
	requests resource.Vector
}

// requests returns what the scheduler counts for a pod, during a resize too.
func requests(p *corev1.Pod) resource.Vector {
	return vector(podresource.PodRequests(p, podresource.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true, UseDRANodeAllocatableResourceClaimStatus: true,
	}))
}

func (s *Scheduler) readPod(in *corev1.Pod, p *pod, now time.Time) {
	if p.State.Ended() {
		return // Deleting it later changes nothing.
	}
	p.ID, p.Name = string(in.UID), in.Name
	if owner := metav1.GetControllerOfNoCopy(in); owner != nil && !keepsRunning(owner) {
		p.owner, p.Job = owner.UID, jobName(in.Namespace, owner.Name, owner.UID)
	} else {
		p.Job = jobName(in.Namespace, in.Name, in.UID)
	}
	// A static pod runs under a UID of the kubelet's, not that of its mirror in the API.
	p.Workload = snapshot.WorkloadID(snapshot.Kubernetes, cmp.Or(in.Annotations[corev1.MirrorPodAnnotationKey], p.ID))
	local := cmp.Or(in.Labels[localQueueLabel], in.Labels[queueLabel])
	p.Queue, p.ownQueue, p.Partition = queuePath(in.Namespace, local), local != "", in.Labels[clusterQueueLabel]
	p.User, p.Labels, p.Resources = s.user(in), labels(in.Labels), requests(in)
	p.Submitted, p.TimeLimit = in.CreationTimestamp.Time, seconds(in.Spec.ActiveDeadlineSeconds)

	s.attach(p, nil)
	p.readProgress(in)
	if p.readEnd(in); p.State.Ended() || p.State.Waits() {
		return
	}
	if len(p.sizes) == 0 || !maps.Equal(p.sizes[len(p.sizes)-1].requests, p.Resources) {
		p.sizes = append(p.sizes, size{from: source.Latest(now, p.Started), requests: p.Resources})
	}
	p.sizes[len(p.sizes)-1].state = p.State
}

// readProgress notes how far a pod has come. It holds its requests from when it is bound.
func (p *pod) readProgress(in *corev1.Pod) {
	scheduled := condition(in, corev1.PodScheduled)
	if in.Spec.NodeName == "" {
		p.State, p.Nodes, p.Reason = record.Pending, nil, whyPending(scheduled)
		if in.Status.NominatedNodeName != "" { // Room is being made for it.
			p.State, p.Nodes = record.Reserved, []string{in.Status.NominatedNodeName}
		}
		return
	}
	p.State, p.Nodes, p.Reason = record.Starting, []string{in.Spec.NodeName}, ""
	if p.Started.IsZero() {
		bound := scheduled.LastTransitionTime.Time
		if p.Started = p.Submitted; scheduled.Status == corev1.ConditionTrue && bound.After(p.Started) && !bornBound(in) {
			p.Started = bound
		}
	}
	if in.Status.Phase != corev1.PodPending {
		p.State = record.Running
	}
	for i := range in.Status.ContainerStatuses {
		switch c := &in.Status.ContainerStatuses[i]; {
		case c.State.Waiting != nil && p.State == record.Starting:
			p.Reason = text(c.State.Waiting.Reason)
		case p.Launch != 0 || c.RestartCount != 0:
		case c.State.Running != nil:
			p.Launch = record.Seconds(max(c.State.Running.StartedAt.Sub(p.Started), 0))
		case c.State.Terminated != nil:
			p.Launch = record.Seconds(max(c.State.Terminated.StartedAt.Sub(p.Started), 0))
		}
	}
}

// bornBound reports whether a pod was made with its node, and so never waited. The kubelet later
// marks it as scheduled, and a start that moved to that time would look like a second run.
func bornBound(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.ManagedFields, func(write metav1.ManagedFieldsEntry) bool {
		return write.Subresource == "" && write.FieldsV1 != nil && bytes.Contains(write.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}

var nodeCounts = regexp.MustCompile(`(?:^|, )\d+ `)

// whyPending shortens "0/9 nodes are available: 4 Insufficient cpu, 5 Insufficient memory. preemption: ...".
// The counts change with every other pod, and each change would be a record.
func whyPending(scheduled corev1.PodCondition) string {
	_, causes, _ := strings.Cut(scheduled.Message, " nodes are available: ")
	causes, _, _ = strings.Cut(causes, ". ")
	list := nodeCounts.Split(strings.TrimSuffix(causes, "."), -1)
	slices.Sort(list)
	return text(cmp.Or(strings.TrimPrefix(strings.Join(list, ", "), ", "), scheduled.Reason))
}

// keepsRunning reports whether an owner is a service's, whose pods are each a job of their own.
func keepsRunning(owner *metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" || strings.HasPrefix(owner.APIVersion, "apps/")
}

// jobName includes some of the UID, so that a name that is used again is another job.
func jobName(namespace, name string, uid types.UID) string {
	return fmt.Sprintf("%s/%.253s:%.8s", namespace, name, string(uid))
}

func (s *Scheduler) user(o metav1.Object) string {
	for _, key := range s.userKeys {
		if user := cmp.Or(o.GetLabels()[key], o.GetAnnotations()[key]); user != "" {
			return record.Cut(user, record.MaxNameBytes)
		}
	}
	return ""
}

// condition returns the zero value if the pod has none of that type.
func condition(p *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for i := range p.Status.Conditions {
		if p.Status.Conditions[i].Type == kind {
			return p.Status.Conditions[i]
		}
	}
	return corev1.PodCondition{}
}
