package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func readAll(text string, zone *time.Location) (jobs []record.Allocation, err error) {
	err = ReadSacct(strings.NewReader(text), zone, func(b record.Batch) error {
		jobs = append(jobs, b.Allocations...)
		return nil
	})
	return jobs, err
}

func read(t require.TestingT, text string) []record.Allocation {
	jobs, err := readAll(text, time.UTC)
	require.NoError(t, err)
	return jobs
}

func TestARealExport(t *testing.T) {
	jobs := read(t, contents(t, "testdata/export.psv"))
	assert.Equal(t, []string{
		"2 failed", "3 failed out_of_memory", "1_1 completed", "1_2 completed", "1_3 completed", "6 preempted", "7 completed",
		"8 preempted", "9 completed", "10 killed cancelled", "11 killed cancelled", "12 killed cancelled",
	}, summaries(jobs))
	assert.Equal(t, "failed|with pipe", jobs[0].Name)
	assert.Equal(t, "slurm/4", jobs[2].Workload)
	at := func(seconds int) time.Time { return time.Date(2027, 1, 2, 10, 24, seconds, 0, time.UTC) }
	assert.Equal(t, record.Allocation{
		ID: "10", Job: "10", Name: "train", Queue: "root.physics", User: "alice", Labels: map[string]string{"qos": "normal"},
		State: record.Killed, Reason: "cancelled", Resources: vector(t, "cpu=1,memory=256Mi,gpu=2"), GPUModel: "a100", Workload: "slurm/10",
		Submitted: at(27), Started: at(27), Ended: at(36), Updated: at(36), MeanUse: vector(t, "cpu=0.127"), PeakUse: vector(t, "memory=4052Ki"),
	}, jobs[9])
	assert.Zero(t, jobs[10].Started)
	assert.Equal(t, vector(t, "cpu=1,memory=128Mi,gpu=4"), jobs[10].Resources)
}

func TestDelimitersInTheTextOfSeveralColumns(t *testing.T) {
	a := read(t, contents(t, "testdata/all-columns.psv"))[0]
	assert.Equal(t, []any{"2", "failed|with pipe", "bob", "rig", []string{"node1"}}, []any{a.ID, a.Name, a.User, a.Cluster, a.Nodes})
}

const (
	plainHeader = "JobID|User|State|Start|End|AllocTRES|JobName\n"
	plainRow    = "7|ada|COMPLETED|2026-03-01T10:00:00|2026-03-01T11:00:00|cpu=2,mem=4G|train\n"
	plain       = plainHeader + plainRow
)

