package kubernetes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestAPodFromPendingToCompleted(t *testing.T) {
	c := newCluster(t)
	step := func(node, status string) record.Allocation {
		c.set("pods", "0123456789", `metadata: {name: train, labels: {app: x}, annotations: {user: ada}}
		spec: {nodeName: "`+node+`", activeDeadlineSeconds: 600, containers: [{resources: {requests: {cpu: 500m, ephemeral-storage: 1G}}}]}
		status: {`+status+`}`)
		return c.pod("0123456789")
	}
	want := record.Allocation{
		ID: "0123456789", Job: "team/train:01234567", Name: "train", Queue: "root.team", User: "ada", Labels: map[string]string{"app": "x"},
		Workload: "kubernetes/0123456789", Resources: amounts(t, "cpu=0.5,disk=1G"), TimeLimit: record.Seconds(10 * time.Minute),
		State: record.Pending, Reason: "Insufficient cpu, Too many pods", Submitted: at(0), Updated: at(0),
	}
	const refused = `phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable,
	message: "0/9 nodes are available: 4 Too many pods, 5 Insufficient cpu. preemption: 0/9 nodes are available: 9 No victims."}]`
	assert.Equal(t, want, step("", refused))

	want.State, want.Nodes = record.Reserved, []string{"n1"}
	assert.Equal(t, want, step("", refused+", nominatedNodeName: n1"))

	const status = "conditions: [" + bound + "], containerStatuses: [{state: "
	want.State, want.Reason, want.Started, want.Updated = record.Starting, "ImagePullBackOff", at(5), at(5)
	assert.Equal(t, want, step("n1", "phase: Pending, "+status+"{waiting: {reason: ImagePullBackOff}}}]"))

	want.State, want.Reason, want.Launch = record.Running, "", record.Seconds(15*time.Second)
	assert.Equal(t, want, step("n1", "phase: Running, "+status+`{running: {startedAt: "2026-03-01T10:00:20Z"}}}]`))
	assert.Equal(t, want, step("n1", "phase: Running, "+status+`{running: {startedAt: "2026-03-01T10:00:40Z"}}, restartCount: 1}]`))

	want.State, want.Ended, want.Updated = record.Completed, at(60), at(60)
	assert.Equal(t, want, step("n1", "phase: Succeeded, "+status+`{terminated: {finishedAt: "2026-03-01T10:01:00Z"}}, restartCount: 1}]`))
	c.delete("pods", "0123456789")
	assert.Equal(t, want, c.pod("0123456789"))
}

func TestRequestsAreTheSchedulers(t *testing.T) {
	const (
		main    = `containers: [{name: main, resources: {requests: {cpu: 2, memory: 1Gi}}}]`
		sidecar = `{name: side, restartPolicy: Always, resources: {requests: {cpu: 1}}}`
		setup   = `{name: setup, resources: {requests: {cpu: 4}}}`
		held    = `containerStatuses: [{name: main, allocatedResources: {cpu: 1, memory: 2Gi}, resources: {requests: {cpu: 1, memory: 2Gi}}}]`
	)
	for name, test := range map[string]struct{ spec, status, want string }{
		"a sidecar adds":               {main + ", initContainers: [" + sidecar + "]", "", "cpu=3,memory=1Gi"},
		"an init container after one":  {main + ", initContainers: [" + sidecar + "," + setup + "]", "", "cpu=5,memory=1Gi"},
		"an init container before one": {main + ", initContainers: [" + setup + "," + sidecar + "]", "", "cpu=4,memory=1Gi"},
		"the pod's own, then overhead": {main + ", resources: {requests: {cpu: 8}}, overhead: {cpu: 250m}", "", "cpu=8.25,memory=1Gi"},
		"the larger during a resize":   {main, held, "cpu=2,memory=2Gi"},
		"not an infeasible resize":     {main, held + ", conditions: [{type: PodResizePending, reason: Infeasible}]", "cpu=1,memory=2Gi"},
		"extended resources":           {`containers: [{resources: {requests: {rdma/ib: 1, hugepages-2Mi: 4Mi, amd.com/gpu: 2}}}]`, "", "rdma/ib=1,hugepages-2Mi=4Mi,gpu=2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.set("pods", "p", fmt.Sprintf("spec: {%s}\nstatus: {%s}", test.spec, test.status))
			assert.Equal(t, amounts(t, test.want), c.pod("p").Resources)
		})
	}
}

func TestEachSizeBetweenPollsIsReportedWithItsTime(t *testing.T) {
	c := newCluster(t)
	c.set("pods", "p", running("cpu: 1", ""))
	c.poll()
	require.Len(t, c.poll().Allocations, 1)
	var times []time.Time
	for _, requests := range []string{"cpu: 4", "cpu: 2"} {
		time.Sleep(2 * time.Millisecond)
		times = append(times, time.Now().Truncate(time.Millisecond))
		c.set("pods", "p", running(requests, ""))
	}
	c.delete("pods", "p")

	records := c.poll().Allocations
	require.Len(t, records, 3)
	for i, cores := range []int64{4, 2} {
		assert.Equal(t, record.Running, records[i].State)
		assert.Equal(t, cores*resource.Milli, records[i].Resources[resource.CPU])
		assert.WithinRange(t, records[i].Updated, times[i], records[i+1].Updated)
	}
	assert.Equal(t, record.Killed, records[2].State)
}

