package slurm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// queueFields gives squeue's name for each column that is asked of it. Only 26.05 and later know the last.
var queueFields = []struct {
	column
	name string
}{
	{jobID, "JobArrayID"},
	{jobIDRaw, "JobID"},
	{user, "UserName"},
	{account, "Account"},
	{partition, "Partition"},
	{qos, "QOS"},
	{state, "State"},
	{reason, "Reason"},
	{submit, "SubmitTime"},
	{start, "StartTime"},
	{end, "EndTime"},
	{resized, "ResizeTime"},
	{elapsed, "TimeUsed"},
	{timelimit, "TimeLimit"},
	{allocTRES, "tres-alloc"},
	{nodeList, "NodeList"},
	{jobName, "Name"},
	{originalSLUID, "Sluid"},
}

// endedColumns are asked of sacct. Only 26.05 and later know the last.
var endedColumns = []column{
	jobID, jobIDRaw, user, account, partition, qos, state, submit, start, end, suspended, timelimit,
	allocTRES, reqTRES, nodeList, totalCPU, maxRSS, tresUsage, jobName, originalSLUID,
}

// readQueue returns the jobs that the controller knows, apart from those that ended before a time.
func (s *scheduler) readQueue(ctx context.Context, since time.Time) (jobs []record.Allocation, err error) {
	jobs = make([]record.Allocation, 0, s.listed+s.listed/16)
	l := listing{delimiter: newDelimiter()}
	var format []string
	for _, f := range queueFields {
		if f.column != originalSLUID || s.site.sluids {
			l.columns, format = append(l.columns, f.column), append(format, f.name+":"+l.delimiter)
		}
	}
	err = s.readRows(ctx, &l, func(r *row) error {
		switch r[state] { // Here these are passing moods, and not how a run ended.
		case "COMPLETING", "STAGE_OUT": // The run is over, but a requeue spoils its times. Its end comes from elsewhere.
			return nil
		case "REQUEUED":
			r[state] = "PENDING"
		case "RESIZING":
			r[state] = "RUNNING"
		}
		r[nodeList] = cmp.Or(r[nodeList], noNodes)
		a, err := r.allocation(time.UTC, &s.shared)
		switch {
		case err != nil:
			a = record.Allocation{ID: a.ID} // So that it is refused, and not taken to have ended.
		case a.State.Ended() && a.Ended.Before(since):
			return nil
		case a.State.Ended() && a.Started.IsZero() && s.site.accounting: // Here a cancelled array looks like a plain job.
			return nil
		case a.State.Ended() || a.State.Waits():
		case a.State == record.Suspended:
			var before record.Allocation
			before, a = suspension(a)
			jobs = append(jobs, before)
		case !absent(r[resized]):
			a.Updated = a.Started.Add(nextRunDelay)
		default:
			a.Updated = time.Time{}
		}
		if len(jobs) == cap(jobs) {
			jobs = slices.Grow(jobs, len(jobs)) // Left to itself, append would copy a long list many times.
		}
		jobs = append(jobs, a)
		return err
	}, "squeue", "--local", "--all", "--array", "--states=all", "--noheader", "--noconvert", "--Format="+strings.Join(format, ","))
	return jobs, err
}

// readEnded returns the runs that ended from one time until another, which is in sacct's words.
// Selecting by state keeps running jobs out, and brings in those that never became eligible.
func (s *scheduler) readEnded(ctx context.Context, from time.Time, to string) (jobs []record.Allocation, err error) {
	if !s.site.accounting {
		return nil, nil
	}
	l := listing{delimiter: newDelimiter()}
	var format []string
	for _, c := range endedColumns {
		if c != originalSLUID || s.site.sluids {
			l.columns, format = append(l.columns, c), append(format, columnNames[c])
		}
	}
	gathered := runs{zone: time.UTC, shared: &s.shared}
	keep := func(a record.Allocation) error { //nolint:unparam // finish takes a function that may fail.
		if !a.Ended.IsZero() {
			a.Updated = a.Ended.Add(finalDelay)
		}
		jobs = append(jobs, a)
		return nil
	}
	err = s.readRows(ctx, &l, func(r *row) error {
		if r.isStep() {
			return gathered.addStep(r)
		}
		return errors.Join(gathered.finish(keep), gathered.begin(r))
	}, "sacct", "--local", "--allusers", "--duplicates", "--state="+endedStates, "--starttime="+formatTime(from), "--endtime="+to,
		"--noheader", "--noconvert", "--parsable", "--delimiter="+l.delimiter, "--format="+strings.Join(format, ","))
	if err == nil {
		err = gathered.finish(keep)
	}
	return withoutStubs(jobs), err
}

// withoutStubs leaves out the rows that the database makes when it hears of an end before the start.
// Such a row has no partition, and not the id of an array's task. It is soon filled in, unless the run
// was requeued: then a second row has all but the start, and the two are joined.
func withoutStubs(jobs []record.Allocation) []record.Allocation {
	stubs := map[runID]record.Allocation{}
	jobs = slices.DeleteFunc(jobs, func(a record.Allocation) bool {
		if a.Partition == "" {
			stubs[runID{a.Job, a.Submitted.Unix()}] = a
		}
		return a.Partition == ""
	})
	for i := range jobs {
		a := &jobs[i]
		if stub, ok := stubs[runID{a.Job, a.Submitted.Unix()}]; ok && a.Started.IsZero() {
			a.Started, a.Nodes, a.Workload, a.MeanUse, a.PeakUse = stub.Started, stub.Nodes, stub.Workload, stub.MeanUse, stub.PeakUse
		}
	}
	return jobs
}
