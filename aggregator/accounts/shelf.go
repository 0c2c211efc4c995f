package accounts

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// Entries of runs that have ended are appended to shelves, by when they began and
// how long they lasted. A period needs only the shelves that could reach into it.

// widths gives, for each level of shelf, its span and its longest entry.
var widths = [...]int64{6 * ledger.HourMillis, 8 * ledger.DayMillis, ledger.Open}

// The outcomes of jobs belong to no period, and have a level to themselves.
const jobLevel = uint8(len(widths))

type shelf struct {
	level uint8
	slot  uint32
}

func shelfOf(p *posting) shelf {
	if p.ofJob {
		return shelf{level: jobLevel}
	}
	level := slices.IndexFunc(widths[:], func(width int64) bool { return p.Whole().Len() <= width })
	return shelf{uint8(level), uint32(p.Queued / widths[level])}
}

func (s shelf) start() int64 {
	if s.slot == 0 {
		return 0
	}
	return int64(s.slot) * widths[s.level]
}

func (s shelf) key(block uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(append(store.Entries.Key(""), s.level), s.slot), block)
}

func parseShelfKey(key []byte) (s shelf, block uint32) {
	return shelf{key[1], binary.BigEndian.Uint32(key[2:])}, binary.BigEndian.Uint32(key[6:])
}

// tail is the block that a shelf's next postings go to. A small one is written
// again with them, so that records sent one at a time do not take a key each.
type tail struct {
	number uint32
	data   []byte
}

const fullTail = 4 << 10

// posting is an entry, or its reversal.
type posting struct {
	ledger.Entry
	sign   int64
	number int  // Of its account.
	ofJob  bool // It has only an account and a state: how a job ended.

	// Most readers need neither names nor nodes, so they stay encoded until asked for.
	detail string
}

// format has everything but the detail, and times near base.
func (p *posting) format(c *wire.Codec, base int64) {
	reversed, state := p.sign < 0, slices.Index(record.States, p.State)+1
	c.Bool(&reversed)
	wire.Uint(c, &p.number)
	wire.Uint(c, &state)
	if c.Reading() && c.Require(0 <= state && state <= len(record.States)) {
		if p.sign, p.State = 1, ""; reversed {
			p.sign = -1
		}
		if state > 0 {
			p.State = record.States[state-1]
		}
	}
	if p.ofJob {
		return
	}
	c.Since(base, &p.Queued)
	wire.Span(c, p.Queued, &p.Span)
	wire.Uint(c, &p.Flags)
	wire.Amounts(c, &p.Resources)
	wire.Amounts(c, &p.MeanUse)
	wire.String(c, &p.detail)
}

func formatDetail(c *wire.Codec, e *ledger.Entry) {
	c.Strings(&e.ID, &e.Job, &e.Workload)
	c.Ints(&e.Rollbacks, &e.LaunchMillis)
	alone := len(e.Places) == 1
	c.Bool(&alone)
	wire.Slice(c, &e.Places, func(c *wire.Codec, p *ledger.Place) {
		wire.String(c, &p.Node)
		wire.Slice(c, &p.Devices, wire.String)
		switch {
		case alone && c.Reading():
			p.Resources = e.Resources
		case c.Reading():
			p.Resources.Custom = nil // It may be the entry's own, from the last time.
			fallthrough
		case !alone:
			wire.Amounts(c, &p.Resources)
		}
	})
}

func (p *posting) appendTo(data []byte, where shelf) []byte {
	if !p.ofJob {
		p.detail = string(wire.Append(make([]byte, 0, 96), &p.Entry, formatDetail))
		defer func() { p.detail = "" }()
	}
	return wire.Append(data, p, func(c *wire.Codec, p *posting) { p.format(c, where.start()) })
}

// loadDetail fills in the names and places. Badger's checksums vouch for them.
func (p *posting) loadDetail() {
	if p.detail != "" {
		formatDetail(wire.Read(p.detail), &p.Entry)
		p.detail = ""
	}
}

// keep returns an entry that outlives the call in which the posting was passed.
func (p *posting) keep() *ledger.Entry {
	p.loadDetail()
	e := p.Entry
	p.Resources.Custom, p.MeanUse.Custom, p.Places = nil, nil, nil
	return &e
}

// readPostings calls f with each posting of a block, which it must not keep.
func readPostings(block string, where shelf, accounts []*account, f func(*posting)) error {
	c, p, base := wire.Read(block), &posting{ofJob: where.level == jobLevel}, where.start()
	for c.Rest() != "" {
		if p.format(c, base); c.Require(c.Err() == nil && 0 <= p.number && p.number < len(accounts)) {
			p.Account = &accounts[p.number].Account
			f(p)
		}
	}
	return c.Err()
}

// eachBlock calls f with each block that may have an entry in a span.
func eachBlock(r *store.Reader, span ledger.Span, f func(where shelf, block string) error) error {
	for level, width := range widths {
		first, last := shelf{uint8(level), uint32(max(span.From/width-1, 0))}, span.To/width
		err := r.Scan(first.key(0)[:2], first.key(0), func(key, value []byte) error {
			where, _ := parseShelfKey(key)
			if int64(where.slot) > last {
				return errPast
			}
			return f(where, string(value))
		})
		if err != nil && !errors.Is(err, errPast) {
			return err
		}
	}
	return nil
}

var errPast = errors.New("past the span")
