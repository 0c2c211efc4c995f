package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// replay answers with what a real cluster printed, in which ¦ stands for the delimiter.
type replay struct {
	replies map[string]string
	asked   []string // Each question, by the name of its reply.
	last    map[string]string
	failing string
}

func captured(t testing.TB) *replay {
	r := &replay{replies: map[string]string{}, last: map[string]string{}}
	files, err := filepath.Glob("testdata/22.05/*")
	require.NoError(t, err)
	for _, file := range files {
		r.replies[filepath.Base(file)] = contents(t, file)
	}
	return r
}

func contents(t testing.TB, file string) string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

var delimiterSyntax = regexp.MustCompile(`~\w{6}`)

func (r *replay) run(_ context.Context, read func(io.Reader) error, command ...string) error {
	name := map[string]string{"squeue": "queue", "sacct": "ended"}[command[0]]
	if i := slices.Index(command, "show"); i > 0 {
		name = command[i+1]
	} else if command[1] == "--version" {
		name = "version"
	}
	r.asked, r.last[name] = append(r.asked, name), strings.Join(command, " ")
	if name == r.failing {
		return errors.New(name + " failed")
	}
	return read(strings.NewReader(strings.ReplaceAll(r.replies[name], "¦", delimiterSyntax.FindString(r.last[name]))))
}

func (r *replay) edit(t *testing.T, name, old, replacement string) {
	require.Contains(t, r.replies[name], old)
	r.replies[name] = strings.ReplaceAll(r.replies[name], old, replacement)
}

func (r *replay) scheduler() *scheduler {
	return &scheduler{run: r.run, order: gpuOrder{name: pciOrder}}
}

func poll(t *testing.T, s *scheduler) record.Batch {
	t.Helper()
	b, err := s.Poll(t.Context(), time.Unix(1798890000, 0))
	require.NoError(t, err)
	for i := range b.Allocations {
		require.NoError(t, b.Allocations[i].Normalize())
	}
	return b
}

func find(t *testing.T, jobs []record.Allocation, id string, state record.State) record.Allocation {
	t.Helper()
	i := slices.IndexFunc(jobs, func(a record.Allocation) bool { return a.ID == id && a.State == state })
	require.GreaterOrEqual(t, i, 0, "no %s record of job %s", state, id)
	return jobs[i]
}

func vector(t testing.TB, text string) resource.Vector {
	v, err := resource.ParseVector(text)
	require.NoError(t, err)
	return v
}

func summaries(jobs []record.Allocation) (all []string) {
	for _, a := range jobs {
		all = append(all, strings.TrimSpace(fmt.Sprint(a.ID, " ", a.State, " ", a.Reason)))
	}
	return all
}

func TestAPollOfARealCluster(t *testing.T) {
	s := captured(t).scheduler()
	name, err := s.Cluster(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "rig", name)

	b := poll(t, s)
	assert.Equal(t, []record.Queue{
		{Queue: "root"},
		{Queue: "root.science"},
		{Queue: "root.science.biology", Limit: vector(t, "gpu=2")},
		{Queue: "root.science.physics"},
		{Queue: "root.science.physics", User: "alice", Limit: vector(t, "memory=1536Mi")},
		{Queue: "root", Partition: "main", Limit: vector(t, "cpu=7")},
	}, b.Queues)
	assert.Equal(t, []record.Node{
		{Name: "node1", State: record.Up, Capacity: vector(t, "cpu=8,memory=2Gi,gpu=4"), GPUModel: "a100", Partitions: []string{"main"}},
	}, b.Nodes)
	assert.ElementsMatch(t, []string{
		"1 failed out_of_time", "2_2 killed requeued", "2_2 killed cancelled", "2_8 killed cancelled", "2_[8-9,13-20%2] killed cancelled",
		"3+0 killed cancelled", "3+1 killed cancelled", "5 killed cancelled", "16 running", "17 running", "17 suspended",
		"18_1 running", "18_2 pending JobArrayTaskLimit", "18_3 pending JobArrayTaskLimit",
		"19 failed out_of_memory", "20 killed requeued", "20 pending BeginTime",
	}, summaries(b.Allocations))

	at := func(seconds int64) time.Time { return time.Unix(1798899000+seconds, 0).UTC() }
	assert.Equal(t, record.Allocation{
		ID: "17", Job: "17", Name: "paused", Queue: "root.science.biology", User: "bob", Partition: "main", Labels: map[string]string{"qos": "normal"},
		State: record.Suspended, Resources: vector(t, "memory=128Mi,gpu=1"), GPUModel: "a100", Workload: "slurm/17",
		Nodes: []string{"node1"}, PerNode: map[string]record.Share{"node1": {Devices: []string{"2"}}},
		Submitted: at(113), Started: at(113), Updated: at(118), TimeLimit: record.Seconds(5 * time.Minute),
	}, find(t, b.Allocations, "17", record.Suspended))

	odd := find(t, b.Allocations, "16", record.Running)
	assert.Equal(t, "two\nJobId=77 lines|x", odd.Name)
	assert.Equal(t, vector(t, "cpu=1,memory=128Mi,gpu=2,license/matlab=1"), odd.Resources)
	assert.Equal(t, "slurm/21", find(t, b.Allocations, "18_1", record.Running).Workload)
	assert.Zero(t, find(t, b.Allocations, "5", record.Killed).Started)

	requeued := find(t, b.Allocations, "20", record.Killed)
	assert.Equal(t, vector(t, "cpu=0.099"), requeued.MeanUse)
	assert.Equal(t, vector(t, "memory=4096000"), requeued.PeakUse)
}

