package tabular

import (
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// ParseTime reads a cell that holds a time, in any form that a record's may have.
func ParseTime(cell string, zone *time.Location) (time.Time, error) {
	return record.ParseTime(cell, zone)
}
