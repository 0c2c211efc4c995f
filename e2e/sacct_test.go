package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
)

// sacctTotals is what is known of a public trace, or of one group in it.
type sacctTotals struct {
	Jobs int     `json:"jobs"`
	GPU  float64 `json:"gpu_seconds"`
	CPU  float64 `json:"cpu_core_seconds"`

	Partitions map[string]sacctTotals `json:"by_partition"`
	Accounts   map[string]sacctTotals `json:"by_account"`
	Users      map[string]sacctTotals `json:"by_user"`
}

func TestPublicSacctExportsGiveTheirKnownTotals(t *testing.T) {
	data := os.Getenv("FLEETLOAD_TESTDATA")
	if data == "" {
		t.Skip("FLEETLOAD_TESTDATA is not set")
	}
	// They were published without their headers.
	for file, header := range map[string]string{
		"fox_2025.sacct": "JobID|JobIDRaw|User|Account|State|Start|End|AveCPU|AveDiskRead|AveDiskWrite|AveRSS|AveVMSize|ElapsedRaw|ExitCode|Layout|" +
			"MaxRSS|MaxVMSize|MinCPU|ReqCPUS|ReqMem|ReqNodes|Reservation|Submit|Suspended|SystemCPU|TimelimitRaw|UserCPU|NodeList|Partition|AllocTRES|Priority|JobName",
		"xdmod_pozidriv.sacct.gz": "JobID|JobIDRaw|Cluster|Partition|QOS|Account|Group|GID|User|UID|Submit|Eligible|Start|End|Elapsed|ExitCode|State|" +
			"NNodes|NCPUS|ReqCPUS|ReqMem|ReqTRES|AllocTRES|Timelimit|NodeList|JobName",
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			name, _, _ := strings.Cut(file, ".")
			expected, err := os.ReadFile(filepath.Join(data, "jobs", "expected", name+".json"))
			require.NoError(t, err)
			want := decode[sacctTotals](t, string(expected))

			var trace io.ReadCloser
			trace, err = os.Open(filepath.Join(data, "jobs", file))
			require.NoError(t, err)
			defer trace.Close()
			if filepath.Ext(file) == ".gz" {
				trace, err = gzip.NewReader(trace)
				require.NoError(t, err)
			}
			a := harness.Serve(t)
			cmd := a.Command("import", "--sacct", "--timezone", "UTC", "-")
			cmd.Stdin = io.MultiReader(strings.NewReader(header+"\n"), trace)
			harness.Output(t, cmd)

			assert.Equal(t, want.Jobs, harness.Call(a, api.ListImports, api.None{})[0].Records)
			assertSacctTotals(t, a, "partition", want.Partitions)
			assertSacctTotals(t, a, "queue", want.Accounts)
			assertSacctTotals(t, a, "user", want.Users)
		})
	}
}

func assertSacctTotals(t *testing.T, a *harness.Aggregator, by string, groups map[string]sacctTotals) {
	t.Helper()
	want, got := map[string]sacctTotals{}, map[string]sacctTotals{}
	for name, group := range groups {
		if group.Jobs = 0; group.CPU > 0 {
			want[name] = group
		}
	}
	for _, row := range harness.Call(a, api.GetUsage, api.UsageInput{By: []string{by}}) {
		name := map[string]*string{"partition": row.Partition, "queue": row.Queue, "user": row.User}[by]
		if cpu := row.Allocated[resource.CPU].Float(); cpu > 0 {
			got[strings.TrimPrefix(*name, "root.")] = sacctTotals{GPU: row.Allocated[resource.GPU].Float(), CPU: cpu}
		}
	}
	require.NotEmpty(t, want)
	assert.Equal(t, want, got, by)
}

func TestSacctTimesAreLocalAndUseComesFromTheSteps(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	cmd := a.Command("import", "--sacct", "-")
	cmd.Env = append(cmd.Env, "TZ=Asia/Tokyo")
	cmd.Stdin = strings.NewReader(`JobID|User|Start|End|AllocTRES|NodeList|TotalCPU|MaxRSS
7|ada|2026-03-01T09:00:00|2026-03-01T10:00:00|cpu=4,mem=8G|n1||
7.batch||2026-03-01T09:00:00|2026-03-01T10:00:00|cpu=4,mem=8G|n1|00:30:00|1G
7.0||2026-03-01T09:00:00|2026-03-01T10:00:00|cpu=4,mem=8G|n1|01:00:00|3G
`)
	harness.Output(t, cmd)

	job := harness.Call(a, api.ListJobs, api.JobsInput{Job: "7"})[0]
	assert.Equal(t, "2026-03-01 00:00:00 +0000 UTC", job.Started.UTC().String())
	assert.Equal(t, new(int64(4<<30)), job.PeakMemoryBytes)
	usage := harness.Call(a, api.GetUsage, api.UsageInput{})[0]
	assert.Equal(t, []api.Decimal{"14400", "5400"}, []api.Decimal{usage.Allocated[resource.CPU], usage.Used[resource.CPU]})
}

func TestAnArraysIDFindsItsTasksAndSuspendedCPUsAreFree(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	cmd := a.Command("import", "--sacct", "-")
	cmd.Stdin = strings.NewReader(`JobID|JobIDRaw|Start|Elapsed|Suspended|AllocTRES
101_1|102|2026-03-01T09:00:00|00:10:00|00:50:00|cpu=1,gres/gpu=1
101_2|101|2026-03-01T09:00:00|00:10:00|00:00:00|cpu=1
1011|1011|2026-03-01T09:00:00|00:10:00|00:00:00|cpu=1
`)
	harness.Output(t, cmd)

	var ids []string
	for _, job := range harness.Call(a, api.ListJobs, api.JobsInput{Job: "101"}) {
		require.Len(t, job.Runs, 1)
		ids = append(ids, job.Runs[0].ID)
	}
	assert.ElementsMatch(t, []string{"101_1", "101_2"}, ids)
	usage := harness.Call(a, api.GetUsage, api.UsageInput{})[0]
	assert.Equal(t, []api.Decimal{"1800", "3600", "3000"}, []api.Decimal{usage.Allocated[resource.CPU], usage.Allocated[resource.GPU], usage.Suspended[resource.GPU]})
}

func TestCutExportsOfOneClusterCountEachHourOnce(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	for _, c := range []struct {
		cluster, start, end string
		want                api.Decimal
	}{
		{"hpc", "12-01", "12-02", "86400"},
		{"hpc", "11-30", "12-02", "172800"},
		{"", "11-30", "12-01", "172800"},
		{"HPC", "12-01", "12-02", "172800"},
	} {
		cmd := a.Command("import", "--sacct", "--cluster", "HPC", "-")
		cmd.Stdin = strings.NewReader("JobID|User|Submit|AllocTRES|Cluster|Start|End\n1|ada|2025-11-30|cpu=1|" + c.cluster + "|2025-" + c.start + "|2025-" + c.end)
		harness.Output(t, cmd)
		usage := harness.Call(a, api.GetUsage, api.UsageInput{})
		require.Len(t, usage, 1)
		assert.Equal(t, c.want, usage[0].Allocated[resource.CPU], c)
	}
}
