package e2e

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/token"
)

var addRelease = flag.String("add-release", "", "write testdata/releases/`VERSION`.tar.gz with the programs as they are")

// The data is old, and must not expire.
var keepForEver = []string{"--keep-raw", "0", "--keep-minutes", "0"}

// release is what an archive has beside the folders data and state.
type release struct {
	AgentToken string
	Node       string // Whose spool is in state.
	Spooled    int
	// The JSON that commands printed, before and after the spool was delivered.
	Stored, Delivered map[string]any
}

func TestTheFoldersOfEveryReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/releases/*.tar.gz")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			dir := t.TempDir()
			harness.Output(t, exec.Command("tar", "-xzf", archive, "--no-same-owner", "-C", dir))
			text, err := os.ReadFile(filepath.Join(dir, "release.json"))
			require.NoError(t, err)
			r := decode[release](t, string(text))
			r.open(t, dir, func(command string, was, is any) any {
				assert.Equal(t, was, withFieldsOf(was, is), command)
				return was
			})
		})
	}
}

// open serves a release's folders, and replaces each of its answers with what a function makes of today's.
func (r *release) open(t *testing.T, dir string, each func(command string, was, is any) any) {
	a := harness.ServeIn(t, filepath.Join(dir, "data"), keepForEver...)
	ask := func(answers map[string]any) {
		for command, was := range answers {
			answers[command] = each(command, was, decode[any](t, harness.Output(t, a.Command(strings.Fields(command+" --format json")...))))
		}
	}
	ask(r.Stored)

	old, err := token.Parse(r.AgentToken)
	require.NoError(t, err)
	old.NATS, old.HTTP = a.Admin.NATS, a.Admin.HTTP
	harness.Start(t, harness.Command(t, "fleetload-agent", "run", "--name", r.Node, "--root", t.TempDir(),
		"--state-dir", filepath.Join(dir, "state"), "--token-file", writeTemp(t, "token", old.Encode())))
	a.AwaitNode(r.Node, "reports", func(api.Node) bool { return true })
	harness.Await(t, "the spool is delivered", func() bool {
		return len(harness.Call(a, api.GetHistory, api.HistoryInput{Filter: api.Filter{Node: r.Node}, Period: api.Period{From: "2000-01-01"}, Step: "raw"})) > r.Spooled
	})
	ask(r.Delivered)
}

// withFieldsOf leaves out of an answer the fields that a later release has added.
func withFieldsOf(was, is any) any {
	switch is := is.(type) {
	case map[string]any:
		old, _ := was.(map[string]any)
		for key := range is {
			if value, ok := old[key]; ok {
				is[key] = withFieldsOf(value, is[key])
			} else {
				delete(is, key)
			}
		}
	case []any:
		old, _ := was.([]any)
		for i := range min(len(old), len(is)) {
			is[i] = withFieldsOf(old[i], is[i])
		}
	}
	return is
}

func TestAddARelease(t *testing.T) {
	if *addRelease == "" {
		t.Skip("give -add-release VERSION")
	}
	const day, merged, unmerged = " --from 2026-03-01 --to 2026-03-02 --timezone UTC", 65, 5
	dir, start := t.TempDir(), time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	shape := sim.Shape{Seed: 1, GPUs: 2, Slots: 2, JobTime: 30 * time.Minute, Interval: time.Minute}
	a := harness.ServeIn(t, filepath.Join(dir, "data"), keepForEver...)
	run := func(args ...string) { harness.Output(t, a.Command(args...)) }
	agent := a.Token("agent")

	run("import", writeTemp(t, "kept.csv", "id,user,queue,nodes,workload,cpu,memory,gpu,started,ended\n"+
		"1,ada,vision,sim-00000,slurm/1,28,200GiB,1,2026-03-01T09:00:00Z,2026-03-01T10:00:00Z\n"))
	run("import", writeTemp(t, "undone.csv", "id,user,cpu,started,ended\n2,bob,1,2026-03-01T09:00:00Z,2026-03-01T10:00:00Z\n"))
	run("import", "undo", "undone.csv")
	harness.Call(a, api.SendRecords, decode[record.Batch](t, `[
		{"kind": "queue", "queue": "vision", "limit": {"gpu": 6}, "updated": "2026-03-01T08:00:00Z"},
		{"kind": "node", "name": "gone", "capacity": {"cpu": 8}, "updated": "2026-03-01T08:00:00Z"},
		{"id": "3", "user": "eve", "resources": {"cpu": 1}, "started": "2026-03-01T09:00:00Z", "updated": "2026-03-01T09:00:00Z"},
		{"id": "3", "user": "eve", "resources": {"cpu": 2}, "started": "2026-03-01T09:00:00Z", "updated": "2026-03-01T09:30:00Z"}]`))
	run("decommission", "gone")

	fleet, err := sim.Connect(agent, shape, 1)
	require.NoError(t, err)
	defer fleet.Close()
	for step := range merged + unmerged {
		require.NoError(t, fleet.Step(t.Context(), start.Add(time.Duration(step)*shape.Interval)))
		if step == merged {
			require.NoError(t, fleet.Settle(t.Context()))
			run("flush", "--merge")
		}
	}
	require.NoError(t, fleet.Settle(t.Context()))
	a.Stop()

	node := sim.NewNode(shape, 1)
	r := release{AgentToken: agent.Encode(), Node: node.Name, Spooled: 5, Stored: map[string]any{}, Delivered: map[string]any{}}
	folder, err := spool.Claim(filepath.Join(dir, "state"), node.Name, "an earlier boot")
	require.NoError(t, err)
	queue, err := spool.Open(folder.Path, math.MaxInt64, zerolog.Nop())
	require.NoError(t, err)
	node.Run = folder.Run
	for step := range r.Spooled {
		s := node.Next(start.Add(time.Duration(step) * shape.Interval))
		msg, err := s.Encode()
		require.NoError(t, err)
		require.NoError(t, queue.Append(spool.Entry{Header: s.Header, Message: msg}))
	}
	queue.Close()
	folder.Release()

	for _, command := range []string{
		"usage --by user,queue" + day, "usage fleet" + day, "queues history --step 1d" + day, "jobs 1", "import list",
		"history sim-00000 --step raw" + day, "history sim-00000 --step 1d" + day,
		"history sim-00000 --gpu 0 --step 15m --from 2026-03-01T09:00Z --to 2026-03-01T10:30Z", "nodes gone",
	} {
		r.Stored[command] = nil
	}
	r.Delivered["usage --by user"+day], r.Delivered["history "+node.Name+" --step raw"+day] = nil, nil
	scratch := t.TempDir()
	require.NoError(t, os.CopyFS(scratch, os.DirFS(dir)))
	r.open(t, scratch, func(command string, _, is any) any {
		require.NotEmpty(t, is, command)
		return is
	})
	text, err := json.Marshal(r)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "release.json"), text, 0o600))
	harness.Output(t, exec.Command("tar", "-czf", "testdata/releases/"+*addRelease+".tar.gz", "-C", dir, "data", "state", "release.json"))
}
