//go:build e2e

package rigs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// slurmSite is a Slurm cluster and its aggregator.
type slurmSite struct {
	rigs.Slurm
	t          *testing.T
	aggregator *harness.Aggregator
}

func TestSlurm(t *testing.T) {
	s := slurmSite{rigs.StartSlurm(t), t, harness.Serve(t, "--idle-after", "2s")}
	completed := s.Submit("alice", "timeout 2 sha256sum /dev/zero; true", "--licenses", "matlab:2")
	failed := s.Submit("bob", "sleep 1; exit 3", "--job-name", "with|a pipe\nand a line")
	s.Drain()

	source := s.Follow(s.aggregator)
	s.awaitJob(completed, record.Completed)
	s.awaitJob(failed, record.Failed)

	s.waitBehindALimit()
	training := s.holdTwoGPUsAndUseOne()
	outOfMemory := s.Submit("bob", "sleep 1; dd if=/dev/zero of=/dev/null bs=200M count=1", "--mem", "32M")
	assert.Equal(t, record.OutOfMemory, s.awaitJob(outOfMemory, record.Failed).Reason)

	preempted := s.Submit("bob", "sleep 200", "--qos", "low", "--gres", "gpu:1", "--no-requeue")
	requeued := s.Submit("bob", "sleep 200", "--qos", "low", "--gres", "gpu:1", "--requeue")
	s.awaitJob(preempted, record.Running)
	s.awaitJob(requeued, record.Running)
	time.Sleep(6 * time.Second) // Slurm's database loses the start of a run that is requeued sooner, and so its totals.
	s.Submit("alice", "sleep 2", "--qos", "high", "--gres", "gpu:2")
	s.awaitJob(preempted, record.Preempted)
	s.awaitJob(requeued, record.Pending)

	// The source misses a whole run of the requeued job, an array, and the end of the training.
	source.Kill()
	s.Submit("alice", "sleep 2", "--array", "1-3")
	s.Output("scontrol", "update", "job", requeued, "StartTime=now")
	s.Await(requeued, "RUNNING")
	time.Sleep(2 * time.Second)
	s.Output("scancel", training, requeued)
	s.Drain()
	source = s.Follow(s.aggregator)
	runs := s.awaitJob(requeued, record.Killed).Runs
	require.Len(t, runs, 2)
	assert.Equal(t, record.Preempted, runs[0].State)

	// And then the aggregator misses one, which is suspended for a while.
	s.aggregator.Kill()
	missed := s.Submit("bob", "sleep 5", "--cpus-per-task", "2")
	s.Await(missed, "RUNNING")
	s.Output("scontrol", "suspend", missed)
	time.Sleep(3 * time.Second)
	s.Output("scontrol", "resume", missed)
	s.Drain()
	s.aggregator.Restart()
	s.awaitJob(missed, record.Completed)
	s.assertTotalsOfSacct()

	for _, columns := range []string{"ALL", "JobID,User,Account,Start,Elapsed,AllocTRES"} {
		file := filepath.Join(t.TempDir(), "export")
		require.NoError(t, os.WriteFile(file, []byte(s.sacct("--format", columns)), 0o600))
		harness.Output(t, s.aggregator.Command("import", "--sacct", file))
		s.assertTotalsOfSacct()
	}

	s.surviveTheControllersSilence()
	source.Stop()
}

func (s slurmSite) holdTwoGPUsAndUseOne() (job string) {
	job = s.Submit("alice", "echo $$ >training.pid; exec sleep 200", "--gres", "gpu:a100:2")
	assert.Equal(s.t, "root.science.physics", s.awaitJob(job, record.Running).Queue)
	pid := s.Output("sh", "-c", "until [ -s /run/jobs/training.pid ]; do sleep 0.1; done; cat /run/jobs/training.pid")
	agent := s.aggregator.AgentCommand("--interval", "500ms")
	agent.Env = append(agent.Env, "LD_LIBRARY_PATH="+nvmltest.Build(s.t, nvmltest.OneUnused), nvmltest.PIDEnv+"="+pid)
	s.Watch(agent)

	var idle []api.IdleStretch
	harness.Await(s.t, "a GPU is idle", func() bool {
		idle = rows[api.IdleStretch](s.t, s.aggregator, "idle")
		return len(idle) > 0
	})
	require.Len(s.t, idle, 1)
	assert.Equal(s.t, api.Holder{Job: job, ID: job, Cluster: "rig", Queue: "root.science.physics", User: new("alice")}, idle[0].Holder)
	assert.Equal(s.t, nvmltest.UUID(1), idle[0].UUID)
	assert.Len(s.t, rows[api.Job](s.t, s.aggregator, "jobs"), 1, "the agent's workload and the source's record are one job")
	return job
}