// ended is a pod whose container ended at 10:01:00, with any further metadata, state of that container, and status.
func ended(phase, metadata, container, status string) string {
	if !strings.Contains(status, "conditions") {
		status = "conditions: [" + bound + "], " + status
	}
	return fmt.Sprintf(`metadata: {%s}
	spec: {nodeName: n1, containers: [{resources: {requests: {cpu: 1}}}]}
	status: {phase: %s, containerStatuses: [{state: {terminated: {finishedAt: "2026-03-01T10:01:00Z", %s}}}], %s}`, metadata, phase, container, status)
}

func TestOutcomes(t *testing.T) {
	target := func(kind, reason string) string {
		return fmt.Sprintf(`conditions: [%s, {type: %s, status: "True", reason: %s}]`, bound, kind, reason)
	}
	const (
		deletedDuring = `deletionTimestamp: "2026-03-01T10:01:25Z", deletionGracePeriodSeconds: 30`
		deletedAfter  = `deletionTimestamp: "2026-03-01T10:05:00Z", deletionGracePeriodSeconds: 0`
	)
	for want, pod := range map[outcome]string{
		{record.Completed, ""}:                              ended("Succeeded", deletedAfter, "", ""),
		{record.Failed, "exit code 3"}:                      ended("Failed", "", "exitCode: 3", ""),
		{record.Failed, record.OutOfMemory}:                 ended("Failed", "", "exitCode: 137, reason: OOMKilled", ""),
		{record.Failed, record.OutOfTime}:                   ended("Failed", "", "exitCode: 137", "reason: DeadlineExceeded"),
		{record.Killed, "Deleted"}:                          ended("Failed", deletedDuring, "exitCode: 143", ""),
		{record.Killed, "Evicted"}:                          ended("Failed", "", "", "reason: Evicted, "+target("DisruptionTarget", "TerminationByKubelet")),
		{record.Killed, "EvictionByEvictionAPI"}:            ended("Failed", deletedDuring, "", target("DisruptionTarget", "EvictionByEvictionAPI")),
		{record.Preempted, "PreemptionByScheduler"}:         ended("Succeeded", deletedDuring, "", target("DisruptionTarget", "PreemptionByScheduler")),
		{record.Preempted, "Preempting"}:                    ended("Failed", "", "", "reason: Preempting"),
		{record.Preempted, "WorkloadEvictedDueToPreempted"}: ended("Failed", deletedDuring, "", target("TerminationTarget", "WorkloadEvictedDueToPreempted")),
	} {
		c := newCluster(t)
		c.set("pods", "p", pod)
		p := c.pod("p")
		assert.Equal(t, want, outcome{p.State, p.Reason})
		assert.Equal(t, at(60), p.Ended, want)
	}
}

func TestAPodWithNoFinishTimeEndsWhenItsStatusWasWritten(t *testing.T) {
	c := newCluster(t)
	c.set("pods", "p", `metadata: {managedFields: [{subresource: status, time: "2026-03-01T10:00:50Z"}, {time: "2026-03-01T11:00:00Z"}]}
	spec: {nodeName: n1}
	status: {phase: Failed, containerStatuses: [{state: {terminated: {}}}], initContainerStatuses: [{state: {terminated: {finishedAt: "2026-03-01T10:00:09Z"}}}]}`)
	assert.Equal(t, at(50), c.pod("p").Ended)
}

func TestAPodThatIsMadeWithItsNodeStartsThen(t *testing.T) {
	c := newCluster(t)
	c.set("pods", "p", running("cpu: 1", `metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:nodeName": {}}}}]}`))
	assert.Equal(t, at(0), c.pod("p").Started)
}

func TestATerminatingPodStillHoldsItsRequests(t *testing.T) {
	c := newCluster(t)
	c.set("pods", "p", running("cpu: 1", `metadata: {deletionTimestamp: "2026-03-01T10:01:00Z"}`))
	assert.Equal(t, record.Running, c.pod("p").State)
}

func TestAStaticPodClaimsTheWorkloadThatTheKubeletRuns(t *testing.T) {
	c := newCluster(t)
	c.set("pods", "p", running("cpu: 1", `metadata: {annotations: {kubernetes.io/config.mirror: 7e1f}}`))
	assert.Equal(t, "kubernetes/7e1f", c.pod("p").Workload)
}

func TestWhateverKubernetesAcceptsFitsInARecord(t *testing.T) {
	var requests, labels strings.Builder
	for i := range 200 {
		fmt.Fprintf(&requests, "a.example/r%d: 1, ", i)
		fmt.Fprintf(&labels, "l%d: x, ", i)
	}
	c := newCluster(t)
	c.set("pods", "p", running(requests.String()+`3m.example/x: 1, cpu: "1e30", memory: 8Ei, nvidia.com/gpu: 9E, amd.com/gpu: 9E`,
		fmt.Sprintf("metadata: {namespace: root, labels: {%s}, annotations: {user: %s}}", &labels, strings.Repeat("é", 999))))
	p := c.pod("p")
	assert.Equal(t, "root.root", p.Queue)
	for _, name := range []resource.Name{resource.CPU, resource.Memory, resource.GPU} {
		assert.EqualValues(t, record.MaxAmount, p.Resources[name], name)
	}
}