func TestOtherFormsOfOneJob(t *testing.T) {
	const times = "2026-03-01T10:00:00|2026-03-01T11:00:00"
	for name, text := range map[string]string{
		"Windows":            "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"a title and gaps":   "$ sacct -P -o JobID,User\n\n" + plainHeader + "\n||||||\n" + strings.TrimSpace(plainRow),
		"-p":                 strings.ReplaceAll(plain, "\n", "|\n"),
		"--delimiter":        strings.ReplaceAll(plain, "|", "|~|"),
		"tabs":               strings.ReplaceAll(plain, "|", "\t"),
		"a spreadsheet":      strings.ReplaceAll(strings.Replace(plain, "cpu=2,mem=4G", `"cpu=2,mem=4G"`, 1), "|", ","),
		"joined exports":     "JobID|Start|End|NCPUS\n" + plain,
		"lower case":         strings.ToLower(plainHeader) + plainRow,
		"a broken name":      strings.TrimSpace(plain) + "\nrest | of it\n",
		"a broken comment":   "JobID|Comment|User|Start|End|AllocTRES|JobName\n7|one\n\ntwo|ada|" + times + "|cpu=2,mem=4096|train\n",
		"zones":              strings.NewReplacer("T10:00:00", " 11:00:00+01:00", "2026-03-01T11:00:00", "1772362800").Replace(plain),
		"dates with points":  strings.NewReplacer("2026-03-01T", "01.03.2026 ", ":00:00", ":00").Replace(plain),
		"a month's name":     strings.ReplaceAll(plain, "2026-03-01T", "1 Mar 2026 "),
		"no seconds":         "JobID|User|Start|End|Elapsed|AllocTRES|JobName\n7|ada|2026-03-01 10:00|2026-03-01 11:00|59:20|cpu=2,mem=4G|train\n",
		"no End":             "JobID|User|Start|Elapsed|ReqTRES|JobName\n7|ada|2026-03-01T10:00:00|01:00:00|cpu=2,mem=4G,node=1|train\n",
		"no Start":           "JobName|User|End|ElapsedRaw|JobID|NCPUS|ReqMem\ntrain|ada|2026-03-01T11:00:00|3600|7|2|2Gc\n",
		"memory for a node":  "JobID|User|Start|End|ReqCPUS|NNodes|ReqMem|JobName\n7|ada|" + times + "|2|2|2048Mn|train\n",
		"more than asked":    "JobID|User|Start|End|AllocCPUS|ReqTRES|JobName\n7|ada|" + times + "|2|cpu=1,mem=4G|train\n",
		"use that is absent": "JobID|User|Start|End|AllocTRES|TotalCPU|MaxRSS|JobName\n7|ada|" + times + "|cpu=2,mem=4G|00:00:00||train\n",
	} {
		t.Run(name, func(t *testing.T) {
			jobs := read(t, text)
			require.Len(t, jobs, 1)
			jobs[0].Workload = "" // Only a raw id names it.
			assert.Equal(t, read(t, plain), jobs)
		})
	}
}

func TestColumnsInAnyOrderWithAnyName(t *testing.T) {
	names, values := strings.Split(strings.TrimSpace(plainHeader), "|"), strings.Split(strings.TrimSpace(plainRow), "|")
	rapid.Check(t, func(t *rapid.T) {
		values[6] = rapid.StringMatching(`[a-z][a-z|" 1]{0,8}[a-z]`).Draw(t, "name")
		var header, row []string
		for _, i := range rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6}).Draw(t, "order") {
			header, row = append(header, names[i]), append(row, values[i])
		}
		want := read(t, plain)
		want[0].Name = values[6]
		assert.Equal(t, want, read(t, strings.Join(header, "|")+"\n"+strings.Join(row, "|")))
	})
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "no header with a JobID column: export without -n",
		strings.Repeat(plainRow, 3): "no header with a JobID column",
		"JobID    JobName  State\n------- ------- -------\n":                    "line 1: the columns are padded with spaces",
		"JobID|Start|NCPUS\n":                                                   "needs two of Start, End and Elapsed",
		"JobIDRaw|Start|End|NCPUS\n":                                            "needs JobID beside JobIDRaw",
		"JobID|Start|End\n":                                                     "needs AllocTRES",
		plain + "8|ada|COMPL":                                                   "line 3 has 3 of the header's 7 fields",
		plain + "8|ada\n" + plainRow:                                            "line 3 has 2 of the header's 7 fields",
		strings.ReplaceAll(plain, "|", ","):                                     "line 2: it has more fields than the header",
		strings.Replace(plain, "2026-03-01T10:00:00", "1/3/2026", 1):            `line 2: Start: "1/3/2026" could be 1 March or 3 January`,
		strings.Replace(plain, "2026-03-01T10:00:00", "Ystday 10:00", 1):        "SLURM_TIME_FORMAT=standard",
		"JobID|Start|End|Elapsed|NCPUS\n7|1 Mar 2026|1 Mar 2026|02:00:00|1":     "lost their time of day",
		"JobID|End|Elapsed|NCPUS|State\n7|Unknown|02:00:00|1|RUNNING":           "line 2: the job has not ended, so without Start",
		"JobID|End|Elapsed|NCPUS\n7|Unknown|02:00:00|1":                         "line 2: the job has not ended, so without Start",
		"JobID|Start|Elapsed|NCPUS\n7|1772362800|02:00|4\n7|1772362801|01:00|1": "line 3: 7 has no user, and may be a step",
		"JobID|User|Partition|Start|Elapsed|NCPUS\n7|||1772362800|02:00|4":      "line 2: 7 has no user, and may be a step",
		strings.Replace(plain, "COMPLETED", "DONE", 1):                          `line 2: State: "DONE" is not one of Slurm's states`,
		strings.Replace(plain, "4G", "-4G", 1):                                  `line 2: AllocTRES: "-4G" is not an amount`,
		strings.Replace(plain, "7|", "7.0|", 1):                                 "only steps and no jobs",
		strings.Replace(plain, "7|", "Total|", 1):                               `line 2: "Total" is not a job id`,
		strings.Replace(plain, "2026-03-01T11", "9026-03-01T11", 1):             "line 2: ended is in the year 9026",
		"JobID|Start|End|NCPUS|JobName|User|Comment\n7|None|None|1|a|b|c|d":     "so User cannot be told from it",
		"JobID|Start|End|NCPUS|NodeList\n7|1772362800|None|1|n[1-99999999]":     "is not a list of up to 20000 nodes",
		"JobID|Start|End|NCPUS|State\n7_[1-99999999]|None|None|1|PENDING":       "is not an array of up to",
		plain + strings.Repeat("x", maxLineBytes):                               "line 3 is longer than 4 MiB",
	} {
		_, err := readAll(text, time.UTC)
		require.ErrorContains(t, err, want)
	}
}

