package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestContainerInAPodOrJobIsPartOfIt(t *testing.T) {
	for cgroup, id := range map[string]string{
		"kubepods/burstable/pod<uid>":         "kubernetes/<uid>",
		"system.slice/slurmstepd.scope/job_5": "slurm/5",
		"hadoop-yarn/container_1_1_1_1":       "yarn/container_1_1_1_1",
	} {
		m := newMachine(t)
		m.write(cgroup, using(100, 10))
		m.write(cgroup+"/<id>", using(90, 9))
		assert.Equal(t, []string{expand(id)}, m.ids())
		assert.Equal(t, 100, m.value(id, snapshot.WorkloadCPUMicros))
	}
}

func TestRootlessContainerIsSubtractedFromItsUser(t *testing.T) {
	const user = "user.slice/user-7.slice"
	const container = user + "/user@7.service/libpod-<id>.scope"
	m := newMachine(t)
	userUses := func(cpuMicros, workingSet int64) {
		t.Helper()
		assert.Equal(t,
			treetest.Values{snapshot.WorkloadCPUMicros: cpuMicros, snapshot.WorkloadMemoryBytes: workingSet},
			m.values("user/7", snapshot.WorkloadCPUMicros, snapshot.WorkloadMemoryBytes))
	}
	m.write(user, using(100, 10))
	userUses(100, 10)

	m.write(user, using(510, 50))
	m.write(container, using(400, 40))
	userUses(110, 10)
	assert.Equal(t, 400, m.value("podman/<id>", snapshot.WorkloadCPUMicros))
	assert.Empty(t, m.values("user/7", snapshot.WorkloadPeakMemoryBytes), "the peak includes the container's")

	m.write(container, using(403, 60)) // Read a moment after the user.
	userUses(110, 0)

	// What the container used after its last reading stays with the user.
	m.remove(container)
	m.write(user, using(520, 10))
	userUses(117, 10)
}

func TestPodSplitByMixedDriversIsOneWorkload(t *testing.T) {
	const containers = "system.slice/containerd.service/kubepods-pod<_uid>.slice:cri-containerd:"
	m := newMachine(t)
	m.write("kubepods.slice/kubepods-pod<_uid>.slice", treetest.Files{"memory.max": "300\n"})
	m.write(containers+"<id>", using(100, 10))
	m.write(containers+"<id2>", using(20, 2))
	m.write(containers+"<id2>", treetest.Files{"memory.max": "200\n"})
	assert.Equal(t, treetest.Values{
		snapshot.WorkloadCPUMicros: 120, snapshot.WorkloadMemoryBytes: 12, snapshot.WorkloadMemoryLimitBytes: 300,
	}, m.values("kubernetes/<uid>"))

	m.remove(containers + "<id>")
	m.write(containers+"<id2>", using(25, 2))
	assert.Equal(t, 125, m.value("kubernetes/<uid>", snapshot.WorkloadCPUMicros))
}

func TestV1OOMKillsOfTasksCountForTheJob(t *testing.T) {
	const job = "memory/slurm/uid_7/job_5"
	m := newMachine(t)
	m.write(job, treetest.Files{"memory.oom_control": "oom_kill 0\n"})
	assert.Zero(t, m.value("slurm/5", snapshot.WorkloadOOMKills))

	m.write(job+"/step_0/task_0", treetest.Files{"memory.oom_control": "oom_kill 2\n"})
	assert.Equal(t, 2, m.value("slurm/5", snapshot.WorkloadOOMKills))

	m.remove(job + "/step_0")
	assert.Equal(t, 2, m.value("slurm/5", snapshot.WorkloadOOMKills))
}

func TestCountersHoldWhileIdleAndMoveOnAfter(t *testing.T) {
	m := newMachine(t)
	m.writeV1("docker/<id>")
	first := m.values("docker/<id>")
	assert.Equal(t, first, m.values("docker/<id>"))

	m.write("memory/docker/<id>", treetest.Files{"memory.usage_in_bytes": "400\n"})
	assert.Equal(t, 100, m.value("docker/<id>", snapshot.WorkloadMemoryBytes), "reclaim needs no CPU time")

	m.write("memory/docker/<id>", treetest.Files{"memory.oom_control": "oom_kill 3\n"})
	m.write("cpu,cpuacct/docker/<id>", treetest.Files{"cpuacct.usage": "5001999\n"})
	assert.Equal(t, 3, m.value("docker/<id>", snapshot.WorkloadOOMKills))
}

func TestCounterSurvivesAReset(t *testing.T) {
	m := newMachine(t)
	m.writeV1("docker/<id>")
	m.read()
	m.write("cpu,cpuacct/docker/<id>", treetest.Files{"cpuacct.usage": "7000\n"})
	assert.Equal(t, 5007, m.value("docker/<id>", snapshot.WorkloadCPUMicros))
}
