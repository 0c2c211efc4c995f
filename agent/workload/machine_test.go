package workload

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// expand fills in the long ids that tests abbreviate.
var expand = strings.NewReplacer(
	"<id>", strings.Repeat("a", 64),
	"<id2>", strings.Repeat("b", 64),
	"<uid>", "7a96c459-d529-44ae-9f99-90d3798d6426",
	"<_uid>", "7a96c459_d529_44ae_9f99_90d3798d6426",
).Replace

// machine is a made-up tree with a Reader on it.
type machine struct {
	*Reader
	t testing.TB
}

func newMachine(t testing.TB) machine { return machineAt(t, t.TempDir()) }

func machineAt(t testing.TB, root string) machine {
	r := NewReader(root)
	t.Cleanup(r.Close)
	return machine{r, t}
}

func (m machine) dir(cgroup string) string {
	return filepath.Join(m.root, "sys/fs/cgroup", expand(cgroup))
}

// write creates or updates a cgroup.
func (m machine) write(cgroup string, files treetest.Files) {
	treetest.Write(m.t, m.dir(cgroup), files)
}

func (m machine) remove(cgroup string) { require.NoError(m.t, os.RemoveAll(m.dir(cgroup))) }

// read returns the workloads, which must be all of them.
func (m machine) read() map[string]snapshot.Item {
	m.t.Helper()
	items := m.Read()
	collector := treetest.OfKind(m.t, items, snapshot.Collector)[snapshot.WorkloadCollector]
	require.Equal(m.t, snapshot.OK, collector.State, collector.Detail)
	return treetest.OfKind(m.t, items, snapshot.Workload)
}

func (m machine) ids() []string { return slices.Sorted(maps.Keys(m.read())) }

// values returns a workload's given columns, or all but its instance.
func (m machine) values(id string, only ...frame.Column) treetest.Values {
	m.t.Helper()
	workloads := m.read()
	require.Contains(m.t, workloads, expand(id))
	values := treetest.ValuesOf(workloads[expand(id)], only...)
	if len(only) == 0 {
		delete(values, snapshot.WorkloadInstance)
	}
	return values
}

// value returns a column that must be known.
func (m machine) value(id string, column frame.Column) int {
	m.t.Helper()
	values := m.values(id, column)
	require.Contains(m.t, values, column)
	return int(values[column])
}

// using returns the files of a v2 cgroup with the given use.
func using(cpuMicros, workingSet int) treetest.Files {
	return treetest.Files{
		"cpu.stat":       fmt.Sprintf("usage_usec %d\n", cpuMicros),
		"memory.current": fmt.Sprintln(workingSet + 5),
		"memory.stat":    "inactive_file 5\n",
		"memory.peak":    "9999\n",
	}
}

// writeV1 gives a cgroup every file that is read under v1.
func (m machine) writeV1(cgroup string) {
	m.write("cpu,cpuacct/"+cgroup, treetest.Files{
		"cgroup.procs": "41\n", "cpuacct.usage": "5000999\n",
		"cpu.cfs_quota_us": "25000\n", "cpu.cfs_period_us": "100000\n",
		"cpu.stat": "nr_periods 9\nnr_throttled 3\nthrottled_time 4000\n",
	})
	m.write("cpuset/"+cgroup, treetest.Files{"cpuset.cpus": "0-1\n"})
	m.write("memory/"+cgroup, treetest.Files{
		"memory.usage_in_bytes": "1000\n", "memory.max_usage_in_bytes": "1500\n", "memory.limit_in_bytes": "2048\n",
		"memory.stat":        "rss 1\nshmem 1\ninactive_file 1\ntotal_rss 500\ntotal_shmem 60\ntotal_inactive_file 300\n",
		"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
	})
}