func TestWhatSeldomChangesIsNotAskedAtEachPoll(t *testing.T) {
	r := captured(t)
	s := r.scheduler()
	first := poll(t, s)
	r.asked = nil
	assert.Equal(t, first, poll(t, s))
	assert.Equal(t, []string{"nodes", "queue", "ended"}, r.asked)

	r.replies["associations"] += "chemistry|science|||\n"
	r.edit(t, "queue", "physics¦main¦normal¦RUNNING¦None¦1798899112", fmt.Sprint("chemistry¦main¦normal¦RUNNING¦None¦", time.Now().Unix()))
	assert.Equal(t, "root.science.chemistry", find(t, poll(t, s).Allocations, "16", record.Running).Queue, "a new account is looked up at once")
}

func TestAnyFailedCommandFailsThePoll(t *testing.T) {
	for name := range captured(t).replies {
		r := captured(t)
		r.failing = name
		_, err := r.scheduler().Poll(t.Context(), time.Time{})
		require.ErrorContains(t, err, name+" failed")
	}
	for name, want := range map[string]string{"config": "no settings", "nodes": "lists none", "associations": "no accounts", "queue": "none of its rows"} {
		r := captured(t)
		r.replies[name] = "something else\n"
		_, err := r.scheduler().Poll(t.Context(), time.Time{})
		require.ErrorContains(t, err, want)
	}
}

func TestAJobThatCannotBeReadIsNotTakenToBeGone(t *testing.T) {
	r := captured(t)
	r.edit(t, "queue", "SUSPENDED", "NEWFANGLED")
	b, err := r.scheduler().Poll(t.Context(), time.Time{})
	require.NoError(t, err)
	assert.Contains(t, b.Allocations, record.Allocation{ID: "17"})
	find(t, b.Allocations, "16", record.Running)
}

func TestWithoutADatabaseEndsComeFromTheController(t *testing.T) {
	r := captured(t)
	r.edit(t, "config", "accounting_storage/slurmdbd", "accounting_storage/none")
	b := poll(t, r.scheduler())
	assert.NotContains(t, r.asked, "ended")
	assert.NotContains(t, r.asked, "associations")
	oom := find(t, b.Allocations, "19", record.Failed)
	assert.Equal(t, []string{"biology", record.OutOfMemory}, []string{strings.TrimPrefix(oom.Queue, "root."), oom.Reason})
}

func TestGPUsThatAccountingLeavesOutAreStillCounted(t *testing.T) {
	r := captured(t)
	r.edit(t, "nodes", ",gres/gpu=4,gres/gpu:a100=4", "")
	r.edit(t, "queue", ",gres/gpu=1,gres/gpu:a100=1", "")
	b := poll(t, r.scheduler())
	assert.Equal(t, vector(t, "cpu=8,memory=2Gi,gpu=4"), b.Nodes[0].Capacity)
	assert.Equal(t, vector(t, "cpu=1,memory=128Mi,gpu=1"), find(t, b.Allocations, "17", record.Running).Resources)
}

func TestFromRelease2605AJobClaimsItsSLUID(t *testing.T) {
	r := captured(t)
	r.replies["version"] = "slurm 26.05.2\n"
	r.edit(t, "queue", "¦\n", "¦s0123456789ABC¦\n")
	r.edit(t, "ended", "¦\n", "¦sCBA9876543210¦\n")
	b := poll(t, r.scheduler())
	assert.Contains(t, r.last["queue"], ",Sluid:")
	assert.Contains(t, r.last["ended"], ",OriginalSLUID")
	task := find(t, b.Allocations, "18_1", record.Running)
	assert.Equal(t, []string{"slurm/s0123456789ABC", "21"}, []string{task.Workload, task.Job})
	assert.Equal(t, "slurm/sCBA9876543210", find(t, b.Allocations, "19", record.Failed).Workload)
}

