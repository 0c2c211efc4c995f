package e2e

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
)

// traceRow is a row of a public trace, or of the file that it is converted to.
type traceRow map[string]string

// publicTrace says how to import a trace. The SWIM traces are not among them,
// since they have neither durations nor resources.
type publicTrace struct {
	files   string // A pattern.
	origin  int64  // The Unix time from which its times count.
	read    func(*testing.T, io.Reader) []traceRow
	convert func(in traceRow, at func(seconds ...string) string) traceRow
	by      map[string]string // The grouping of `usage` for each of the expected breakdowns.
}

const someMonday = 1609718400 // For traces that do not say when they began.

var publicTraces = []publicTrace{
	{
		files: "fau_*.csv", read: readTraceCSV, by: map[string]string{"by_partition": "partition", "by_user": "user", "by_project": "queue"},
		convert: func(in traceRow, at func(...string) string) traceRow {
			return traceRow{
				"id": in["job_id"], "partition": in["partition"], "user": in["user"], "queue": in["project"], "state": in["state"], "time_limit": in["walltime"],
				"cpu": in["num_hwthreads"], "gpu": in["num_gpus"], "started": in["start_time"], "ended": at(in["start_time"], in["duration"]),
			}
		},
	},
	{
		files: "itp_cluster*", origin: someMonday, read: readTraceCSV, by: map[string]string{"by_num_gpu": "partition"},
		convert: func(in traceRow, at func(...string) string) traceRow {
			return traceRow{
				"id": in["job_id"], "partition": in["num_gpu"], "gpu": in["num_gpu"],
				"started": at(in["submission_time"]), "ended": at(in["submission_time"], in["duration"]),
			}
		},
	},
	{
		files: "nasa_ipsc.swf.gz", origin: 749458803, read: readTraceSWF, by: map[string]string{"by_user": "user", "by_group": "partition", "by_queue": "queue"},
		convert: func(in traceRow, at func(...string) string) traceRow {
			return traceRow{"id": in["1"], "user": in["12"], "partition": in["13"], "queue": in["15"], "cpu": in["5"], "started": at(in["2"]), "ended": at(in["2"], in["4"])}
		},
	},
	{
		files: "openb_pods.csv.gz", origin: someMonday, read: readTraceCSV, by: map[string]string{"by_qos": "queue", "by_phase": "partition"},
		convert: func(in traceRow, at func(...string) string) traceRow {
			count, _ := strconv.Atoi(in["num_gpu"])
			share, _ := strconv.Atoi(in["gpu_milli"])
			return traceRow{
				"id": in["name"], "queue": in["qos"], "partition": in["pod_phase"], "cpu": in["cpu_milli"] + "m", "memory": in["memory_mib"] + "Mi",
				"gpu": strconv.Itoa(count*share) + "m", "resource.whole_gpu": in["num_gpu"],
				"submitted": at(in["creation_time"]), "started": at(in["scheduled_time"]), "ended": at(in["deletion_time"]),
			}
		},
	},
	{
		files: "surf_jobs.csv.gz", read: readTraceCSV,
		convert: func(in traceRow, at func(...string) string) traceRow {
			return traceRow{"id": in["id"], "cpu": in["cpu_count"], "started": in["submission_time"], "ended": at(in["submission_time"], in["duration"])}
		},
	},
	{
		files: "rumen_2jobs2min.json.gz", read: readTraceRumen, by: map[string]string{"by_job": "pipeline", "by_user": "user", "by_queue": "queue"},
		convert: func(in traceRow, _ func(...string) string) traceRow { return in },
	},
}

