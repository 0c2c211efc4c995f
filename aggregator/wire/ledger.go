package wire

import (
	"math/bits"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
)

// Span is a start, near base, and a length.
func Span(c *Codec, base int64, s *ledger.Span) {
	c.Since(base, &s.From)
	c.Since(s.From, &s.To)
}

// Account is its names.
func Account(c *Codec, a *ledger.Account) {
	c.Strings(&a.Cluster, &a.Queue, &a.User, &a.Partition, &a.Pipeline, &a.GPUModel)
}

// Amounts is a byte that says which are there, and those.
func Amounts(c *Codec, a *ledger.Amounts) {
	const hasCustom = 1 << 6
	present := a.Known
	if len(a.Custom) > 0 {
		present |= hasCustom
	}
	if Uint(c, &present); c.reading {
		*a = ledger.Amounts{Known: present & (1<<load.Dimensions - 1), Custom: a.Custom[:0]}
	}
	for known := uint8(a.Known); known != 0; known &= known - 1 {
		Uint(c, &a.Standard[bits.TrailingZeros8(known)])
	}
	if present&hasCustom != 0 {
		Slice(c, &a.Custom, func(c *Codec, custom *ledger.Amount) {
			String(c, &custom.Name)
			Uint(c, &custom.Value)
		})
	}
}

// Totals is like Amounts. It reads into the zero value.
func Totals(c *Codec, t *ledger.Totals) {
	Uint(c, &t.Known)
	for d := range load.Dimensions {
		if t.Known.Has(d) {
			wide(c, &t.Standard[d])
		}
	}
	Map(c, &t.Custom, wide)
}

func wide(c *Codec, w *ledger.Wide) {
	Uint(c, &w.High)
	Uint(c, &w.Low)
}