func (s slurmSite) waitBehindALimit() {
	job := s.Submit("bob", "true", "--gres", "gpu:3")
	harness.Await(s.t, "the job has a reason to wait", func() bool { return s.awaitJob(job, record.Pending).Reason == "AssocGrpGRES" })
	queues := rows[api.Queue](s.t, s.aggregator, "queues")
	i := slices.IndexFunc(queues, func(q api.Queue) bool { return q.Queue == "root.science.biology" })
	require.GreaterOrEqual(s.t, i, 0)
	assert.Equal(s.t, []int64{3000, 2000}, []int64{queues[i].Pending[resource.GPU], queues[i].Limit[resource.GPU]})
	s.Output("scancel", job)
	s.awaitJob(job, record.Killed)
}

func (s slurmSite) surviveTheControllersSilence() {
	job := s.Submit("alice", "sleep 200", "--gres", "gpu:1")
	s.awaitJob(job, record.Running)
	s.Output("scontrol", "suspend", job)
	held := s.awaitJob(job, record.Suspended).Resources
	assert.Equal(s.t, []int64{0, 1000}, []int64{held[resource.CPU], held[resource.GPU]})

	s.Output("scontrol", "shutdown", "slurmctld")
	harness.Await(s.t, "status shows the error", func() bool {
		return strings.Contains(harness.Call(s.aggregator, api.GetStatus, api.None{}).Sources[0].LastError, "Unable to contact slurm controller")
	})
	assert.Zero(s.t, harness.Call(s.aggregator, api.ListJobs, api.JobsInput{Job: job})[0].Ended)
}

func (s slurmSite) awaitJob(id string, state record.State) (job api.Job) {
	s.t.Helper()
	client := api.NewClient(s.aggregator.Admin)
	defer client.Close()
	harness.Await(s.t, "job "+id+" is "+string(state), func() bool {
		jobs, err := api.ListJobs.Call(s.t.Context(), client, api.JobsInput{Job: id, Whose: api.Whose{Cluster: "rig"}})
		if err != nil || len(jobs) != 1 {
			return false
		}
		job = jobs[0]
		return job.State == string(state)
	})
	return job
}

func (s slurmSite) sacct(args ...string) string {
	return s.Output(append([]string{"sacct", "--allusers", "--duplicates", "--parsable2", "--starttime", "now-1hour"}, args...)...)
}

var tresPair = regexp.MustCompile(`(?:^|,)(cpu|mem|gres/gpu|license/matlab)=(\d+)`)

// assertTotalsOfSacct compares each user's allocated seconds with the sums of sacct's own figures.
func (s slurmSite) assertTotalsOfSacct() {
	s.t.Helper()
	names := map[string]resource.Name{"cpu": resource.CPU, "mem": resource.Memory, "gres/gpu": resource.GPU, "license/matlab": "license/matlab"}
	want, got := map[string]float64{}, map[string]float64{}
	for line := range strings.Lines(s.sacct("--allocations", "--noheader", "--noconvert", "--format", "User,ElapsedRaw,AllocTRES,Suspended")) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		suspended, err := strconv.ParseFloat(strings.TrimPrefix(fields[3], "00:00:"), 64)
		require.NoError(s.t, err)
		for _, pair := range tresPair.FindAllStringSubmatch(fields[2], -1) {
			amount, _ := strconv.ParseFloat(pair[2], 64)
			seconds, _ := strconv.ParseFloat(fields[1], 64)
			if pair[1] != "cpu" {
				seconds += suspended
			}
			if pair[1] == "mem" {
				amount *= 1 << 20
			}
			want[fields[0]+" "+string(names[pair[1]])] += amount * seconds
		}
	}
	for _, row := range harness.Call(s.aggregator, api.GetUsage, api.UsageInput{By: []string{"user"}}) {
		for name, seconds := range row.Allocated {
			if seconds.Float() > 0 {
				got[*row.User+" "+string(name)] = seconds.Float()
			}
		}
	}
	require.Len(s.t, want, 7)
	assert.Equal(s.t, want, got)
}
