package accounts

import (
	"testing"

	"github.com/fleetload/fleetload/aggregator/wire/wiretest"
)

func FuzzStoredValues(f *testing.F) {
	for size := range 24 {
		f.Add(make([]byte, size)) // The empty value of each format is among these.
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		wiretest.Check(t, data, formatStatements)
		wiretest.Check(t, data, formatIndex)
		wiretest.Check(t, data, formatJob)
		wiretest.Check(t, data, formatMember)
		wiretest.Check(t, data, formatFigures)
	})
}
