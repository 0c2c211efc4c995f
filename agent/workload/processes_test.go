package workload

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestLeakedCgroupIsSkipped(t *testing.T) {
	t.Run("v1", func(t *testing.T) {
		const job = "cpuacct/slurm/uid_7/job_5"
		m := newMachine(t)
		m.write(job, treetest.Files{"cpuacct.usage": "1000\n", "cgroup.procs": "", "step_0/cgroup.procs": ""})
		assert.Empty(t, m.ids())
		m.write(job, treetest.Files{"step_0/cgroup.procs": "42\n"})
		assert.Len(t, m.ids(), 1)
		m.write(job, treetest.Files{"cpuacct.usage": "2000\n", "step_0/cgroup.procs": ""})
		assert.Len(t, m.ids(), 1, "its last use is reported")
		assert.Empty(t, m.ids())
	})
	t.Run("v2", func(t *testing.T) {
		m := newMachine(t)
		m.write("docker/<id>", treetest.Files{"cgroup.events": "populated 0\n"})
		m.write("docker/<id2>", treetest.Files{"cgroup.events": "populated 1\n", "cgroup.procs": ""})
		assert.Equal(t, []string{expand("docker/<id2>")}, m.ids())
	})
	t.Run("not when processes are hidden", func(t *testing.T) {
		root := treetest.Write(t, t.TempDir(), treetest.Files{"proc/stat": ""})
		require.NoError(t, os.Symlink("0", filepath.Join(root, "proc/self")))
		m := machineAt(t, root)
		m.write("cpuacct/docker/<id>", treetest.Files{"cgroup.procs": ""})
		assert.Len(t, m.ids(), 1)
	})
}