func TestJobsThatHadNotEnded(t *testing.T) {
	jobs := read(t, `JobID|State|Submit|Start|End|Elapsed|Suspended|ReqTRES|TotalCPU
1|RUNNING|2026-03-01T09:00:00|2026-03-01T10:00:00|Unknown|1-00:00:00|01:00:00|cpu=1|05:00.000
2|SUSPENDED|2026-03-01T09:00:00|2026-03-01T10:00:00|Unknown|02:00:00|01:00:00|cpu=1,gres/gpu=1|
3_[1-5:4,7%2]|PENDING|2026-03-01T09:00:00|Unknown|Unknown|00:00:00|00:00:00|cpu=1|
4_[1,3,5...]|PENDING|2026-03-01T09:00:00|Unknown|Unknown|00:00:00|00:00:00|cpu=1|
`)
	assert.Equal(t, []string{"1 running", "2 running", "2 suspended", "3_1 pending", "3_5 pending", "3_7 pending", "4_[1,3,5...] pending"}, summaries(jobs))
	assert.Equal(t, 25*time.Hour, jobs[0].Updated.Sub(jobs[0].Started))
	assert.Equal(t, time.Hour, jobs[0].SuspendedFor())
	assert.Nil(t, jobs[0].MeanUse, "only its finished steps are counted so far")
	assert.Equal(t, 2*time.Hour, jobs[2].Updated.Sub(jobs[2].Started))
	assert.Equal(t, vector(t, "gpu=1"), jobs[2].Resources)
}

func TestTimeSuspended(t *testing.T) {
	for columns, want := range map[[2]string]time.Duration{
		{"Suspended", "00:20:00"}:       20 * time.Minute,
		{"Elapsed", "00:45:00"}:         15 * time.Minute,
		{"ElapsedRaw", "3600"}:          0,
		{"Suspended", "20513-11:00:00"}: 0,
		{"User", "ada"}:                 0,
	} {
		jobs := read(t, "JobID|NCPUS|Start|End|"+columns[0]+"\n1|1|2026-03-01T10:00:00|2026-03-01T11:00:00|"+columns[1])
		assert.Equal(t, want, jobs[0].SuspendedFor(), columns)
	}
}

func TestMixedModelsAreCounted(t *testing.T) {
	for text, want := range map[string]string{
		"gres/gpu=2": "",
		"gres/gpu=2,gres/gpu:a100=2,gres/gpu:t4=0": "a100",
		"gres/gpu:t4=1,gres/gpu:a100=2":            "a100=2,t4=1",
		"gres/gpu=3,gres/gpu:a100=2":               "a100=2,other=1",
	} {
		assert.Equal(t, want, read(t, "JobID|Start|Elapsed|AllocTRES\n1|1772362800|01:00|"+text)[0].GPUModel, text)
	}
}