func TestPublicTracesGiveTheirExpectedTotals(t *testing.T) {
	dir := publicData(t, "jobs")
	t.Parallel()
	a := harness.Serve(t)
	for _, trace := range publicTraces {
		files, err := filepath.Glob(filepath.Join(dir, trace.files))
		require.NoError(t, err)
		require.NotEmpty(t, files, trace.files)
		for _, file := range files {
			name, _, _ := strings.Cut(filepath.Base(file), ".")
			t.Run(name, func(t *testing.T) {
				var rows []traceRow
				for _, row := range trace.read(t, openTrace(t, file)) {
					rows = append(rows, trace.convert(row, trace.at))
				}
				cmd := a.Command("import", "-", "--cluster", name, "--format", "json")
				cmd.Stdin = asCSV(t, rows)
				imported := decode[struct{ New float64 }](t, harness.Output(t, cmd))

				want := expectedTotals(t, dir, name)
				assert.Equal(t, cmp.Or(want["containers"], want["jobs"]), any(imported.New))
				trace.checkTotals(t, a, name, want)
				trace.checkPeaks(t, a, name, want)
			})
		}
	}
}

// at adds up a trace's times. A time that is missing stays so.
func (p publicTrace) at(times ...string) string {
	sum := p.origin
	for _, text := range times {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return text
		}
		sum += n
	}
	return strconv.FormatInt(sum, 10)
}

func (p publicTrace) checkTotals(t *testing.T, a *harness.Aggregator, cluster string, want map[string]any) {
	check := func(by string, groups map[string]any) {
		rows := harness.Call(a, api.GetUsage, api.UsageInput{Whose: api.Whose{Cluster: cluster}, By: []string{by}})
		require.Len(t, rows, len(groups), by)
		for _, row := range rows {
			name := strings.TrimPrefix(**row.Names()[slices.Index(api.Groupings[:], by)], "root.")
			require.Contains(t, groups, name)
			want := groups[name].(map[string]any)
			assert.Equal(t, cmp.Or(want["containers"], want["jobs_started"]), any(float64(row.Started)), "%s %s", by, name)
			for key, r := range map[string]resource.Name{
				"cpu_core_seconds": resource.CPU, "gpu_seconds": resource.GPU, "whole_gpu_seconds": "whole_gpu", "container_seconds": "container",
			} {
				seconds, given := want[key].(float64)
				if given || r == resource.CPU || r == resource.GPU {
					assert.InDelta(t, seconds, row.Allocated[r].Float(), 1e-4, "%s of %s %s", key, by, name)
				}
			}
		}
	}
	check("cluster", map[string]any{cluster: want})
	for key, groups := range want {
		if strings.HasPrefix(key, "by_") {
			require.Contains(t, p.by, key)
			check(p.by[key], groups.(map[string]any))
		}
	}
}

// checkPeaks compares what is held in the second at which each peak is expected.
func (p publicTrace) checkPeaks(t *testing.T, a *harness.Aggregator, cluster string, want map[string]any) {
	whose := api.Whose{Cluster: cluster}
	for key, r := range map[string]resource.Name{"peak_gpus": resource.GPU, "peak_cpu_cores": resource.CPU} {
		if seconds, given := want[key+"_at"].(float64); given {
			from := time.Unix(p.origin+int64(seconds), 0)
			period := api.Period{From: from.Format(time.RFC3339), To: from.Add(time.Second).Format(time.RFC3339)}
			rows := harness.Call(a, api.GetUsage, api.UsageInput{Whose: whose, Period: period, By: []string{"cluster"}})
			require.Len(t, rows, 1)
			assert.InDelta(t, want[key], rows[0].Allocated[r].Float(), 1e-4, key)
		}
	}
	if peak, given := want["peak_containers"]; given { // These jobs ran one after the other.
		var most int64
		for job := range want["by_job"].(map[string]any) {
			most = max(most, harness.Call(a, api.ListJobs, api.JobsInput{Whose: whose, Job: job})[0].Resources["container"])
		}
		assert.InDelta(t, peak, most/resource.Milli, 0)
	}
}

