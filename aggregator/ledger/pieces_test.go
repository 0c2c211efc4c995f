package ledger_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestPiecesOfARunAreJoined(t *testing.T) {
	type records = []record.Allocation
	// Each piece reports the whole run's 600 seconds of CPU, as sacct -T does.
	piece := func(state record.State, from, to int64, edits ...func(*record.Allocation)) record.Allocation {
		a := record.Allocation{
			ID: "1", State: state, Submitted: time.Unix(50, 0), Started: time.Unix(from, 0), Updated: time.Unix(to, 0),
			Resources: resource.Vector{resource.CPU: 8000}, MeanUse: resource.Vector{resource.CPU: 600_000 / (to - from)},
		}
		for _, edit := range edits {
			edit(&a)
		}
		require.NoError(t, a.Normalize())
		return a
	}
	done := func(from, to int64, edits ...func(*record.Allocation)) record.Allocation {
		return piece(record.Completed, from, to, edits...)
	}
	suspended := func(seconds int) func(*record.Allocation) {
		return func(a *record.Allocation) { a.Labels = map[string]string{record.SuspendedLabel: strconv.Itoa(seconds)} }
	}
	noSubmit := func(a *record.Allocation) { a.Submitted = time.Time{} }
	resubmitted := func(a *record.Allocation) { a.Submitted = a.Started }
	afterwards := func(a *record.Allocation) { a.Ended, a.Updated = a.Updated, time.Unix(900, 0) }

	// Each run is its start, its end, its mean thousandths of a CPU and its time suspended.
	const whole = "[100-400 2000 0s]"
	for name, c := range map[string]struct {
		records records
		want    string
	}{
		"the last and the whole":  {records{done(200, 400), done(100, 400)}, whole},
		"the first and the whole": {records{done(100, 200), done(100, 400)}, whole},
		"three periods":           {records{done(100, 200), done(200, 300), done(300, 400)}, whole},
		"a second between":        {records{done(100, 199), done(200, 400)}, whole},
		"periods that overlap":    {records{done(100, 300), done(200, 400)}, whole},
		"exported as it ran":      {records{piece(record.Running, 100, 200), piece(record.Running, 200, 250), done(200, 400)}, whole},
		"no submit time":          {records{done(200, 400, noSubmit), done(100, 400)}, whole},
		"suspended in each":       {records{done(100, 200, suspended(10)), done(200, 400, suspended(20))}, "[100-400 2000 30s]"},
		"suspended in the whole":  {records{done(100, 400, suspended(30)), done(200, 400, suspended(20))}, "[100-400 2000 30s]"},
		"a period is missing":     {records{done(100, 200), done(300, 400)}, "[100-200 6000 0s 300-400 6000 0s]"},
		"a requeue":               {records{done(100, 200), done(200, 400, resubmitted)}, "[100-200 6000 0s 200-400 3000 0s]"},
		"a retry":                 {records{piece(record.Failed, 100, 200), done(200, 400)}, "[100-200 6000 0s 200-400 3000 0s]"},
		"a correction":            {records{done(100, 400), done(200, 400, afterwards)}, "[200-400 3000 0s]"},
		"another zone":            {records{done(100, 300, noSubmit), done(200, 400, noSubmit)}, "[200-400 3000 0s]"},
	} {
		for range 2 { // Content breaks ties, and may do so either way.
			slices.Reverse(c.records)
			var ordered []*record.Allocation
			for i := range c.records {
				ordered = append(ordered, &c.records[i])
			}
			slices.SortStableFunc(ordered, ledger.Order)
			var got []string
			for _, run := range ledger.Fold(ordered) {
				got = append(got, fmt.Sprintf("%d-%d %d %s", run.Held().From/1000, run.Held().To/1000, run.MeanUse[resource.CPU], run.SuspendedFor()))
			}
			assert.Equal(t, c.want, fmt.Sprint(got), name)
		}
	}
}
