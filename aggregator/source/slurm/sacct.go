package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

const batchSize = 2000

// ReadSacct reads what `sacct -P` printed, by its header, and yields normalised records
// in batches that are the callee's to keep. Times without a zone are in the given one.
// It stops at the first line that it cannot read. Its memory does not grow with the input.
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
	jobLine int // Of the job whose steps are being read, or 0 before the first.
	stepped bool

	batch   []record.Allocation
	yield   func(record.Batch) error
	refused error // The callee's, which is not the fault of a line.
}

func (e *export) add(r *row) error {
	if r.isStep() {
		e.stepped = true
		return onLine(e.table.line, e.runs.addStep(r))
	}
	if err := e.finishJob(); err != nil {
		return err
	}
	e.jobLine = e.table.line
	for _, id := range [...]string{r[jobID], cmp.Or(r[jobIDRaw], r[jobID])} {
		if !jobID.admits(id) {
			return onLine(e.jobLine, fmt.Errorf("%.40q is not a job id, such as 123 or 123_4", id))
		}
	}
	return onLine(e.jobLine, e.runs.begin(r))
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
