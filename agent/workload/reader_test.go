package workload

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestBothVersionsGiveTheSameColumns(t *testing.T) {
	want := treetest.Values{
		snapshot.WorkloadCPUMicros: 5000, snapshot.WorkloadCPULimit: 250_000,
		snapshot.WorkloadThrottledPeriods: 3, snapshot.WorkloadThrottledMicros: 4,
		snapshot.WorkloadMemoryBytes: 700, snapshot.WorkloadAnonymousBytes: 500, snapshot.WorkloadSharedBytes: 60,
		snapshot.WorkloadPeakMemoryBytes: 1500, snapshot.WorkloadMemoryLimitBytes: 2048, snapshot.WorkloadOOMKills: 2,
	}
	m := newMachine(t)
	m.writeV1("docker/<id>")
	m.write("system.slice/docker-<id2>.scope", treetest.Files{
		"cpu.stat": "usage_usec 5000\nnr_throttled 3\nthrottled_usec 4\n", "cpu.max": "25000 100000\n",
		"memory.current": "1000\n", "memory.peak": "1500\n", "memory.max": "2048\n",
		"memory.stat": "anon 500\nshmem 60\ninactive_file 300\n", "memory.events": "oom 9\noom_kill 2\n",
	})
	assert.Equal(t, want, m.values("docker/<id>"))
	assert.Equal(t, want, m.values("docker/<id2>"))
	assert.Empty(t, m.read()[expand("docker/<id>")].User)
}

func TestWorkingSet(t *testing.T) {
	m := newMachine(t)
	m.write("docker/<id>", treetest.Files{"memory.current": "100\n", "memory.stat": "inactive_file 120\n"})
	m.write("docker/<id2>", treetest.Files{"cpu.stat": "usage_usec 1\n"})
	assert.Equal(t, treetest.Values{snapshot.WorkloadMemoryBytes: 0}, m.values("docker/<id>"))
	assert.Equal(t, treetest.Values{snapshot.WorkloadCPUMicros: 1}, m.values("docker/<id2>"), "no memory controller")
}

func TestHybridTakesEachControllerFromWhereItIs(t *testing.T) {
	m := newMachine(t)
	m.writeV1("docker/<id>")
	m.write("unified/docker/<id>", treetest.Files{"cpu.stat": "usage_usec 5001\n"})
	m.write("unified/user.slice/user-7.slice", treetest.Files{"cpu.stat": "usage_usec 8\n"})
	m.write("memory/user.slice/user-7.slice", treetest.Files{"memory.max_usage_in_bytes": "9\n"})
	m.write("systemd/user.slice/user-8.slice", treetest.Files{"cgroup.procs": "1\n"})
	require.NoError(t, os.Symlink("cpu,cpuacct", m.dir("cpuacct")))

	assert.Equal(t, 5000, m.value("docker/<id>", snapshot.WorkloadCPUMicros))
	assert.Equal(t, treetest.Values{snapshot.WorkloadCPUMicros: 8, snapshot.WorkloadPeakMemoryBytes: 9}, m.values("user/7"))
	assert.Empty(t, m.values("user/8"))

	m.remove("cpu,cpuacct/docker/<id>")
	assert.Empty(t, m.values("docker/<id>", snapshot.WorkloadCPUMicros), "its twin's time is not added in")
}

func TestChangesShowInTheNextRead(t *testing.T) {
	for _, inotify := range []bool{true, false} {
		t.Run(fmt.Sprint("inotify=", inotify), func(t *testing.T) {
			m := newMachine(t)
			if !inotify {
				m.tree.watcher.close()
			}
			m.write("a/b", treetest.Files{"cgroup.procs": ""})
			assert.Empty(t, m.ids())

			m.write("a/b/new/<id>", using(900, 1))
			first := m.value("docker/<id>", snapshot.WorkloadInstance)
			m.write("a/b/new/<id2>", using(1, 1))
			assert.Len(t, m.ids(), 2)
			assert.Equal(t, first, m.value("docker/<id>", snapshot.WorkloadInstance))

			m.remove("a/b/new/<id>")
			m.write("a/b/new/<id>", using(5, 1))
			assert.NotEqual(t, first, m.value("docker/<id>", snapshot.WorkloadInstance))
			assert.Equal(t, 5, m.value("docker/<id>", snapshot.WorkloadCPUMicros))

			m.remove("a/b")
			assert.Empty(t, m.ids())
		})
	}
}

