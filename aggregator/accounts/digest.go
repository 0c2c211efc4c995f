package accounts

import (
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/wire"
)

// era is eight days of the shelves of short entries, which are most of a busy site's.
type era uint32

const shelvesPerEra = 32

func (e era) shelves() shelves {
	return shelves{first: uint32(e) * shelvesPerEra, last: uint32(e+1)*shelvesPerEra - 1}
}

// reach returns a span that holds all of the era's entries.
func (e era) reach() ledger.Span {
	s := e.shelves()
	return ledger.Span{From: int64(s.first) * widths[0], To: int64(s.last+2) * widths[0]}
}

// digest is an era's entries added up by account, which a report over a longer time reads in their place.
// It is kept only in memory, and is passed over once the entries or the facts of their nodes have changed.
type digest struct {
	era             era
	revision, facts uint64
	rows            string // Empty if they would not be much fewer than the entries.
}

// modelled is an account, with the GPU model of its nodes if it has none of its own.
type modelled struct {
	number int
	model  string
}

type digestRow struct {
	modelled
	ledger.Usage
}

func formatDigestRow(c *wire.Codec, r *digestRow) {
	wire.Uint(c, &r.number)
	wire.String(c, &r.model)
	c.Ints(&r.Entries, &r.WaitingMillis, &r.Started, &r.StartedWait)
	for _, t := range [...]*ledger.Totals{&r.Allocated, &r.Suspended, &r.Observed, &r.Used, &r.Pending} {
		wire.Totals(c, t)
	}
}

// all yields each account's usage, which the caller must not keep.
func (d *digest) all(yield func(modelled, *ledger.Usage) bool) {
	for c, row := wire.Read(d.rows), new(digestRow); c.Rest() != ""; {
		*row = digestRow{}
		if formatDigestRow(c, row); !yield(row.modelled, &row.Usage) {
			return
		}
	}
}

// currentDigest returns an era's digest if it is true of a view, or else nil.
func (a *Accounts) currentDigest(v *view, nodes *nodeFacts, e era) *digest {
	if kept, ok := a.digests.Load(e); ok {
		if d := kept.(*digest); d.revision == v.eras[e] && d.facts == nodes.fingerprint(e.reach().To) {
			return d
		}
	}
	return nil
}

// digestsWithin returns the digests that each lie within one step, and has the view's scans pass over their entries.
func (a *Accounts) digestsWithin(v *view, nodes *nodeFacts, edges []int64) (digests []*digest) {
	for _, e := range slices.Sorted(maps.Keys(v.eras)) {
		after, _ := slices.BinarySearch(edges, e.reach().From+1)
		if after == 0 || after == len(edges) || edges[after] < e.reach().To {
			continue
		}
		if d := a.currentDigest(v, nodes, e); d != nil && d.rows != "" {
			digests, v.digested = append(digests, d), append(v.digested, e.shelves())
		}
	}
	return digests
}

// makeDigests brings up to date those of the eras that are over by a time.
func (a *Accounts) makeDigests(ctx context.Context, now int64) error {
	v := a.view(ledger.Span{}, now)
	defer v.Close()
	nodes := a.nodeFacts()
	for e, revision := range v.eras {
		if e.reach().To > now || a.currentDigest(v, nodes, e) != nil {
			continue
		}
		rows, err := digestRows(ctx, v, nodes, e)
		if err != nil {
			return err
		}
		a.digests.Store(e, &digest{e, revision, nodes.fingerprint(e.reach().To), rows})
	}
	return nil
}

func digestRows(ctx context.Context, v *view, nodes *nodeFacts, e era) (string, error) {
	sums, entries := map[modelled]*digestRow{}, 0
	err := eachBlock(v.Reader, []shelves{e.shelves()}, func(where shelf, block string) error {
		readPostings(block, where, v.accounts, func(p *posting) {
			key := modelled{p.number, nodes.missingModel(p)}
			if entries++; sums[key] == nil {
				sums[key] = &digestRow{modelled: key}
			}
			nodes.add(&sums[key].Usage, p, ledger.Always, ledger.Open)
			sums[key].PostPending(&p.Entry, ledger.Always, ledger.Open, p.sign)
		})
		return ctx.Err()
	})
	if err != nil || 2*len(sums) > entries {
		return "", err
	}
	var rows []byte
	for _, row := range sums {
		rows = wire.Append(rows, row, formatDigestRow)
	}
	return string(rows), nil
}
