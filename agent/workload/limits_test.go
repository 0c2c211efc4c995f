package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func (m machine) limitsOf(id string) [2]int {
	return [2]int{m.value(id, snapshot.WorkloadCPULimit), m.value(id, snapshot.WorkloadMemoryLimitBytes)}
}

func noLimits() treetest.Files {
	return treetest.Files{"cpu.max": "max 100000\n", "cpuset.cpus.effective": "0-7\n", "memory.max": "max\n"}
}

func TestLimitsAreEffectiveAndFollowChanges(t *testing.T) {
	m := newMachine(t)
	m.write("", noLimits())
	m.write("team/docker/<id>", noLimits())
	assert.Equal(t, [2]int{snapshot.Unlimited, snapshot.Unlimited}, m.limitsOf("docker/<id>"))

	m.write("team/docker/<id>", treetest.Files{"cpu.max": "400000 100000\n", "memory.max": "4096\n"})
	assert.Equal(t, [2]int{4_000_000, 4096}, m.limitsOf("docker/<id>"))

	m.write("team/docker/<id>", treetest.Files{"cpuset.cpus.effective": "0,2-3\n"})
	assert.Equal(t, [2]int{3_000_000, 4096}, m.limitsOf("docker/<id>"))

	m.write("team", treetest.Files{"cpu.max": "25000 50000\n", "memory.max": "1024\n"})
	assert.Equal(t, [2]int{500_000, 1024}, m.limitsOf("docker/<id>"))
}

func TestV1SpellingsOfNoLimit(t *testing.T) {
	m := newMachine(t)
	m.write("cpu/docker/<id>", treetest.Files{"cpu.cfs_quota_us": "-1\n"})
	for _, huge := range []string{"9223372036854771712\n", "9223372036854710272\n", "18446744073709551615\n"} {
		m.write("memory/docker/<id>", treetest.Files{"memory.limit_in_bytes": huge})
		assert.Equal(t, [2]int{snapshot.Unlimited, snapshot.Unlimited}, m.limitsOf("docker/<id>"), huge)
	}
}

func TestPodDoesNotHoldTheWholeNode(t *testing.T) {
	m := newMachine(t)
	m.write("", noLimits())
	m.write("kubepods", treetest.Files{"memory.max": "4096\n"})
	m.write("kubepods/besteffort/pod<uid>", noLimits())
	assert.Equal(t, [2]int{snapshot.Unlimited, snapshot.Unlimited}, m.limitsOf("kubernetes/<uid>"))
}

func TestLimitOfZeroIsNotNoLimit(t *testing.T) {
	assert.True(t, parseMemoryLimit([]byte("0\n")).binds())
}

func FuzzLimits(f *testing.F) {
	for _, seed := range []string{"max 100000\n", "1 0", "9223372036854775807 1", "-1", "4096\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, l := range []limit{parseMemoryLimit(data), parseCPUMax(data)} {
			require.GreaterOrEqual(t, l.amount, int64(0))
			require.True(t, l.known || !l.binds())
		}
	})
}

func TestPodmanLimitsOneLevelDown(t *testing.T) {
	const scope = "machine.slice/libpod-<id>.scope"
	m := newMachine(t)
	m.write(scope, treetest.Files{"cpu.max": "max 100000\n", "memory.max": "max\n"})
	assert.Equal(t, snapshot.Unlimited, m.value("podman/<id>", snapshot.WorkloadMemoryLimitBytes))

	m.write(scope+"/container", treetest.Files{"cpu.max": "25000 100000\n", "memory.max": "1000\n"})
	assert.Equal(t, snapshot.Whole/4, m.value("podman/<id>", snapshot.WorkloadCPULimit))
	assert.Equal(t, 1000, m.value("podman/<id>", snapshot.WorkloadMemoryLimitBytes))

	m.write(scope+"/container", treetest.Files{"memory.max": "2000\n"})
	assert.Equal(t, 2000, m.value("podman/<id>", snapshot.WorkloadMemoryLimitBytes))
}