func TestIncompleteListIsNotOK(t *testing.T) {
	m := newMachine(t)
	collector := func() snapshot.Item {
		return treetest.OfKind(t, m.Read(), snapshot.Collector)[snapshot.WorkloadCollector]
	}
	assert.Equal(t, snapshot.Failed, collector().State, "no directory")
	require.NoError(t, os.MkdirAll(m.dir(""), 0o755))
	assert.Contains(t, collector().Detail, "nothing is mounted")

	m.write("docker/<id>", using(1, 1))
	assert.Len(t, m.ids(), 1)
	assert.Equal(t, snapshot.OK, collector().State)

	if os.Geteuid() != 0 { // Nothing is closed to root.
		require.NoError(t, os.Mkdir(m.dir("private"), 0))
		assert.Contains(t, collector().Detail, "permission denied")
		assert.Equal(t, snapshot.Failed, collector().State)
		require.NoError(t, os.Chmod(m.dir("private"), 0o755))
		assert.Equal(t, snapshot.OK, collector().State)
	}
}

func TestDescriptorsStayWithinBudgetAndAreReturned(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	m := newMachine(t)
	m.files.budget = 10
	before := descriptors()
	for i := range 20 {
		m.write(fmt.Sprintf("docker/%064x", i), using(i, 1))
	}
	assert.Equal(t, 19, m.value(fmt.Sprintf("docker/%064x", 19), snapshot.WorkloadCPUMicros))
	assert.Equal(t, before+10, descriptors())

	m.remove("docker")
	m.write("other", using(1, 1))
	assert.Empty(t, m.ids())
	assert.Equal(t, before, descriptors())
}

func TestCapturedTrees(t *testing.T) {
	t.Run("docker", func(t *testing.T) {
		m := machineAt(t, treetest.Captured(t, "docker_v1_v2"))
		const v1 = "docker/b29faf21b7eff959f64b4192c34d5d67a707fe8561e9eaa608cb27693fba4242"
		const v2 = "docker/1c8fa019edd4b9d4b2856f4932c55929c5c118c808ed5faee9a135ca6e84b039"
		assert.Equal(t, []string{v2, v1}, m.ids())
		assert.Equal(t, 95996653, m.value(v1, snapshot.WorkloadCPUMicros))
		assert.Equal(t, 26772130245, m.value(v2, snapshot.WorkloadCPUMicros))
		assert.Equal(t, v1, m.WorkloadOf(985))
	})
	t.Run("kubernetes", func(t *testing.T) {
		m := machineAt(t, treetest.Captured(t, "kubernetes_v1_amzn2"))
		assert.Equal(t, []string{expand("kubernetes/<uid>")}, m.ids())
		assert.Equal(t, 124659500367, m.value("kubernetes/<uid>", snapshot.WorkloadCPUMicros))
		assert.Equal(t, 2<<30, m.value("kubernetes/<uid>", snapshot.WorkloadMemoryLimitBytes))
	})
	t.Run("slurm", func(t *testing.T) {
		m := machineAt(t, treetest.Captured(t, "ceems_slurm_v1_v2"))
		assert.Len(t, m.ids(), 9)
		assert.Equal(t, "1000", m.read()["slurm/1009248"].User)
		assert.Equal(t, 2*snapshot.Whole, m.value("slurm/1009248", snapshot.WorkloadCPULimit))
		assert.Equal(t, "slurm/1009249", m.WorkloadOf(46235))
	})
}

// BenchmarkRead uses plain files, so it leaves out the kernel's time to render them.
func BenchmarkRead(b *testing.B) {
	for _, containers := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint("containers=", containers), func(b *testing.B) {
			m := newMachine(b)
			m.writeV1("docker")
			for i := range containers {
				m.writeV1(fmt.Sprintf("docker/%064x", i))
			}
			require.Len(b, m.ids(), containers)
			b.ReportAllocs()
			for b.Loop() {
				m.Read()
			}
		})
	}
}

func BenchmarkReadThisMachine(b *testing.B) {
	m := machineAt(b, "/")
	workloads := len(m.ids())
	b.ReportAllocs()
	for b.Loop() {
		m.Read()
	}
	b.ReportMetric(float64(workloads), "workloads")
}