func TestUseComesFromTheSteps(t *testing.T) {
	a := read(t, `JobID|Start|ElapsedRaw|NCPUS|UserCPU|SystemCPU|MaxRSS|TRESUsageInTot
5|1772362800|100|4||||
5.batch|1772362800|100|4|00:40.500|00:09.500|1.50G|
5.0|1772362800|100|4|02:30|00:00:00|1G|cpu=00:02:30,gres/gpumem=512M,mem=3G
6.0|1772362800|100|4|02:30|00:00:00|9G|
`)
	require.Len(t, a, 1)
	assert.Equal(t, vector(t, "cpu=2"), a[0].MeanUse)
	assert.Equal(t, vector(t, "memory=4608Mi,gpu_memory=512Mi"), a[0].PeakUse)
}

func TestTheHourThatRepeats(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	for row, want := range map[string]string{
		"01:30:00|2025-10-26T02:30:00|01:00:00": "23:30 00:30",
		"01:30:00|2025-10-26T02:30:00|02:00:00": "23:30 01:30",
		"02:30:00|2025-10-26T04:00:00|02:30:00": "00:30 03:00",
		"02:30:00|2025-10-26T04:00:00|01:30:00": "01:30 03:00",
		"02:50:00|2025-10-26T02:10:00|":         "00:50 01:10",
	} {
		jobs, err := readAll("JobID|NCPUS|Start|End|Elapsed\n1|1|2025-10-26T"+row, oslo)
		require.NoError(t, err)
		assert.Equal(t, want, jobs[0].Started.Format("15:04 ")+jobs[0].Ended.Format("15:04"), row)
	}
}

func TestEachGPUIsCountedOnce(t *testing.T) {
	for text, want := range map[string]string{
		"gres/gpu=2,gres/gpu:a100=2":                       "gpu=2",
		"gres/gpu:a100=2,gres/gpu:t4=1":                    "gpu=3",
		"gres/gpu=1,gres/gpumem=4G,gres/gpuutil=90":        "gpu=1",
		"billing=9,node=1,energy=5,cpu=2K,gres/shard:t4=3": "cpu=2048,gres/shard=3",
		"license/ansys@db=2":                               "license/ansys_db=2",
	} {
		got, err := parseTRES(text)
		require.NoError(t, err)
		assert.Equal(t, vector(t, want), got.total(), text)
	}
	assert.Equal(t, vector(t, "cpu=1,gpu=2"), read(t, "JobID|Start|Elapsed|NCPUS|AllocGRES|ReqGRES\n1|1772362800|01:00|1|7696487:2|gpu:2")[0].Resources)
}

func TestHostLists(t *testing.T) {
	hosts, err := parseHosts("c1-[9-10],login,r[1-2]n[01,03-04]x")
	require.NoError(t, err)
	assert.Equal(t, []string{"c1-9", "c1-10", "login", "r1n01x", "r1n03x", "r1n04x", "r2n01x", "r2n03x", "r2n04x"}, hosts)
	for _, text := range []string{"n[1", "n[2-1]", "n[]", "n[1-200][1-200]", "n[1-20000],m"} {
		_, err := parseHosts(text)
		require.Error(t, err, text)
	}
}

func TestALongExportComesInBatchesUntilOneIsRefused(t *testing.T) {
	text, refusal := plainHeader+strings.Repeat(plainRow, 3*batchSize), errors.New("no more")
	var sizes []int
	err := ReadSacct(strings.NewReader(text), time.UTC, func(b record.Batch) error {
		if sizes = append(sizes, b.Len()); len(sizes) == 2 {
			return refusal
		}
		return nil
	})
	assert.Equal(t, refusal, err)
	assert.Equal(t, []int{batchSize, batchSize}, sizes)
}

