package slurm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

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
	jobID, jobIDRaw, user, account, partition, qos, state, submit, start, end, timelimit,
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
	return withoutTwins(jobs), err
}

// withoutTwins joins the two rows that the database may have for a run that was requeued
// within seconds. One has its start, and the other its name, partition and limit.
func withoutTwins(jobs []record.Allocation) []record.Allocation {
	kept, places := jobs[:0], make(map[runID]int, len(jobs))
	for _, a := range jobs {
		i, twin := places[idOf(&a)]
		if !twin {
			places[idOf(&a)], kept = len(kept), append(kept, a)
			continue
		}
		if kept[i].Started.IsZero() {
			kept[i], a = a, kept[i]
		}
		if k := &kept[i]; k.Partition == "" {
			k.Name, k.Partition, k.Labels, k.TimeLimit = a.Name, a.Partition, a.Labels, a.TimeLimit
		}
	}
	return kept
}

// listing is the layout of a command's rows. Every field ends with the delimiter.
type listing struct {
	delimiter string
	columns   []column
}

// newDelimiter returns one that is in no job's name, since nobody could know it.
func newDelimiter() string { return "~" + rand.Text()[:6] }

// readRows visits each row that a command prints. Rows that cannot be read are counted
// in the log, and are an error only if there are no others.
func (s *scheduler) readRows(ctx context.Context, l *listing, visit func(*row) error, command ...string) error {
	s.shared.trim()
	return s.run(ctx, func(output io.Reader) error {
		var (
			r          row
			read, bad  int
			firstFault error
		)
		scanner := newScanner(output)
		for scanner.Split(l.splitRows); scanner.Scan(); read++ {
			r = row{}
			err := l.fill(&r, scanner.Text())
			if err == nil {
				err = visit(&r)
			}
			if err != nil {
				if bad++; bad == 1 {
					firstFault = fmt.Errorf("job %.40q: %w", r.id(), err)
				}
			}
		}
		if err := scanner.Err(); err != nil || bad == 0 {
			return err
		} else if bad == read {
			return fmt.Errorf("none of its rows can be read: %w", firstFault)
		}
		zerolog.Ctx(ctx).Warn().Str("command", command[0]).Int("rows", bad).AnErr("first", firstFault).Msg("left out rows that cannot be read")
		return nil
	}, command...)
}

// splitRows is a bufio.SplitFunc. A name may have line breaks, so a row ends only with its last field.
func (l *listing) splitRows(data []byte, atEOF bool) (advance int, token []byte, err error) {
	for delimiters := 0; ; {
		length := bytes.IndexByte(data[advance:], '\n')
		if length < 0 && atEOF && len(data) > 0 {
			return len(data), data, nil
		} else if length < 0 {
			return 0, nil, nil
		}
		delimiters += bytes.Count(data[advance:advance+length], []byte(l.delimiter))
		if advance += length + 1; delimiters >= len(l.columns) {
			return advance, data[:advance], nil
		}
	}
}

func (l *listing) fill(r *row, text string) error {
	for _, c := range l.columns {
		value, rest, ok := strings.Cut(text, l.delimiter)
		if !ok {
			return fmt.Errorf("%s is missing", columnNames[c])
		}
		r[c], text = strings.TrimSpace(value), rest
	}
	return nil
}
