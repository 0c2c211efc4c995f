package bench

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/source/slurm"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// recurring reads the public logs that have recurring jobs. Most of their job
// names are hashes or numbers, so a pipeline is one user's jobs of exactly one name.
func (r seriesReader) recurring() map[string][]*estimate.Allocation {
	return map[string][]*estimate.Allocation{
		"buffalo": r.sacct("jobs/xdmod_pozidriv.sacct.gz", "JobID|JobIDRaw|Cluster|Partition|QOS|Account|Group|GID|User|UID|Submit|Eligible|"+
			"Start|End|Elapsed|ExitCode|State|NNodes|NCPUS|ReqCPUS|ReqMem|ReqTRES|AllocTRES|Timelimit|NodeList|JobName"),
		"oslo": r.sacct("jobs/fox_2025.sacct", "JobID|JobIDRaw|User|Account|State|Start|End|AveCPU|AveDiskRead|AveDiskWrite|AveRSS|AveVMSize|"+
			"ElapsedRaw|ExitCode|Layout|MaxRSS|MaxVMSize|MinCPU|ReqCPUS|ReqMem|ReqNodes|Reservation|Submit|Suspended|SystemCPU|TimelimitRaw|"+
			"UserCPU|NodeList|Partition|AllocTRES|Priority|JobName"),
		"fau": r.fau(), "nasa": r.nasa(), "workflows": r.workflows(),
	}
}

func (r seriesReader) sacct(name, header string) (all []*estimate.Allocation) {
	require.NoError(r, slurm.ReadSacct(io.MultiReader(strings.NewReader(header+"\n"), r.open(name)), time.UTC, func(batch record.Batch) error {
		for _, a := range batch.Allocations {
			a.Pipeline, a.MeanUse = a.User+a.Name, nil // Without its CPU use, a run keeps its cores.
			all = append(all, &estimate.Allocation{Allocation: a})
		}
		return nil
	}))
	return all
}

func completedRun(n int, pipeline string, start, seconds, cores float64) *estimate.Allocation {
	id, started := strconv.Itoa(n), time.Unix(int64(start), 0)
	return &estimate.Allocation{Allocation: record.Allocation{
		ID: id, Job: id, Pipeline: pipeline, State: record.Completed, Resources: resource.Vector{resource.CPU: int64(cores) * resource.Milli},
		Started: started, Ended: started.Add(time.Duration(seconds * float64(time.Second))),
	}}
}

func (r seriesReader) fau() (all []*estimate.Allocation) {
	for _, name := range []string{"jobs/fau_alex.csv", "jobs/fau_fritz.csv"} {
		for _, row := range r.rows(name, ',') {
			require.Equal(r, "completed", row[9])
			a := completedRun(len(all), row[3]+row[5], r.number(row[6]), r.number(row[7]), r.number(row[11]))
			a.TimeLimit = record.Seconds(r.number(row[8]) * float64(time.Second))
			all = append(all, a)
		}
	}
	return all
}

// nasa reads the Standard Workload Format, in which -1 is an unknown program.
func (r seriesReader) nasa() (all []*estimate.Allocation) {
	lines := bufio.NewScanner(r.open("jobs/nasa_ipsc.swf.gz"))
	for lines.Scan() {
		if f := strings.Fields(lines.Text()); !strings.HasPrefix(lines.Text(), ";") && f[13] != "-1" {
			all = append(all, completedRun(len(all), f[11]+"/"+f[13], r.number(f[1]), r.number(f[3]), r.number(f[4])))
		}
	}
	require.NoError(r, lines.Err())
	return all
}

// workflows makes a pipeline of each task. The runs have no times, so they are put a day apart.
func (r seriesReader) workflows() (all []*estimate.Allocation) {
	for _, name := range []string{"wf_blast.csv", "wf_bwa.csv.gz", "wf_srasearch.csv"} {
		for _, row := range r.rows("recurring/"+name, ',') {
			a := completedRun(len(all), name+row[0]+row[3], r.number(row[1])*86400, r.number(row[5]), 1)
			if row[8] != "" {
				a.PeakUse = resource.Vector{resource.Memory: int64(r.number(row[8]))}
			}
			all = append(all, a)
		}
	}
	return all
}
