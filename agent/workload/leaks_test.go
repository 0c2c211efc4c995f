package workload

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
)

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
