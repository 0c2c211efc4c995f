package workload

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/host/treetest"
)

func TestOwners(t *testing.T) {
	m := newMachine(t)
	treetest.Write(t, m.root, treetest.Files{
		"etc/passwd":    "root:x:0:0::/:\nada:x:7:100::/:\n",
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
		"user/0": "root", "user/1": "1", "podman/<id>": "", "docker/<id2>": "ada", "slurm/1": "ada", "slurm/2": "",
	} {
		assert.Equal(t, want, m.read()[expand(id)].User, id)
	}

	m.write("slurmstepd.scope/job_2/step_0/user/task_0", treetest.Files{"cgroup.procs": "1\n"})
	assert.Equal(t, "root", m.read()["slurm/2"].User)
	m.write("slurmstepd.scope/job_2/step_0/user/task_0", treetest.Files{"cgroup.procs": "2\n"})
	assert.Equal(t, "ada", m.read()["slurm/2"].User)
}

func TestHungNameLookUpIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan string)
		var calls atomic.Int32
		n := newNames("/")
		n.lookup = func(string) string {
			calls.Add(1)
			return <-answers
		}
		resolved := func() string {
			uids := []string{"7"}
			n.resolve(t.Context(), uids)
			return uids[0]
		}

		start := time.Now()
		assert.Equal(t, "7", resolved())
		assert.Equal(t, "7", resolved())
		assert.Equal(t, namePatience, time.Since(start))

		answers <- "ada"
		synctest.Wait()
		assert.Equal(t, "ada", resolved())
		assert.EqualValues(t, 1, calls.Load())

		time.Sleep(2 * nameLifetime)
		close(answers) // Now every look-up fails.
		assert.Equal(t, "ada", resolved())
		assert.EqualValues(t, 2, calls.Load())
	})
}
