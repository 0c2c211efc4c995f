package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
)

// outcome is how a pod ended.
type outcome struct {
	state  record.State
	reason string
}

var (
	deleted   = outcome{record.Killed, "Deleted"}
	outOfTime = outcome{record.Failed, record.OutOfTime}
)

// kueueTermination is the condition that Kueue gives a pod of its own before it deletes it.
const kueueTermination = "TerminationTarget"

// readEnd ends a pod that has finished. One that is being deleted holds its requests until then.
func (p *pod) readEnd(in *corev1.Pod) {
	// The Job's state is taken when the deletion begins, because it may resume before that is over.
	if in.DeletionTimestamp == nil || p.outcome == deleted || p.outcome == (outcome{}) {
		p.outcome = deleted
		if in.DeletionTimestamp != nil && p.job != nil {
			p.outcome = p.job.stopping
		}
	}
	why, disrupted := disruption(in)
	if disrupted {
		p.outcome = why
	}
	if in.Status.Phase != corev1.PodSucceeded && in.Status.Phase != corev1.PodFailed {
		return
	}
	p.Ended = source.Latest(finished(in), p.Started)
	// A pod that is told to stop has the phase of its exit code, whoever told it.
	if !disrupted && !deletedBy(in, p.Ended) {
		p.outcome = exit(in)
	}
	p.State, p.Reason = p.outcome.state, p.outcome.reason
}

// disruption returns how the cluster has ended a pod, or is about to.
func disruption(p *corev1.Pod) (_ outcome, disrupted bool) {
	switch p.Status.Reason { // The kubelet's, which says more than its condition does.
	case "Preempting":
		return outcome{record.Preempted, p.Status.Reason}, true
	case "Evicted":
		return outcome{record.Killed, p.Status.Reason}, true
	case "DeadlineExceeded":
		return outOfTime, true
	}
	for _, kind := range [...]corev1.PodConditionType{corev1.DisruptionTarget, kueueTermination} {
		switch c := condition(p, kind); {
		case c.Status != corev1.ConditionTrue:
		case c.Reason == corev1.PodReasonPreemptionByScheduler || c.Reason == "WorkloadEvictedDueToPreempted":
			return outcome{record.Preempted, c.Reason}, true
		default:
			return outcome{record.Killed, text(c.Reason)}, true
		}
	}
	return outcome{}, false
}

// exit returns the outcome of a pod that ended by itself.
func exit(p *corev1.Pod) outcome {
	if p.Status.Phase == corev1.PodSucceeded {
		return outcome{state: record.Completed}
	}
	reason := text(p.Status.Reason)
	for _, c := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
		switch end := c.State.Terminated; {
		case end == nil:
		case end.Reason == "OOMKilled":
			return outcome{record.Failed, record.OutOfMemory}
		case end.ExitCode != 0:
			reason = cmp.Or(reason, fmt.Sprintf("exit code %d", end.ExitCode))
		}
	}
	return outcome{record.Failed, reason}
}

// deletedBy reports whether a pod's deletion had been asked for by some time.
func deletedBy(p *corev1.Pod, t time.Time) bool {
	grace := time.Duration(seconds(p.DeletionGracePeriodSeconds))
	return p.DeletionTimestamp != nil && !p.DeletionTimestamp.Add(-grace).After(t)
}

// finished returns when a pod's last container ended, or else when its status was last
// written. Both come from the pod, so a source that starts later finds the same time.
func finished(p *corev1.Pod) (last time.Time) {
	known := len(p.Status.ContainerStatuses) > 0
	for i, c := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
		if end := c.State.Terminated; end != nil && end.FinishedAt.Unix() > 0 {
			last = source.Latest(last, end.FinishedAt.Time)
		} else if i < len(p.Status.ContainerStatuses) {
			known = false
		}
	}
	if known {
		return last
	}
	last = source.Latest(last, p.CreationTimestamp.Time)
	for _, c := range p.Status.Conditions {
		last = source.Latest(last, c.LastTransitionTime.Time)
	}
	for _, write := range p.ManagedFields {
		if write.Subresource == "status" && write.Time != nil {
			last = source.Latest(last, write.Time.Time)
		}
	}
	return last
}