func TestTheEndOfARunSaysForHowLongItWasSuspended(t *testing.T) {
	r := captured(t)
	r.edit(t, "ended", "1798898478¦00:00:00¦00:05:00", "1798898478¦00:01:30¦00:05:00")
	jobs := poll(t, r.scheduler()).Allocations
	assert.Equal(t, 90*time.Second, new(find(t, jobs, "1", record.Failed)).SuspendedFor())
	assert.Equal(t, map[string]string{"qos": "normal"}, find(t, jobs, "19", record.Failed).Labels)
}

func TestAResizedJobBeginsARunAfterItsLast(t *testing.T) {
	r := captured(t)
	r.replies["queue"] = "9¦9¦bob¦biology¦main¦normal¦RUNNING¦None¦1798899000¦1798899010¦1798899900¦1798899100¦2:00¦15:00¦cpu=1¦n1¦shrunk¦\n"
	r.replies["ended"] = "9¦9¦bob¦biology¦main¦normal¦RESIZING¦1798899000¦1798899010¦1798899100¦00:00:00¦00:15:00¦cpu=2¦cpu=2¦n[1-2]¦00:00:00¦¦¦shrunk¦\n"
	jobs := poll(t, r.scheduler()).Allocations
	before, after := find(t, jobs, "9", record.Completed), find(t, jobs, "9", record.Running)
	assert.Equal(t, before.Ended, after.Started)
	assert.True(t, after.Updated.After(before.Updated))
}

func TestARunThatWasRequeuedWithinSeconds(t *testing.T) {
	const (
		startless = "9¦9¦bob¦biology¦main¦low¦PREEMPTED¦1798899000¦None¦1798899003¦00:00:00¦00:05:00¦cpu=1¦cpu=1¦n1¦00:00:00¦¦¦brief¦\n"
		nameless  = "9¦9¦bob¦biology¦¦¦PREEMPTED¦1798899000¦1798899001¦1798899003¦00:00:00¦¦cpu=1¦¦n1¦00:00:00¦¦¦allocation¦\n"
		step      = "9.batch¦9.batch¦¦biology¦¦¦CANCELLED¦1798899001¦1798899001¦1798899004¦00:00:00¦¦cpu=1¦¦n1¦00:01.000¦¦¦batch¦\n"
	)
	for _, ended := range []string{startless + step, nameless + step + startless, startless + nameless + step} {
		r := captured(t)
		r.replies["queue"] = "9¦9¦bob¦biology¦main¦low¦COMPLETING¦None¦1798899004¦1798899003¦1798899303¦N/A¦0:00¦5:00¦cpu=1¦n1¦brief¦\n"
		r.replies["ended"] = ended
		jobs := poll(t, r.scheduler()).Allocations
		require.Len(t, jobs, 1)
		a := jobs[0]
		assert.Equal(t, []any{"brief", "main", []string{"n1"}, 2 * time.Second, vector(t, "cpu=0.5")}, []any{a.Name, a.Partition, a.Nodes, a.Ended.Sub(a.Started), a.MeanUse})
	}
}

func TestATaskWhoseStartHasNotReachedTheDatabaseCountsOnce(t *testing.T) {
	r := captured(t)
	r.replies["queue"] = "8_1¦9¦bob¦biology¦main¦low¦COMPLETED¦None¦1798899000¦1798899001¦1798899003¦N/A¦0:02¦5:00¦cpu=1¦n1¦brief¦\n"
	r.replies["ended"] = "9¦9¦bob¦biology¦¦¦COMPLETED¦1798899000¦1798899001¦1798899003¦00:00:00¦¦cpu=1¦¦n1¦00:00:00¦¦¦allocation¦\n"
	assert.Equal(t, []string{"8_1 completed"}, summaries(poll(t, r.scheduler()).Allocations))
}

