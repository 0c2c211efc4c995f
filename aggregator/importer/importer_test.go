package importer_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/importer"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

var zone = time.FixedZone("east", 3600)

func read(file io.Reader) (all record.Batch, err error) {
	err = importer.Read(file, zone, func(b record.Batch) error {
		all.Allocations, all.Queues = append(all.Allocations, b.Allocations...), append(all.Queues, b.Queues...)
		all.Nodes, all.Polls = append(all.Nodes, b.Nodes...), append(all.Polls, b.Polls...)
		return nil
	})
	return all, err
}

func mustRead(t *testing.T, file string) record.Batch {
	t.Helper()
	batch, err := read(iotest.OneByteReader(strings.NewReader(file)))
	require.NoError(t, err, file)
	return batch
}

// published returns what the same JSON gives when it is sent to the aggregator.
func published(t *testing.T, text string) (batch record.Batch) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &batch))
	return batch
}

func TestEveryFieldIsRead(t *testing.T) {
	const full = `{"id": "7.0", "cluster": "lab", "job": "7", "name": "a \"}\" é", "pipeline": "nightly", "queue": "vision.train", "user": "ada",
		"partition": "h100", "labels": {"team": "x"}, "state": "failed", "reason": "out_of_memory",
		"resources": {"cpu": 0.5, "memory": "64Gi", "gpu": 2, "licence/matlab": 1}, "gpu_model": "H100", "nodes": ["n2", "N1"],
		"per_node": {"n1": {"resources": {"gpu": 2}, "devices": ["0", "1"]}}, "workload": "slurm/7",
		"submitted": "2026-03-01T09:58:00Z", "started": "2026-03-01T10:00:00Z", "ended": "2026-03-01T12:00:00Z", "updated": "2026-03-01T12:00:01Z",
		"time_limit": "4h", "launch_seconds": 1.5, "opportunistic": true, "rollbacks": 2, "mean_use": {"cpu": 0.25}, "peak_use": {"memory": 1024}}`
	want := published(t, full)
	for field, value := range reflect.ValueOf(want.Allocations[0]).Fields() {
		require.False(t, value.IsZero(), "the test leaves out %s", field.Name)
	}
	assert.Equal(t, want, mustRead(t, full))
	assert.Equal(t, want, mustRead(t, "ID;Cluster;Job;Name;Pipeline;Queue;User;Partition;label.team;State;Reason;CPU;Memory;GPU;Resource.Licence/Matlab;"+
		"GPU Model;Nodes;Per Node;Workload;Submitted;Started;Ended;Updated;Time Limit;launch_seconds;opportunistic;rollbacks;mean_use;peak_use.memory;Remarks\n"+
		`7.0;lab;7;"a ""}"" é";nightly;vision.train;ada;h100;x;FAILED;out_of_memory;0,5;64 GiB;2;1;H100;n1 n2;`+
		`"{""n1"": {""resources"": {""gpu"": 2}, ""devices"": [""0"", ""1""]}}";slurm/7;`+
		"01.03.2026 10:58;1772359200;2026-03-01 13:00;2026-03-01T12:00:01Z;14400;1,5;TRUE;2;cpu=250m;1Ki;fine"))
}

func TestFormsOfOneFile(t *testing.T) {
	const (
		first  = `{"id": "1", "resources": {"cpu": 8}, "nodes": ["a", "b"], "started": "2026-03-01T10:00:00Z"}`
		second = `{"id": "2", "resources": {}}`
		array  = "[" + first + ",\n" + second + "]"
	)
	for _, file := range []string{
		array,
		first + "\r\n\r\n" + second,
		"// Exported today\n```json\n" + first + ",\n\uFEFF" + second + ",\n```",
		`{"_id": {"$oid": "f"}, "ID": 1, "cpu": "8", "nodes": "a,b", "started": 1772359200, "ended": null, "cpu_time": 9, "gpus": 0}` + second,
		first + `{"id": "2", "state": "pending", "resources": {}, "expected_start": "2026-03-02", "elapsed": "0s"}`,
		"id,cpu,nodes,started,ended,cpu_time\n1,8,\"['a', 'b']\",2026-03-01 11:00,Unknown,9\n2,,,,NULL,",
		"id\tresources\tnodes\tstarted\n1\t\"{\"\"cpu\"\": 8}\"\ta;b\t2026-03-01T10:00:00Z\n2\t\t\t",
	} {
		assert.Equal(t, published(t, array), mustRead(t, file), file)
	}
	assert.Zero(t, mustRead(t, "[]"))
	assert.Zero(t, mustRead(t, "id,cpu\n"))
}

