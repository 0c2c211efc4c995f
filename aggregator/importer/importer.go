// Package importer reads files of records: CSV, JSON Lines or a JSON array.
//
// Records come out normalised and in the file's order, in memory that does not grow
// with the file. The first fault ends the reading, with an error that names its row.
// A column is ignored only if it does not look like one that the totals need.
package importer

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/record"
)

const (
	batchRecords = 2048
	batchBytes   = 1 << 20 // Of text. Long records make short batches.
	maxDecoders  = 4       // More would only wait for the one goroutine that cuts the file.
)

// ClockSkew is how far ahead the clock that stamped a file may be.
const ClockSkew = 10 * time.Minute

// format is a kind of file, whose records are of type T once they are cut out of it.
type format[T any] interface {
	// next returns a record and its length in bytes, or io.EOF after the last.
	next() (T, int, error)
	// decode adds a record to the decoder's batch. It is called from several goroutines.
	decode(*decoder, T) error
}

// Read passes a file's records to yield, in batches that are its to keep. Times
// without an offset are in zone. It returns the first error, the file's or yield's;
// batches from before a faulty row may have been passed on by then.
func Read(r io.Reader, zone *time.Location, yield func(record.Batch) error) error {
	text, err := tabular.Text(r)
	if err != nil {
		return err
	}
	if isJSON(text) {
		return read(newJSONFile(text), zone, yield)
	}
	file, err := newCSVFile(text)
	if err != nil {
		return err
	}
	return read(file, zone, yield)
}

// read cuts the file into chunks, and decodes a few of them ahead of yield.
func read[T any](file format[T], zone *time.Location, yield func(record.Batch) error) error {
	type result struct {
		batch record.Batch
		err   error
	}
	var decoders sync.WaitGroup
	defer decoders.Wait()
	var ahead []chan result
	for more := true; more || len(ahead) > 0; {
		if more && len(ahead) <= min(runtime.GOMAXPROCS(0), maxDecoders) {
			chunk, last := cut(file)
			done := make(chan result, 1)
			ahead, more = append(ahead, done), last == nil
			decoders.Go(func() {
				batch, err := decodeAll(file, chunk, zone)
				if err == nil && !errors.Is(last, io.EOF) {
					err = last
				}
				done <- result{batch, err}
			})
			continue
		}
		oldest := <-ahead[0]
		if ahead = ahead[1:]; oldest.err == nil && oldest.batch.Len() > 0 {
			oldest.err = yield(oldest.batch)
		}
		if oldest.err != nil {
			return oldest.err
		}
	}
	return nil
}

// cut returns the records of one batch, and the error that cut it short if one did.
func cut[T any](file format[T]) ([]T, error) {
	chunk := make([]T, 0, batchRecords)
	for total := 0; len(chunk) < batchRecords && total < batchBytes; {
		one, size, err := file.next()
		if err != nil {
			return chunk, err
		}
		chunk, total = append(chunk, one), total+size
	}
	return chunk, nil
}

func decodeAll[T any](file format[T], chunk []T, zone *time.Location) (record.Batch, error) {
	d := decoder{zone: zone, horizon: time.Now().Add(ClockSkew), keys: map[string]column{}, amounts: map[[2]string]amount{}}
	d.batch.Allocations = make([]record.Allocation, 0, len(chunk))
	for _, one := range chunk {
		if err := file.decode(&d, one); err != nil {
			return record.Batch{}, err
		}
	}
	return d.batch, nil
}
