package wire

import (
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

// Totals is a byte that says which are there, and those. It reads into the zero value.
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