func TestTheHourThatRepeats(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	// Submitted, started, ended and elapsed, and the first three in UTC.
	for row, want := range map[string]string{
		"01:00,01:30,02:30,":               "23:00 23:30 00:30",
		"01:00,01:30,02:30,7200":           "23:00 23:30 01:30",
		"01:00,02:30,04:00,soon":           "23:00 01:30 03:00",
		"01:00,02:30,04:00,2h30m":          "23:00 00:30 03:00",
		"02:05,02:10,02:40,0-01:30:00":     "00:05 00:10 01:40",
		"02:40,02:50,02:10,":               "00:40 00:50 01:10",
		"02:50,02:10,02:40,":               "00:50 01:10 01:40",
		"01:00,02:30+02:00,04:00,01:30:00": "23:00 00:30 03:00",
	} {
		c := strings.Split(row, ",")
		for _, layout := range []string{
			"id,cpu,submitted,started,ended,Elapsed\n1,1,DAY%s,DAY%s,DAY%s,%s",
			`{"id": 1, "cpu": 1, "submitted": "DAY%s", "started": "DAY%s", "ended": "DAY%s", "duration": "%s"}`,
		} {
			file := fmt.Sprintf(strings.ReplaceAll(layout, "DAY", "2025-10-26 "), c[0], c[1], c[2], c[3])
			var a record.Allocation
			require.NoError(t, importer.Read(strings.NewReader(file), oslo, func(b record.Batch) error {
				a = b.Allocations[0]
				return nil
			}))
			assert.Equal(t, want, a.Submitted.Format("15:04 ")+a.Started.Format("15:04 ")+a.Ended.Format("15:04"), file)
		}
	}
}

func TestExpectedTimesAreNotFacts(t *testing.T) {
	assert.Equal(t,
		mustRead(t, "id,cpu,started\n1,1,2026-03-01\n2,1,2026-03-01\n3,1,"),
		mustRead(t, "id,cpu,state,started,ended\n1,1,,2026-03-01,2199-01-01\n2,1,RUNNING,2026-03-01,2026-03-02\n3,1,,2199-01-01,2199-01-02"))
}

func TestAnAccentIsTheSameHoweverItIsEncoded(t *testing.T) {
	assert.Equal(t, "zo\u00eb", mustRead(t, "id,cpu,user\n1,1,zoe\u0308").Allocations[0].User)
}

func TestOtherKinds(t *testing.T) {
	const file = `[{"kind": "queue", "queue": "a", "limit": {"gpu": 8}, "updated": %[1]s},
		{"kind": "node", "name": "n1", "capacity": {"memory": "1Ti"}, "updated": %[1]s}, {"kind": "poll", "watermark": %[1]s}]`
	assert.Equal(t, published(t, fmt.Sprintf(file, `"2026-03-01T10:00:00Z"`)), mustRead(t, fmt.Sprintf(file, `"1 Mar 2026 11:00"`)))
}