func TestAJobOnSeveralNodes(t *testing.T) {
	const details = "JobId=9 JobName=wide\n" +
		"     Nodes=n[1-2] CPU_IDs=0-3 Mem=1024 GRES=gpu:a100:2(IDX:0,3),shard:0\n" +
		"     Nodes=n3 CPU_IDs=0,2 Mem=512 GRES=gpu:a100:1(IDX:1)\n"
	wide := func(details, order, model string) record.Allocation {
		r := captured(t)
		r.replies["jobs"], r.replies["nodes"] = details, "NodeName=n3 Gres=gpu:"+model+":4(S:0-1) CfgTRES=cpu=8,gres/gpu=4\n"
		r.replies["queue"] = "9¦9¦bob¦biology¦main¦normal¦RUNNING¦None¦1798899000¦1798899010¦1798899900¦N/A¦2:00¦15:00¦" +
			"cpu=10,mem=2560M,gres/gpu=5,license/matlab=1¦n[1-3]¦wide¦\n"
		s := r.scheduler()
		require.NoError(t, s.order.Set(order))
		return find(t, poll(t, s).Allocations, "9", record.Running)
	}
	a := wide(details, "pci", "a100")
	assert.Equal(t, []resource.Vector{
		vector(t, "cpu=4,memory=1Gi,gpu=2,license/matlab=1"), vector(t, "cpu=4,memory=1Gi,gpu=2"), vector(t, "cpu=2,memory=512Mi,gpu=1"),
	}, a.On())
	for order, want := range map[string][]string{"pci": {"0", "3"}, "files": {"/dev/nvidia0", "/dev/nvidia3"}, "1, 0, 3, 2": {"1", "2"}, "none": nil} {
		assert.Equal(t, want, wide(details, order, "a100").PerNode["n1"].Devices, order)
	}
	assert.Equal(t, "a100=4,t4=1", wide(strings.Replace(details, "a100:1", "t4:1", 1), "pci", "t4").GPUModel)
	assert.Empty(t, wide(details, "pci", "1g.5gb").PerNode["n3"].Devices, "indexes mean nothing under MIG")
	assert.Empty(t, wide(details+details, "pci", "a100").PerNode, "another job's name may forge lines")
	assert.Nil(t, wide(strings.Replace(details, "0,2", "0-7", 1), "pci", "a100").PerNode["n3"].Resources, "the parts must add up")
	for _, order := range []string{"", "bus", "0,0", "0-999"} {
		require.Error(t, new(gpuOrder).Set(order), order)
	}
}

func TestNodeStates(t *testing.T) {
	for state, want := range map[string]record.NodeState{
		"IDLE+CLOUD+POWERED_DOWN": record.Up, "MIXED+DYNAMIC_NORM": record.Up, "MIXED+DRAIN": record.Drained, "IDLE+MAINTENANCE+RESERVED": record.Drained,
		"DOWN*": record.Down, "IDLE*+DRAIN": record.Down, "IDLE+DRAIN+NOT_RESPONDING": record.Down,
	} {
		n, err := parseNode("NodeName=n1 MemSpecLimit=512 State=" + state + " CfgTRES=cpu=2,mem=1.50G Reason=bad fan [left] [root@1798899000] Comment=x")
		require.NoError(t, err)
		assert.Equal(t, record.Node{Name: "n1", State: want, Reason: "bad fan [left]", Capacity: vector(t, "cpu=2,memory=1Gi")}, n, state)
	}
}

func TestNodesOfOtherSites(t *testing.T) {
	data := os.Getenv("FLEETLOAD_TESTDATA")
	if data == "" {
		t.Skip("FLEETLOAD_TESTDATA is not set")
	}
	r := captured(t)
	r.replies["nodes"] = contents(t, filepath.Join(data, "tools/slurm/slurm-24.11.7/scontrol_nodes.txt"))
	nodes := poll(t, r.scheduler()).Nodes
	require.Len(t, nodes, strings.Count(r.replies["nodes"], "NodeName="))
	assert.Equal(t, record.Node{Name: "na1", State: record.Up, Capacity: vector(t, "cpu=32,memory=15867Mi"), Partitions: []string{"cpu", "debug", "high"}}, nodes[0])

	fields := strings.Fields(contents(t, filepath.Join(data, "tools/slurm/slurm-25.11.2/node_detail_gres_multitype.txt")))
	configured := parseGRES(fields[6])
	assert.Equal(t, vector(t, "gpu=4"), configured.amounts)
	assert.Equal(t, "model_a=2,model_b=2", configured.model())
	assert.Equal(t, []string{"2"}, indexes(fields[7]))
}

func TestCommandsRunWithoutTheCallersFilters(t *testing.T) {
	t.Setenv("SQUEUE_USERS", "me")
	t.Setenv("SLURM_TIME_FORMAT", "relative")
	s := scheduler{run: runCommand}
	lines, err := s.lines(t.Context(), "sh", "-c", `echo "$SQUEUE_USERS|$SLURM_TIME_FORMAT|$TZ"`)
	require.NoError(t, err)
	assert.Equal(t, []string{"|%s|UTC"}, lines)

	_, err = s.lines(t.Context(), "sh", "-c", "echo half; echo 'Unable to contact slurm controller' >&2; exit 1")
	require.EqualError(t, err, "sh failed: Unable to contact slurm controller")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = s.lines(ctx, "sleep", "600")
	require.ErrorContains(t, err, "did not answer in time")
}

func FuzzPoll(f *testing.F) {
	r := captured(f)
	names := []string{"nodes", "queue", "ended", "associations", "partitions", "qos", "jobs"}
	for i, name := range names {
		f.Add(uint8(i), r.replies[name])
	}
	f.Fuzz(func(t *testing.T, which uint8, reply string) {
		r := captured(t)
		r.replies[names[int(which)%len(names)]] = reply
		if b, err := r.scheduler().Poll(t.Context(), time.Time{}); err == nil {
			require.NotEmpty(t, b.Nodes)
		}
	})
}
