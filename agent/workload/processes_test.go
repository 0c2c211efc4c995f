package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/host/treetest"
)

func TestWorkloadOf(t *testing.T) {
	m := newMachine(t)
	m.write("user.slice/user-7.slice", using(1, 1))
	m.write("user.slice/user-7.slice/libpod-<id>.scope", using(1, 1))
	m.write("memory/slurm/uid_7/job_5", treetest.Files{"cgroup.procs": "1\n"})
	m.write("kubepods/pod<uid>", using(1, 1))
	m.write("kubepods/pod<uid>/<id2>", treetest.Files{"cgroup.procs": "42\n"})
	m.read()

	for _, c := range []struct{ cgroups, want string }{
		{"0::/user.slice/user-7.slice/session-1.scope (deleted)\n", "user/7"},
		{"0::/user.slice/user-7.slice/libpod-<id>.scope (deleted)\n", "podman/<id>"},
		{"2:pids:/user.slice/user-7.slice\n1:memory:/slurm/uid_7/job_5/step_extern\n0::/user.slice/user-7.slice\n", "slurm/5"},
		{"0::/containerd.service/kubepods-pod<_uid>.slice:cri-containerd:<id2>\n", "kubernetes/<uid>"},
		{"0::/../../pod<uid>/<id2>\n", "kubernetes/<uid>"},
		{"0::/../<id2>\n", "kubernetes/<uid>"}, // Only cgroup.procs can tell.
		{"0::/system.slice/sshd.service\n", ""},
	} {
		treetest.Write(t, m.root, treetest.Files{"proc/42/cgroup": expand(c.cgroups)})
		assert.Equal(t, expand(c.want), m.WorkloadOf(42), c.cgroups)
	}
	treetest.Write(t, m.root, treetest.Files{"proc/43/cgroup": "1:memory:/slurm/uid_7/job_6\n"})
	assert.Empty(t, m.WorkloadOf(43), "started since the last Read")
	assert.Empty(t, m.WorkloadOf(44), "exited")
}
