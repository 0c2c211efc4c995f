package slurm

import (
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
	var (
		lines   = table{scanner: newScanner(r)}
		jobs    = runs{zone: zone}
		jobLine int
		batch   []record.Allocation
	)
	flush := func() error {
		full := record.Batch{Allocations: batch}
		batch = nil
		return yield(full)
	}
	var refused error // The callee's, which is not the fault of a line.
	keep := func(a record.Allocation) error {
		if err := a.Normalize(); err != nil {
			return err
		}
		if batch == nil {
			batch = make([]record.Allocation, 0, batchSize)
		}
		if batch = append(batch, a); len(batch) == batchSize {
			refused = flush()
		}
		return refused
	}
	for {
		fields, err := lines.next()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if fields != nil && fields.isStep() {
			if err := jobs.addStep(fields); err != nil {
				return fmt.Errorf("line %d: %w", lines.line, err)
			}
			continue
		}
		switch err := jobs.finish(keep); {
		case refused != nil:
			return refused
		case err != nil:
			return fmt.Errorf("line %d: %w", jobLine, err)
		case fields == nil && batch == nil:
			return nil
		case fields == nil:
			return flush()
		}
		if jobLine = lines.line; !jobID.admits(fields.id()) {
			return fmt.Errorf("line %d: %.40q is not a job id, such as 123 or 123_4", jobLine, fields.id())
		}
		if err := jobs.begin(fields); err != nil {
			return fmt.Errorf("line %d: %w", jobLine, err)
		}
	}
}