func FuzzReadSacct(f *testing.F) {
	f.Add(contents(f, "testdata/export.psv"))
	f.Add(contents(f, "testdata/all-columns.psv"))
	f.Add("JobID,Start,Elapsed,NCPUS,ReqMem,NodeList,State\n1_[1-3],None,1-00:00:00,2,1Gn,\"n[1,2]\",PENDING\n")
	f.Fuzz(func(t *testing.T, text string) {
		enough := errors.New("enough")
		_ = ReadSacct(strings.NewReader(text), time.UTC, func(b record.Batch) error {
			for _, a := range b.Allocations {
				again := a
				again.Nodes = slices.Clone(a.Nodes)
				require.NoError(t, again.Normalize())
				require.Equal(t, fmt.Sprint(a), fmt.Sprint(again))
			}
			return enough
		})
	})
}

func TestOneTasksPeakIsNotTakenForTheJobs(t *testing.T) {
	const job = "JobID|Start|ElapsedRaw|NCPUS|MaxRSS|NTasks\n7|2026-03-01T10:00:00|60|4||\n"
	for step, want := range map[string]struct {
		peak    int64
		partial bool
	}{
		"7.batch|2026-03-01T10:00:00|60|4|1K|": {1 << 10, false},
		"7.0|2026-03-01T10:00:00|60|4|1K|4":    {4 << 10, false},
		"7.0|2026-03-01T10:00:00|60|4|1K|":     {1 << 10, true},
	} {
		a := read(t, job+step+"\n")[0]
		assert.Equal(t, want.peak, a.PeakUse[resource.Memory], step)
		assert.Equal(t, want.partial, a.Labels[record.PartialPeakLabel] != "", step)
	}
}

func TestAStepThatLostItsDotIsStillAStep(t *testing.T) {
	const export = `JobID|User|Start|ElapsedRaw|AllocTRES|MaxRSS
7|ada|1772362800|100|cpu=1,mem=8G|
7.0||1772362800|100|cpu=1,mem=4G|3G
7|ada|1772363000|100|cpu=1,mem=8G|
7.0||1772363000|100|cpu=1,mem=4G|2G
`
	for _, owner := range []string{"User", "Partition"} {
		text := strings.Replace(export, "User", owner, 1)
		require.Len(t, read(t, text), 2)
		assert.Equal(t, read(t, text), read(t, strings.ReplaceAll(text, "7.0", "7")), owner)
	}
	assert.Len(t, read(t, "JobID|Start|ElapsedRaw|NCPUS\n7|1772362800|100|1\n7|1772362900|100|1"), 2, "a requeue")
}

func TestStepsThatRunTogetherAddUp(t *testing.T) {
	// Each step is its start, its seconds and its peak.
	for steps, want := range map[string]string{
		"1772362800|50|10G 1772362800|50|10G 1772362849|10|10G": "30Gi",
		"1772362800|50|10G 1772362850|50|20G":                   "20Gi",
		"1772362800|100|1G 1772362800|50|10G 1772362850|50|20G": "21Gi",
		"1772362800|100|1G 1772362810|0|10G":                    "11Gi",
		"1772362800|50|40G 1772362800|50|40G":                   "80Gi",
		"|50|10G |50|20G":                                       "30Gi",
		"|50|40G |50|40G":                                       "64Gi",
		"|50|70G |50|40G":                                       "70Gi",
	} {
		text := "JobID|AllocTRES|Start|ElapsedRaw|MaxRSS\n7|cpu=1,mem=64G|1772362800|100|\n7.1||" + strings.ReplaceAll(steps, " ", "\n7.2||")
		assert.Equal(t, vector(t, "memory="+want), read(t, text)[0].PeakUse, steps)
	}
}

func TestAJobCancelledWhileItWaitedNeverRan(t *testing.T) {
	jobs := read(t, `JobID|End|Elapsed|AllocTRES|State
1|1772362800|00:00:00||CANCELLED by 1002
2|1772362800|00:00:00|cpu=1|CANCELLED by 1002
3|Unknown|00:00:00||PENDING
`)
	assert.Equal(t, []string{"1 killed cancelled", "2 killed cancelled", "3 pending"}, summaries(jobs))
	assert.Zero(t, jobs[0].Started)
	assert.NotZero(t, jobs[1].Started)
}
