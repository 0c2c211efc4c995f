package e2e

import (
	"encoding/csv"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// simulate sends three nodes' last two hours. Their interval keeps them up for a quarter of an hour.
func simulate(t *testing.T, a *harness.Aggregator, edit func(string, *snapshot.Snapshot)) {
	t.Helper()
	shape := sim.Shape{Seed: 3, GPUs: 4, Slots: 4, JobTime: time.Hour, Interval: 5 * time.Minute}
	fleet, err := sim.Connect(a.Token("agent"), shape, 3)
	require.NoError(t, err)
	defer fleet.Close()
	fleet.Sent = edit
	now := time.Now()
	for at := now.Add(-2 * time.Hour); at.Before(now); at = at.Add(shape.Interval) {
		require.NoError(t, fleet.Step(t.Context(), at))
	}
}

func TestEveryCommandInEveryFormat(t *testing.T) {
	t.Parallel()
	const hostile = "=cmd|'\x1b[2J'\tx"
	a := harness.Serve(t)
	simulate(t, a, func(_ string, s *snapshot.Snapshot) {
		for i := range s.OfKind(snapshot.Workload) {
			s.Facts[i].User = hostile
		}
	})
	job := harness.Call(a, api.ListJobs, api.JobsInput{Filter: api.Filter{Node: "sim-00001"}})[0]

	for _, c := range [][2]string{
		{"status", `3, of which 0 silent and 3 simulated`},
		{"nodes", `sim-00002 +up \(simulated\) +\d+% .* \d / 4 `},
		{"nodes SIM-00001 --since 2h", `PEAK GPU MEM\nsim-00001 [^\n]*%\n$`},
		{"gpus --select rack=r000", `sim-00000 +3 +Simulated GPU 80GB +ok +\d+%`},
		{"jobs --since 2h", `(?s)completed.*running`},
		{"queues", `root\.default +\d+ +0 +\d+ cpu, .* gpu`},
		{"idle --by team,user --min 5m", `TEAM +USER +GPU-HOURS +STRETCHES`},
		{"peak", `3 / 3 +\d+%`},
		{"history --step 30m --since 1h", `% +3\n`},
		{"history --select type=simulated", `NODES OBSERVED`},
		{"history sim-00001 --host", `NETWORK SENT/S`},
		{"history sim-00001 --gpu 2 --step raw", `POWER WATTS`},
		{"history sim-00001 --filesystem /scratch/", `\d+% +[\d.]+ GiB +100%`},
		{"history sim-00001 --workload " + job.Job, `CPU CORES`},
		{"token list", `admin`},
	} {
		command, want := c[0], c[1]
		run := func(format string) string {
			return harness.Output(t, a.Command(append(strings.Fields(command), "--format", format)...))
		}
		table := run("table")
		assert.Regexp(t, want, table, command)
		assert.NotContains(t, table, "\x1b", command)

		records, err := csv.NewReader(strings.NewReader(run("csv"))).ReadAll()
		require.NoError(t, err, command)
		rows, isList := decode[any](t, run("json")).([]any)
		if isList && !strings.HasPrefix(command, "history") { // A minute may pass between the calls.
			assert.Len(t, records, len(rows)+1, command)
		}
		for _, record := range records {
			assert.NotRegexp(t, `(^|\n)=`, strings.Join(record, "\n"), command)
		}
	}
	from := time.Now().Add(-time.Hour).Truncate(time.Minute).Add(20 * time.Second).UTC()
	period := api.Period{From: from.Format(time.RFC3339), To: from.Add(50 * time.Second).Format(time.RFC3339)}
	cut := harness.Call(a, api.GetHistory, api.HistoryInput{Period: period})
	assert.Equal(t, []any{from, 3.0, from.Add(40 * time.Second), 3.0}, []any{cut[0].Time, *cut[0].NodesObserved, cut[1].Time, *cut[1].NodesObserved})
	assert.Equal(t, hostile, *job.User, "JSON keeps text as it is")

	held := resource.Vector{resource.Disk: 0}
	for _, job := range harness.Call(a, api.ListJobs, api.JobsInput{}) {
		held.Add(job.Resources)
	}
	root := harness.Call(a, api.ListQueues, api.QueuesInput{})[0]
	assert.Equal(t, held, root.Allocated)
	assert.Equal(t, 12_000-held[resource.GPU], root.Available[resource.GPU])
}

func TestReportsNameWhatIsInNoTeamAndMembersThatMatchNothing(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--config", writeTemp(t, "fleetload.yaml", "teams: [{name: vision, users: [misspelt]}]\n"))
	simulate(t, a, func(_ string, s *snapshot.Snapshot) {
		for i := range s.OfKind(snapshot.GPU) {
			s.Values[s.Parts[i].Offset+s.Parts[i].Columns.Rank(snapshot.GPUBusy)] = 0
		}
	})
	for _, report := range []string{"usage", "idle"} {
		assert.Regexp(t, `^team,from,.*\n\(no team\),.*\n$`, harness.Output(t, a.Command(report, "--by", "team", "--format", "csv")))
	}
	for _, command := range []string{"status", "usage --format csv", "usage --format json"} {
		printed, err := a.Command(strings.Fields(command)...).CombinedOutput()
		require.NoError(t, err)
		assert.Contains(t, string(printed), "misspelt", command)
	}
}

func TestASiteWithOnlyRecordsIsToldWhatItsFiguresLeaveOut(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--config", writeTemp(t, "fleetload.yaml", "prices: [{resource: gpu, per_hour: 1}]"))
	start, all := time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC), resource.Vector{resource.CPU: resource.Milli, resource.GPU: resource.Milli}
	harness.Call(a, api.SendRecords, record.Batch{
		Nodes: []record.Node{{Name: "n1", Capacity: all}},
		Allocations: []record.Allocation{
			{ID: "1", Resources: all, Started: start, Ended: start.Add(10 * time.Minute)},
			{ID: "2", Nodes: []string{"n1"}, Resources: resource.Vector{resource.GPU: resource.Milli}, Started: time.Now().Add(-time.Minute)},
		},
	})
	for command, want := range map[string]string{
		"usage --month 2026-03 --format csv": `(?s),0\.166667,.*Some hours have no price`,
		"idle":                               `No agent is reporting a GPU`,
		"status":                             `1 more that no agent is reporting`,
		"queues":                             `1 cpu, 0 gpu\n`,
	} {
		printed, err := a.Command(strings.Fields(command)...).CombinedOutput()
		require.NoError(t, err)
		assert.Regexp(t, want, string(printed), command)
	}
	for request, want := range map[[2]string]string{
		{"GET", "usage?from=2026-03-31T12:00:00+01:00"}: `^200 .*"from":"2026-03-31T12:00:00\+01:00"`,
		{"GET", "idle?by=user"}:                         `^400 .*or call idle/totals`,
		{"POST", "usage"}:                               `^405 .*called with GET`,
	} {
		r, err := http.NewRequestWithContext(t.Context(), request[0], "http://"+a.Admin.HTTP+"/api/v1/"+request[1], nil)
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer "+a.Admin.Secret)
		response, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Regexp(t, want, response.Status+string(body))
	}
}

