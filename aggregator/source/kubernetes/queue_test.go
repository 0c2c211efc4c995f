package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/shared/record"
)

const ofJob = `ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: j, controller: true}]`

func TestPodsAreGroupedIntoJobs(t *testing.T) {
	c := newCluster(t)
	c.set("jobs", "j", `metadata: {name: train-0, labels: {user: ada}, ownerReferences: [{kind: JobSet, name: train, uid: s, controller: true}]}`)
	c.set("pods", "a", running("", "metadata: {"+ofJob+"}"))
	c.set("pods", "b", running("", `metadata: {ownerReferences: [{apiVersion: kubeflow.org/v1, name: bert, uid: k, controller: true}]}`))
	c.set("pods", "c", running("", `metadata: {ownerReferences: [{apiVersion: apps/v1, name: web, uid: r, controller: true}]}`))
	assert.Equal(t, "team/train:s", c.pod("a").Job)
	assert.Equal(t, "ada", c.pod("a").User)
	assert.Equal(t, "team/bert:k", c.pod("b").Job)
	assert.Equal(t, "team/c:c", c.pod("c").Job)
}

func TestAJobThatRunsOutOfTimeSaysSoOfItsPods(t *testing.T) {
	c := newCluster(t)
	c.set("jobs", "j", `status: {conditions: [{type: FailureTarget, status: "True", reason: DeadlineExceeded}]}`)
	c.set("pods", "p", ended("Failed", ofJob+`, deletionTimestamp: "2026-03-01T10:00:59Z"`, "exitCode: 143", ""))
	assert.Equal(t, record.OutOfTime, c.pod("p").Reason)
}

func TestQuotas(t *testing.T) {
	c := newCluster(t)
	c.set("resourcequotas", "a", `spec: {hard: {requests.cpu: 10, memory: 1Ti, requests.nvidia.com/gpu: 0, requests.nvidia.com/mig-1g.10gb: 3,
	limits.cpu: 1, pods: 5, count/jobs.batch: 2, requests.storage: 1Ti, fast.storageclass.storage.k8s.io/requests.storage: 1Ti}}`)
	c.set("resourcequotas", "b", `spec: {hard: {cpu: 8, requests.memory: 2Ti}}`)
	c.set("resourcequotas", "scoped", `spec: {hard: {cpu: 1}, scopes: [Terminating]}`)
	assert.Equal(t, []record.Queue{{Queue: "root.team", Limit: amounts(t, "cpu=8,memory=1Ti,gpu=0,nvidia.com/mig-1g.10gb=3")}}, c.poll().Queues)
	c.delete("resourcequotas", "a")
	c.delete("resourcequotas", "b")
	assert.Empty(t, c.poll().Queues)
}

func TestKueueQueues(t *testing.T) {
	c := newCluster(t)
	const flavors = `resourceGroups: [{flavors: [
	{resources: [{name: cpu, nominalQuota: 8}, {name: nvidia.com/gpu, nominalQuota: 4, borrowingLimit: 2}]},
	{resources: [{name: cpu, nominalQuota: 2, borrowingLimit: 1}]}]}]`
	c.set("clusterqueues", "alone", "spec: {resourceGroups: [{flavors: [{resources: [{name: cpu, nominalQuota: 500m}]}]}]}")
	c.set("clusterqueues", "beta1", "spec: {cohort: all, "+flavors+"}")
	c.set("clusterqueues", "beta2", "spec: {cohortName: all, "+flavors+"}")
	c.set("localqueues", "a.b", "spec: {clusterQueue: alone}")
	assert.Equal(t, []record.Queue{
		{Queue: "root.team.a_b"},
		{Queue: "root", Partition: "alone", Guaranteed: amounts(t, "cpu=0.5"), Limit: amounts(t, "cpu=0.5")},
		{Queue: "root", Partition: "beta1", Guaranteed: amounts(t, "cpu=10,gpu=4"), Limit: amounts(t, "gpu=6")},
		{Queue: "root", Partition: "beta2", Guaranteed: amounts(t, "cpu=10,gpu=4"), Limit: amounts(t, "gpu=6")},
	}, c.poll().Queues)

	c.set("pods", "old", running("", "metadata: {"+ofJob+"}"))
	c.set("pods", "new", running("", "metadata: {"+ofJob+", labels: {"+localQueueLabel+": own, "+clusterQueueLabel+": beta2}}"))
	c.set("jobs", "j", "metadata: {labels: {"+queueLabel+": a.b}}")
	for uid, want := range map[string][2]string{"old": {"root.team.a_b", "alone"}, "new": {"root.team.own", "beta2"}} {
		p := c.pod(uid)
		assert.Equal(t, want, [2]string{p.Queue, p.Partition})
	}
}

func TestAJobInKueueWaitsRunsAndIsPreempted(t *testing.T) {
	c := newCluster(t)
	suspend := func(suspended string) {
		c.set("jobs", "j", `metadata: {name: train, labels: {`+queueLabel+`: main}}
		spec: {suspend: `+suspended+`, parallelism: 4, completions: 3,
		template: {spec: {containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 8, nvidia.com/gpu: 2}}}]}}}`)
	}
	suspend("true")
	wait := c.pod("j")
	assert.Equal(t, record.Pending, wait.State)
	assert.Equal(t, "root.team.main", wait.Queue)
	assert.Equal(t, amounts(t, "cpu=3,gpu=6"), wait.Resources)

	suspend("false")
	c.set("pods", "p", running("cpu: 1", "metadata: {"+ofJob+"}"))
	wait = c.pod("j")
	assert.True(t, wait.State.Ended())
	assert.Zero(t, wait.Started)
	assert.Equal(t, wait.Job, c.pod("p").Job)

	suspend("true")
	c.set("pods", "p", running("cpu: 1", "metadata: {"+ofJob+`, deletionTimestamp: "2026-03-01T10:01:00Z"}`))
	again := c.pod("j")
	assert.Equal(t, record.Pending, again.State)
	assert.False(t, again.Updated.Before(wait.Updated), "the second wait follows the first")
	suspend("false")
	c.delete("pods", "p")
	assert.Equal(t, record.Preempted, c.pod("p").State)
}
