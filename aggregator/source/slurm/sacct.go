package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

const batchSize = 2000

// ReadSacct reads what `sacct -P` printed, by its header, and yields normalised records
// in batches that are the callee's to keep. Times without a zone are in the given one.
// It stops at the first line that it cannot read. Its memory grows only with the steps of one job.
func ReadSacct(r io.Reader, zone *time.Location, yield func(record.Batch) error) error {
	e := export{table: table{scanner: newScanner(r)}, runs: runs{zone: zone}, yield: yield}
	for {
		fields, err := e.table.next()
		if errors.Is(err, io.EOF) {
			return e.close()
		} else if err == nil {
			err = e.add(fields)
		}
		if err != nil {
			return err
		}
	}
}

// export turns a table's rows into batches.
type export struct {
	table   table
	runs    runs
	jobRow  row
	jobLine int // Of the job whose steps are being read, or 0 before the first.
	stepped bool

	batch   []record.Allocation
	yield   func(record.Batch) error
	refused error // The callee's, which is not the fault of a line.
}

func (e *export) add(r *row) error {
	if r.isStep() || r[jobID] == e.jobRow[jobID] && e.jobRow.hasJobFields() && !r.hasJobFields() {
		e.stepped = true
		return onLine(e.table.line, e.runs.addStep(r))
	}
	before := e.runs.job
	if err := e.finishJob(); err != nil {
		return err
	}
	e.jobLine = e.table.line
	for _, id := range [...]string{r[jobID], cmp.Or(r[jobIDRaw], r[jobID])} {
		if !jobID.admits(id) {
			return onLine(e.jobLine, fmt.Errorf("%.40q is not a job id, such as 123 or 123_4", id))
		}
	}
	err := e.runs.begin(r)
	if err == nil && !r.hasJobFields() && *r != e.jobRow && (e.table.header.count(jobFields[:]...) > 1 || startsWithin(&e.runs.job, &before)) {
		err = fmt.Errorf("%s has no user, and may be a step whose .0 a spreadsheet dropped: "+
			"import the file as sacct printed it, or keep the User column and the order of the rows", r[jobID])
	}
	e.jobRow = *r
	return onLine(e.jobLine, err)
}

// jobFields are empty in a step's row. They tell it from its job's once a spreadsheet has made 123 of 123.0.
var jobFields = [...]column{user, uid, partition, qos, timelimit, timelimitRaw, reqTRES}

func (r *row) hasJobFields() bool {
	return slices.ContainsFunc(jobFields[:], func(c column) bool { return r[c] != "" })
}

// startsWithin reports whether a run began during another of its id, which a requeued job cannot.
func startsWithin(a, other *record.Allocation) bool {
	return a.ID == other.ID && a.Cluster == other.Cluster && !other.Started.IsZero() &&
		!a.Started.Before(other.Started) && (other.Ended.IsZero() || a.Started.Before(other.Ended))
}

func (e *export) finishJob() error {
	err := e.runs.finish(func(a record.Allocation) error {
		if err := a.Normalize(); err != nil {
			return err
		}
		if e.batch == nil {
			e.batch = make([]record.Allocation, 0, batchSize)
		}
		if e.batch = append(e.batch, a); len(e.batch) == batchSize {
			e.batch, e.refused = nil, e.yield(record.Batch{Allocations: e.batch})
		}
		return e.refused
	})
	return cmp.Or(e.refused, onLine(e.jobLine, err))
}

func (e *export) close() error {
	if e.stepped && e.jobLine == 0 {
		return errors.New("every id has a dot, so there are only steps and no jobs: keep each job's own line, as sacct printed it")
	}
	if err := e.finishJob(); err != nil || e.batch == nil {
		return err
	}
	return e.yield(record.Batch{Allocations: e.batch})
}

func onLine(line int, err error) error {
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}