func TestPublicNodesGiveTheirExpectedCapacity(t *testing.T) {
	dir := publicData(t, "jobs")
	t.Parallel()
	var lines bytes.Buffer
	for _, in := range readTraceCSV(t, openTrace(t, filepath.Join(dir, "openb_nodes.csv"))) {
		fmt.Fprintf(&lines, `{"kind": "node", "name": %q, "gpu_model": %q, "capacity": {"cpu": "%sm", "memory": "%sMi", "gpu": %s}}`+"\n",
			in["sn"], in["model"], in["cpu_milli"], in["memory_mib"], in["gpu"])
	}
	a := harness.Serve(t)
	cmd := a.Command("import", "-")
	cmd.Stdin = &lines
	harness.Output(t, cmd)

	nodes, sum := harness.Call(a, api.ListNodes, api.NodesInput{}), resource.Vector{}
	for _, n := range nodes {
		sum.Add(n.Capacity)
	}
	want := expectedTotals(t, dir, "openb_nodes")
	for key, got := range map[string]int64{
		"nodes": int64(len(nodes)), "gpus": sum[resource.GPU] / resource.Milli, "cpu_cores": sum[resource.CPU] / resource.Milli, "memory_mib": sum[resource.Memory] >> 20,
	} {
		assert.InDelta(t, want[key], got, 0, key)
	}
}

func publicData(t *testing.T, folder string) string {
	t.Helper()
	dir := os.Getenv("FLEETLOAD_TESTDATA")
	if dir == "" {
		t.Skip("FLEETLOAD_TESTDATA is not set")
	}
	return filepath.Join(dir, folder)
}

func expectedTotals(t *testing.T, dir, name string) map[string]any {
	text, err := os.ReadFile(filepath.Join(dir, "expected", name+".json"))
	require.NoError(t, err)
	return decode[map[string]any](t, string(text))
}

func openTrace(t *testing.T, path string) io.Reader {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	text, err := tabular.Text(bytes.NewReader(data))
	require.NoError(t, err)
	return text
}

func readTraceCSV(t *testing.T, file io.Reader) (rows []traceRow) {
	lines, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	for _, cells := range lines[1:] {
		row := traceRow{}
		for i, name := range lines[0] {
			row[name] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// readTraceSWF names the fields of the Standard Workload Format by their numbers.
func readTraceSWF(t *testing.T, file io.Reader) (rows []traceRow) {
	text, err := io.ReadAll(file)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		row := traceRow{}
		for i, field := range strings.Fields(line) {
			row[strconv.Itoa(i+1)] = field
		}
		if len(row) > 0 && !strings.HasPrefix(line, ";") {
			rows = append(rows, row)
		}
	}
	return rows
}

// readTraceRumen returns each attempt as an allocation of one container, since the trace gives no sizes.
func readTraceRumen(t *testing.T, file io.Reader) (rows []traceRow) {
	type task struct {
		Attempts []struct {
			AttemptID             string
			StartTime, FinishTime json.Number
		}
	}
	for jobs := json.NewDecoder(file); jobs.More(); {
		var job struct {
			JobID, User, Queue                string
			MapTasks, ReduceTasks, OtherTasks []task
		}
		require.NoError(t, jobs.Decode(&job))
		for _, task := range slices.Concat(job.MapTasks, job.ReduceTasks, job.OtherTasks) {
			for _, try := range task.Attempts {
				rows = append(rows, traceRow{
					"id": try.AttemptID, "job": job.JobID, "pipeline": job.JobID, "user": job.User, "queue": job.Queue,
					"resource.container": "1", "started": try.StartTime.String(), "ended": try.FinishTime.String(),
				})
			}
		}
	}
	return rows
}

func asCSV(t *testing.T, rows []traceRow) io.Reader {
	header := slices.Sorted(maps.Keys(rows[0]))
	lines := [][]string{header}
	for _, row := range rows {
		var cells []string
		for _, name := range header {
			cells = append(cells, row[name])
		}
		lines = append(lines, cells)
	}
	var file bytes.Buffer
	require.NoError(t, csv.NewWriter(&file).WriteAll(lines))
	return &file
}