func TestRefusalsNameTheRowAndTheCause(t *testing.T) {
	const good = `{"id": "1", "resources": {"cpu": 1}}`
	for want, file := range map[string]string{
		"no header":                                     "job,cpu\n1,1",
		"row 1: no column holds a resource":             "id,user\n1,ada",
		`row 3: cpu: "lots" is not an amount`:           "id,cpu\n1,1\n2,lots\n3,\"",
		`row 2: cpu: "1,234" could be thousands`:        "id;cpu\n1;1,234",
		`row 2: started: "01/03/2026" could be`:         "id,cpu,started\n1,1,01/03/2026",
		"row 2: memory: 64 has no unit":                 "id,memory\n1,64",
		"row 2: id is missing":                          "id,cpu\n,1",
		"row 2: id 1.23E+11 has been rounded":           "id,cpu\n1.23E+11,1",
		`row 3: "Total" looks like a row of totals`:     "id,cpu,started\n1,1,2026-03-01\nTotal,1,",
		"row 2: nodes: 4 is a count":                    "id,cpu,nodes\n1,1,4",
		`row 2: nodes: "n[1-4]" is not a node name`:     "id,cpu,nodes\n1,1,n[1-4]",
		"row 2: kind is \"node\"":                       "id,cpu,kind\n1,1,node",
		"row 2: resources is missing":                   good + "\n" + `{"id": "2"}`,
		"row 1, record 2: user cannot be a JSON array":  "[" + good + `, {"user": []}]`,
		`row 1: "ID" is given twice`:                    `{"id": "1", "ID": "2"}`,
		`row 1: "num_gpus" would be ignored`:            `{"id": "1", "resources": {"cpu": 1}, "num_gpus": 2}`,
		`row 1: "end_time" would be ignored`:            `{"id": "1", "resources": {"cpu": 1}, "end_time": "2026-03-01"}`,
		"row 1: resources: gpus would not count as gpu": `{"id": "1", "resources": {"gpus": 1}}`,
		`row 1: cpu: "NaN" is not an amount`:            `{"id": "1", "resources": {"cpu": NaN}}`,
		"row 2: it is not JSON":                         good + "\n{'id': 1}",
		"row 2: the record is cut short":                good + "\n" + good[:20] + "\n" + good,
		"row 2: the record is longer than the limit":    good + "\n{" + strings.Repeat(" ", 5<<20) + "}",
		"row 2: the file is cut short":                  "[" + good + ",\n",
		`row 2: "Done." is not a record`:                good + "\nDone.",
		"row 1: the text is not UTF-8":                  "{\"user\": \"zo\xeb\"}",
		`row 1: kind "pod"`:                             `{"kind": "pod"}`,
	} {
		_, err := read(strings.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

func TestLookalikeColumnsAreNotDropped(t *testing.T) {
	for meant, names := range map[string][]string{
		"gpu":        {"GPUs", "num_gpu", "ngpus", "gpuCount", "numGPUs", "# of GPUs", "gup", "gpuu", "Gres"},
		"memory":     {"memory_gb", "Memory (GiB)", "mem", "ReqMem", "MEMMB", "RAM", "memroy", "memry"},
		"cpu":        {"cpus", "cores", "vcores", "AllocCPUS", "NCPUS", "cpu_milli"},
		"gpu_memory": {"gpu_mem", "GPU memory GB", "vram"},
		"resources":  {"resouce.licence", "AllocTRES"},
		"started":    {"start", "StartTime", "started_at", "strated"},
		"ended":      {"end_time", "finished", "duration"},
		"user":       {"username"},
		"":           {"Remarks", "program", "score", "memo", "notes", "weekend", "stage", "priority", "exit_code", "日本", ""},
	} {
		for _, name := range names {
			_, err := read(strings.NewReader("id," + name + ",resource.licence\n1,1,1"))
			if meant == "" {
				require.NoError(t, err, name)
				continue
			}
			require.ErrorContains(t, err, "and there is no "+meant+":", name)
			_, err = read(strings.NewReader("id," + name + ",resource.licence," + meant + "\n1,1,1,"))
			assert.NoError(t, err, "beside the real column, %s is only extra", name)
		}
	}
}

// endless is a file of rows numbered from 0 that never ends.
type endless struct {
	rows    int
	pending []byte
}

func (e *endless) Read(p []byte) (int, error) {
	if len(e.pending) == 0 {
		e.pending, e.rows = fmt.Appendf(nil, "%d,1\n", e.rows), e.rows+1
	}
	n := copy(p, e.pending)
	e.pending = e.pending[n:]
	return n, nil
}

func TestBatchesStreamInOrderAndCanBeKept(t *testing.T) {
	file, enough, count := &endless{pending: []byte("id,cpu\n")}, errors.New("enough"), 0
	var kept []record.Batch
	err := importer.Read(file, zone, func(b record.Batch) error {
		if kept, count = append(kept, b), count+b.Len(); count > 50_000 {
			return enough
		}
		return nil
	})
	require.ErrorIs(t, err, enough)
	assert.Less(t, file.rows-count, 25_000, "rows read ahead")
	count = 0
	for _, batch := range kept {
		for _, a := range batch.Allocations {
			require.Equal(t, strconv.Itoa(count), a.ID)
			count++
		}
	}
	assert.Equal(t, resource.Vector{resource.CPU: 1000}, kept[0].Allocations[0].Resources)
}

func FuzzRead(f *testing.F) {
	f.Add("id;GPU;labels;started;nodes\n1;0,5;a=b;1.3.2026;a b")
	f.Add(`[{"id": 1, "resources": {"cpu": "1k"}, "ended": 1772359200}, {"kind": "queue", "queue": "a"}]`)
	f.Fuzz(func(t *testing.T, file string) {
		batch, err := read(strings.NewReader(file))
		if err != nil {
			return
		}
		written, err := json.Marshal(batch)
		require.NoError(t, err)
		rewritten, err := json.Marshal(published(t, string(written)))
		require.NoError(t, err)
		assert.Equal(t, string(written), string(rewritten), "the records were not normalised")
	})
}

func BenchmarkRead(b *testing.B) {
	const records = 50_000
	for name, lines := range map[string][2]string{
		"CSV": {
			"id,queue,user,partition,nodes,state,cpu,memory,gpu,submitted,started,ended\n",
			"%d,vision.train,ada,h100,n1,completed,8,64Gi,2,2026-03-01T09:58:00Z,2026-03-01T10:00:00Z,2026-03-01T12:00:00Z\n",
		},
		"Spreadsheet": {
			"id;queue;user;partition;nodes;state;cpu;memory;resource.licence;submitted;started;ended\r\n",
			"%d;vision.train;ada;h100;n1 n2;Completed;0,5;1,5 GB;2;21.03.2026 09:58;21.03.2026 10:00;21.03.2026 12:00\r\n",
		},
		"JSON": {
			"", `{"id":"%d","queue":"vision.train","user":"ada","partition":"h100","nodes":["n1"],"state":"completed","resources":{"cpu":8,"memory":"64Gi","gpu":2},` +
				`"submitted":"2026-03-01T09:58:00Z","started":"2026-03-01T10:00:00Z","ended":"2026-03-01T12:00:00Z"}` + "\n",
		},
	} {
		file := []byte(lines[0])
		for id := range records {
			file = fmt.Appendf(file, lines[1], id)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, importer.Read(bytes.NewReader(file), zone, func(record.Batch) error { return nil }))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
		})
	}
}