func TestMistakesNameTheCauseAndTheRemedy(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	simulate(t, a, nil)
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"bad.yaml": "listen: 127.0.0.1:0\nkeep_raw: a month\n"})
	for command, want := range map[string]string{
		"nodes --format xml":                       "choose table, json or csv",
		"nodes --since 1h --from 2026-01-01":       "not both",
		"nodes --from 01/02/2026":                  "write dates as 2026-02-01",
		"jobs --from 2026-02-01 --to 2026-01-01":   "must start before it ends",
		"usage --month March":                      "write a month as 2026-03",
		"usage --month last --to 2026-01-01":       "not both",
		"history absent":                           "`fleetload nodes",
		"history --step raw":                       "name a node",
		"history sim-00000 --filesystem /scrach":   `it has ["/" "/scratch"]`,
		"history sim-00000 --gpu 9":                "has no GPU 9",
		"history sim-00000 --since 20d --step 1s":  "a longer step",
		"history sim-00000 --since 60d --step 90s": "in whole minutes",
		"token create --role boss":                 "choose agent, source, reader or admin",
		"token revoke absent":                      "`fleetload token list`",
		"serve --listen 127.0.0.1:0":               "another aggregator is using",
		"serve --keep-raw 1y":                      "such as 10s, 15m, 24h or 30d",
		"serve --keep-minutes 7d":                  "at least the one before",
		"serve --config " + dir + "/bad.yaml":      `bad.yaml:2: keep-raw: "a month" is not a duration`,
	} {
		message := harness.Failure(t, a.Command(strings.Fields(command)...))
		assert.Contains(t, message, want)
		assert.Equal(t, 1, strings.Count(message, "\n"), message)
	}
	taken := harness.Command(t, "fleetload", "serve", "--data-dir", dir, "--listen", a.Admin.NATS, "--http", "127.0.0.1:0")
	assert.Contains(t, harness.Failure(t, taken), "choose another with --listen")
	a.Stop()
	assert.Contains(t, harness.Failure(t, a.Command("status")), "check that `fleetload serve` is running")
}

func TestABackupCarriesEverythingToAnotherFolder(t *testing.T) {
	t.Parallel()
	a, dir := harness.Serve(t), t.TempDir()
	simulate(t, a, nil)
	agent, file := a.Token("agent"), filepath.Join(dir, "backup")
	from, to := time.Now().Add(-3*time.Hour).Format(time.RFC3339), time.Now().Add(-time.Minute).Format(time.RFC3339)
	answers := func(a *harness.Aggregator) (all []string) {
		for _, command := range []string{"history sim-00001 --step raw", "history sim-00001 --gpu 1", "history", "jobs", "peak"} {
			all = append(all, harness.Output(t, a.Command(append(strings.Fields(command), "--from", from, "--to", to, "--format", "csv")...)))
		}
		return all
	}
	want := answers(a)
	harness.Output(t, a.Command("backup", file))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	a.Kill()

	harness.Output(t, harness.Command(t, "fleetload", "restore", file, "--data-dir", filepath.Join(dir, "new")))
	moved := harness.ServeIn(t, filepath.Join(dir, "new"))
	harness.Output(t, moved.Command("flush", "--merge"))
	assert.Equal(t, want, answers(moved))

	writeFiles(t, dir, map[string]string{"token": agent.Encode()})
	startAgent(t, moved, "n1", "--token-file", filepath.Join(dir, "token"), "--aggregator", moved.Admin.NATS)
	moved.AwaitNode("n1", "gets in with its old token", measured)
}
