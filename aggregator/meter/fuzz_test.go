package meter

import (
	"testing"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/aggregator/wire/wiretest"
)

func FuzzBlock(f *testing.F) {
	phase := ledger.Phase{Span: ledger.Span{To: 1000}, Users: []ledger.User{{Workload: "slurm/1", Held: 1000}}}
	f.Add(wire.Append(nil, &block{Hour: ledger.Hour{
		Lives: []ledger.Life{{User: "ada", Cells: []ledger.Cell{{Millis: 1000, Memory: 5}}}},
		GPUs:  []ledger.Device{{UUID: "GPU-1", Phases: []ledger.Phase{phase, phase}}},
	}}, formatBlock))
	f.Fuzz(func(t *testing.T, data []byte) { wiretest.Check(t, data, formatBlock) })
}

func FuzzSummary(f *testing.F) {
	f.Add(encodeSummary(&ledger.Summary{Usage: map[ledger.Account]*ledger.Usage{{}: {Energy: 1}}}, []ledger.Stretch{{Node: "n1"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		rows := 0
		_ = readSummary(data, Reader{
			Usage: func(ledger.Span, *ledger.Account, *ledger.Usage) { rows++ },
			Idle:  func(*ledger.Stretch) { rows++ },
		}, ledger.Span{})
		if rows > len(data) {
			t.Fatalf("%d bytes gave %d rows", len(data), rows)
		}
		wiretest.Check(t, data, formatUsage)
		wiretest.Check(t, data, formatStretch)
	})
}
