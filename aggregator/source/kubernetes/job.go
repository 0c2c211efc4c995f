package kubernetes

import (
	"math"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// job is what a Job says of its pods.
type job struct {
	name, pipeline, queue, user string
	timeLimit                   record.Seconds
	stopping                    outcome            // Of a pod that it deletes now.
	wait                        *record.Allocation // Its latest wait in Kueue, during which it has no pods.
}

func (s *Scheduler) readJob(in *batchv1.Job, j *job, now time.Time) {
	waitsFrom := in.CreationTimestamp.Time
	if j.name != "" && (j.wait == nil || j.wait.State.Ended()) {
		waitsFrom = now // If it is suspended again, its condition says when only later.
	}
	j.name, j.pipeline = jobName(in.Namespace, in.Name, in.UID), ""
	switch owner := metav1.GetControllerOfNoCopy(in); {
	case owner == nil:
	case owner.Kind == "CronJob":
		j.pipeline = record.Cut(in.Namespace+"/"+owner.Name, record.MaxNameBytes)
	case owner.Kind == "JobSet":
		j.name = jobName(in.Namespace, owner.Name, owner.UID)
	}
	j.queue, j.user, j.timeLimit = queuePath(in.Namespace, in.Labels[queueLabel]), s.user(in), seconds(in.Spec.ActiveDeadlineSeconds)

	// Kueue keeps a Job suspended until it is admitted, and suspends it again to take its place away.
	queued := in.Labels[queueLabel] != "" && orZero(in.Spec.Suspend)
	if j.stopping = deleted; queued {
		j.stopping = outcome{record.Preempted, "Suspended"}
	}
	for _, c := range in.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobSuspended:
			waitsFrom = source.Latest(waitsFrom, c.LastTransitionTime.Time)
		case c.Reason == batchv1.JobReasonDeadlineExceeded:
			j.stopping, queued = outOfTime, false
		case c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed:
			queued = false
		}
	}

	switch {
	case queued:
		j.wait = &record.Allocation{
			ID: string(in.UID), Name: in.Name, State: record.Pending, Reason: "Suspended", Resources: demand(in),
			Submitted: in.CreationTimestamp.Time, Updated: waitsFrom,
		}
	case j.wait != nil && !j.wait.State.Ended():
		j.wait.State, j.wait.Reason, j.wait.Ended, j.wait.Updated = record.Completed, "Admitted", now, now
	}
}

// demand returns the requests of the pods that a Job would run at once.
func demand(in *batchv1.Job) resource.Vector {
	pods := int64(1)
	if in.Spec.Parallelism != nil {
		pods = int64(*in.Spec.Parallelism)
	}
	if in.Spec.Completions != nil {
		pods = min(pods, int64(*in.Spec.Completions-in.Status.Succeeded))
	}
	// The server takes a missing request from the limit in a pod, but not in a template.
	template := corev1.Pod{Spec: in.Spec.Template.Spec}
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			r.Requests = overlay(r.Limits, r.Requests)
		}
	}
	total := requests(&template)
	for name, amount := range total {
		total[name] = times(amount, max(pods, 0))
	}
	return total
}

func (j *job) waitRecord(gone time.Time) record.Allocation {
	a := *j.wait
	a.Job, a.Pipeline, a.Queue, a.User, a.Resources = j.name, j.pipeline, j.queue, j.user, gpuSetup{}.count(a.Resources)
	if !a.State.Ended() && !gone.IsZero() {
		a.State, a.Reason, a.Ended, a.Updated = deleted.state, deleted.reason, gone, gone
	}
	return a
}

func seconds(count *int64) record.Seconds {
	return record.Seconds(time.Duration(min(max(orZero(count), 0), math.MaxInt32)) * time.Second)
}
