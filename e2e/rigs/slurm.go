package rigs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

// Slurm is a box with the cluster "rig": the node node1, in the partition main,
// with 8 CPUs, 2 GiB, 4 GPUs of type a100 and 5 matlab licences.
//
// The user alice has the account physics, and bob has biology, which may hold
// 2 GPUs. Both are under science. The QoS high preempts low. Jobs run in /run/jobs.
type Slurm struct {
	*Box
	bin string // Commands that run Slurm's own in the box.
}

// StartSlurm returns once the node takes jobs.
func StartSlurm(tb testing.TB) Slurm {
	tb.Helper()
	s := Slurm{Box: up(tb, "slurm.sh"), bin: tb.TempDir()}
	for _, name := range []string{"sacct", "sacctmgr", "scontrol", "squeue"} {
		script := fmt.Sprintf("#!/bin/sh\nexec bash '%s' exec '%s' /usr/bin/%s \"$@\"\n", s.script, s.dir, name)
		require.NoError(tb, os.WriteFile(filepath.Join(s.bin, name), []byte(script), 0o755))
	}
	return s
}

// Follow starts a source that reports the cluster to an aggregator every second.
func (s Slurm) Follow(a *harness.Aggregator) *harness.Process {
	s.tb.Helper()
	file := filepath.Join(s.tb.TempDir(), "token")
	require.NoError(s.tb, os.WriteFile(file, []byte(a.Token("source").Encode()), 0o600))
	cmd := harness.Command(s.tb, "fleetload", "source", "slurm", "--token-file", file, "--interval", "1s")
	cmd.Env = append(cmd.Env, "PATH="+s.bin+":"+os.Getenv("PATH"))
	return harness.Start(s.tb, cmd)
}

// Submit queues a shell script as a user, with flags for sbatch, and returns the job's id.
func (s Slurm) Submit(user, script string, flags ...string) string {
	s.tb.Helper()
	return s.Output(slices.Concat(
		[]string{"runuser", "-u", user, "--", "sbatch", "--parsable", "--chdir", "/run/jobs", "--time", "5"}, flags,
		[]string{"--wrap", script},
	)...)
}

// Await returns once a job is in a state, as squeue names it, such as RUNNING.
func (s Slurm) Await(job, state string) {
	s.tb.Helper()
	harness.Await(s.tb, "job "+job+" is "+state, func() bool {
		return s.Output("squeue", "--noheader", "--states", "all", "--jobs", job, "--format", "%T") == state
	})
}

// Drain returns once every job has ended, and the accounting database knows it.
func (s Slurm) Drain() {
	s.tb.Helper()
	harness.Await(s.tb, "every job has ended", func() bool {
		ends := strings.Fields(s.Output("squeue", "--noheader", "--states", "all", "--format", "%A|%e|%P"))
		stored := strings.Fields(s.Output("sacct", "--allusers", "--duplicates", "--allocations", "--parsable2",
			"--state", "CA,CD,F,OOM,PR,TO", "--starttime", "now-1day", "--endtime", "now", "--format", "JobIDRaw,End,Partition"))
		return !slices.ContainsFunc(ends, func(end string) bool { return !slices.Contains(stored, end) })
	})
}
