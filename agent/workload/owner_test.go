package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/host/treetest"
)

func TestOwners(t *testing.T) {
	m := newMachine(t)
	treetest.Write(t, m.root, treetest.Files{
		"proc/1/status": "Name:\tslurmstepd\nUid:\t0\t0\t0\t0\n",
		"proc/2/status": "Name:\ttrain\nUid:\t7\t0\t0\t0\n",
	})
	m.write("user.slice/user-0.slice", using(1, 1))
	m.write("user.slice/user-0.slice/libpod-<id>.scope", using(1, 1))
	m.write("user.slice/user-1.slice", using(1, 1))
	m.write("user.slice/user-7.slice/docker-<id2>.scope", using(1, 1))
	m.write("memory/slurm/uid_7/job_1", treetest.Files{"cgroup.procs": "1\n"})
	m.write("slurmstepd.scope/job_2", treetest.Files{"cgroup.procs": "", "step_0/slurm/cgroup.procs": "1\n"})
	for id, want := range map[string]string{
		"user/0": "0", "user/1": "1", "podman/<id>": "", "docker/<id2>": "7", "slurm/1": "7", "slurm/2": "",
	} {
		assert.Equal(t, want, m.read()[expand(id)].User, id)
	}

	m.write("slurmstepd.scope/job_2/step_0/user/task_0", treetest.Files{"cgroup.procs": "1\n"})
	assert.Equal(t, "0", m.read()["slurm/2"].User)
	m.write("slurmstepd.scope/job_2/step_0/user/task_0", treetest.Files{"cgroup.procs": "2\n"})
	assert.Equal(t, "7", m.read()["slurm/2"].User)
}
