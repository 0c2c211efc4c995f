package meter

import (
	"encoding/binary"
	"errors"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
)

func hourKey(start int64, node string) []byte {
	return append(binary.BigEndian.AppendUint32(store.Use.Key(""), uint32(start/ledger.HourMillis)), node...)
}

func summaryKey(span ledger.Span) []byte {
	return append(binary.BigEndian.AppendUint32(store.Summaries.Key(""), uint32(span.From/ledger.HourMillis)), byte(span.Len()/ledger.HourMillis))
}

// startOf returns the time in either kind of key.
func startOf(key []byte) int64 { return int64(binary.BigEndian.Uint32(key[1:])) * ledger.HourMillis }

// block is a node's hour, or what has been added to it since the last flush.
type block struct {
	ledger.Hour
	start int64
	stamp uint64 // Identifies an addition, and in the store the last that was merged.
}

func formatBlock(c *wire.Codec, b *block) {
	wire.Uint(c, &b.stamp)
	wire.String(c, &b.Cluster)
	wire.Slice(c, &b.Lives, func(c *wire.Codec, l *ledger.Life) {
		c.Strings(&l.Workload, &l.User, &l.Queue)
		c.Ints(&l.Boot, &l.Number)
		wire.Uint(c, &l.Run)
		wire.Slice(c, &l.Cells, func(c *wire.Codec, cell *ledger.Cell) { formatCell(c, b.start, cell) })
	})
	wire.Slice(c, &b.GPUs, func(c *wire.Codec, d *ledger.Device) {
		c.Strings(&d.UUID, &d.Model)
		c.Since(0, &d.Index)
		c.Since(0, &d.Minor)
		formatPhases(c, b.start, &d.Phases)
	})
}

func formatCell(c *wire.Codec, hour int64, cell *ledger.Cell) {
	c.Since(hour, &cell.Quarter)
	wire.Span(c, cell.Quarter, &cell.Span)
	wire.Uint(c, &cell.Known)
	c.Since(cell.Quarter, &cell.CPUBefore.Time)
	c.Since(cell.Quarter, &cell.CPUAfter.Time)
	c.Ints(&cell.Millis, &cell.CPUBefore.Value, &cell.CPULimit, &cell.UnlimitedMillis, &cell.Memory, &cell.HeldMemory,
		&cell.GPUMemory, &cell.GPU, &cell.PeakMemory, &cell.PeakGPUMemory, &cell.PeakNeed)
	c.Since(cell.CPUBefore.Value, &cell.CPUAfter.Value)
}

func formatPhases(c *wire.Codec, hour int64, phases *[]ledger.Phase) {
	end, workload := hour, ""
	wire.Slice(c, phases, func(c *wire.Codec, p *ledger.Phase) {
		wire.Span(c, end, &p.Span)
		wire.Uint(c, &p.Activity)
		c.Ints(&p.Busy, &p.Energy)
		wire.Slice(c, &p.Users, func(c *wire.Codec, u *ledger.User) {
			again := u.Workload == workload
			if c.Bool(&again); !again {
				wire.String(c, &u.Workload)
			} else if c.Reading() {
				u.Workload = workload
			}
			workload = u.Workload
			c.Ints(&u.Held, &u.Busy)
		})
		end = p.To
	})
}

// stored is a summary in three parts, so that a query reads only what it needs.
type stored struct{ gpus, usage, idle string }

func formatStored(c *wire.Codec, s *stored) { c.Strings(&s.gpus, &s.usage, &s.idle) }

func formatGPUTime(c *wire.Codec, g *ledger.GPUTime) {
	c.Ints(&g.Busy, &g.HeldIdle, &g.Free, &g.Unavailable, &g.Unallocated, &g.WhileOut)
}

type accountUsage struct {
	account ledger.Account
	usage   ledger.Usage
}

func formatUsage(c *wire.Codec, a *accountUsage) {
	wire.Account(c, &a.account)
	wire.Totals(c, &a.usage.Allocated)
	wire.Totals(c, &a.usage.Observed)
	wire.Totals(c, &a.usage.Used)
	c.Ints(&a.usage.Energy)
}

func formatStretch(c *wire.Codec, s *ledger.Stretch) {
	wire.Account(c, &s.Account)
	c.Strings(&s.ID, &s.Job, &s.Node, &s.UUID)
	c.Since(0, &s.Index)
	c.Ints(&s.Held)
	wire.Span(c, 0, &s.Span)
	c.Bool(&s.Inferred)
}

func encodeSummary(s *ledger.Summary, stretches []ledger.Stretch) []byte {
	var usage, idle []byte
	for account, u := range s.Usage {
		usage = wire.Append(usage, &accountUsage{account, *u}, formatUsage)
	}
	for i := range stretches {
		idle = wire.Append(idle, &stretches[i], formatStretch)
	}
	return wire.Append(nil, &stored{string(wire.Append(nil, &s.GPUs, formatGPUTime)), string(usage), string(idle)}, formatStored)
}

// readSummary passes a stored summary to a reader.
func readSummary(data []byte, to Reader, piece ledger.Span) error {
	var parts stored
	var gpus ledger.GPUTime
	if err := errors.Join(wire.Decode(string(data), &parts, formatStored), wire.Decode(parts.gpus, &gpus, formatGPUTime)); err != nil {
		return err
	}
	if to.GPUs != nil {
		to.GPUs(piece, gpus)
	}
	usage, idle := wire.Read(parts.usage), wire.Read(parts.idle)
	for one := new(accountUsage); to.Usage != nil && usage.Rest() != ""; {
		*one = accountUsage{usage: ledger.Usage{Entries: 1}}
		formatUsage(usage, one)
		to.Usage(piece, &one.account, &one.usage)
	}
	for one := new(ledger.Stretch); to.Idle != nil && idle.Rest() != ""; {
		formatStretch(idle, one)
		to.Idle(one)
	}
	return errors.Join(usage.Err(), idle.Err())
}
