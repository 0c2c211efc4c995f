package accounts

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// posting is an entry, or its reversal.
type posting struct {
	ledger.Entry
	sign   int64
	number int  // Of its account.
	ofJob  bool // It has only an account and a state: how a job ended.

	// Most readers need neither names nor nodes, so they stay encoded until asked for.
	detail string
}

// appendTo writes the posting with its times near the shelf's start. It is
// read by hand, because that is nearly all the work of a report.
func (p *posting) appendTo(data []byte, where shelf, scratch *[]byte) []byte {
	head := byte(slices.Index(record.States, p.State) + 1)
	if p.sign < 0 {
		head |= reversal
	}
	if data = binary.AppendUvarint(append(data, head), uint64(p.number)); p.ofJob {
		return data
	}
	for _, n := range [...]int64{p.Queued - where.start(), p.From - p.Queued, p.To - p.From, int64(p.Flags), p.EarlierWait} {
		data = binary.AppendUvarint(data, uint64(n))
	}
	*scratch = wire.Append((*scratch)[:0], &p.Entry, formatDetail)
	return append(binary.AppendUvarint(appendAmounts(appendAmounts(data, &p.Resources), &p.MeanUse), uint64(len(*scratch))), *scratch...)
}

const (
	reversal  = 1 << 4 // In a posting's first byte, above its state.
	hasCustom = 1 << 6 // In the byte that says which amounts follow.
)

// appendAmounts writes each amount as its trailing zero bits and the rest, since sizes are mostly round.
func appendAmounts(data []byte, a *ledger.Amounts) []byte {
	if data = append(data, byte(a.Known)); len(a.Custom) > 0 {
		data[len(data)-1] |= hasCustom
	}
	for known := uint8(a.Known); known != 0; known &= known - 1 {
		amount := uint64(a.Standard[bits.TrailingZeros8(known)])
		zeros := bits.TrailingZeros64(amount) % 64
		data = binary.AppendUvarint(append(data, byte(zeros)), amount>>zeros)
	}
	if len(a.Custom) > 0 {
		data = wire.Append(data, &a.Custom, formatCustom)
	}
	return data
}

func formatCustom(c *wire.Codec, all *[]ledger.Amount) {
	wire.Slice(c, all, func(c *wire.Codec, custom *ledger.Amount) {
		wire.String(c, &custom.Name)
		wire.Uint(c, &custom.Value)
	})
}

// uvarint returns the number at a position, and the position after it.
func uvarint(s string, i int) (n int64, next int) {
	for shift := 0; ; shift, i = shift+7, i+1 {
		if n |= int64(s[i]&0x7f) << (shift & 63); s[i] < 0x80 {
			return n, i + 1
		}
	}
}

// read reads the posting at a position, and returns the position after it.
func (p *posting) read(s string, i int, base int64) int {
	head := s[i]
	if p.sign, p.State = 1-2*int64(head/reversal), ""; head%reversal > 0 {
		p.State = record.States[head%reversal-1]
	}
	n, i := uvarint(s, i+1)
	if p.number = int(n); p.ofJob {
		return i
	}
	n, i = uvarint(s, i)
	p.Queued = base + n
	n, i = uvarint(s, i)
	p.From = p.Queued + n
	n, i = uvarint(s, i)
	p.To = p.From + n
	n, i = uvarint(s, i)
	p.Flags = ledger.Flags(n)
	p.EarlierWait, i = uvarint(s, i)
	n, i = uvarint(s, readAmounts(s, readAmounts(s, i, &p.Resources), &p.MeanUse))
	p.detail = s[i : i+int(n)]
	return i + int(n)
}

func readAmounts(s string, i int, a *ledger.Amounts) int {
	present := s[i]
	if i++; present == 0 && a.Known == 0 && len(a.Custom) == 0 {
		return i
	}
	a.Known, a.Standard, a.Custom = ledger.Dimensions(present&^hasCustom), [load.Dimensions]int64{}, a.Custom[:0]
	for known := uint8(a.Known); known != 0; known &= known - 1 {
		n, next := uvarint(s, i+1)
		a.Standard[bits.TrailingZeros8(known)], i = n<<(s[i]&63), next
	}
	if present&hasCustom == 0 {
		return i
	}
	c := wire.Read(s[i:])
	formatCustom(c, &a.Custom)
	return len(s) - len(c.Rest())
}

func formatDetail(c *wire.Codec, e *ledger.Entry) {
	c.Strings(&e.Pipeline, &e.ID, &e.Job, &e.Workload) // loadNames reads the first three.
	c.Ints(&e.Rollbacks, &e.LaunchMillis)
	alone := len(e.Places) == 1
	wire.Slice(c, &e.Places, func(c *wire.Codec, p *ledger.Place) {
		wire.String(c, &p.Node)
		wire.Slice(c, &p.Devices, wire.String)
		var own string
		if !alone && !c.Reading() {
			own = string(appendAmounts(nil, &p.Resources))
		}
		if wire.String(c, &own); !c.Reading() {
			return
		}
		if p.Resources = e.Resources; own != "" {
			p.Resources.Custom = nil // It must not write over the entry's.
			readAmounts(own, 0, &p.Resources)
		}
	})
}

// loadDetail fills in the names and places.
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
// Only this package writes blocks, and Badger's checksums vouch for them.
func readPostings(block string, where shelf, accounts []*account, f func(*posting)) {
	p, base := &posting{ofJob: where.level == jobLevel}, where.start()
	for i := 0; i < len(block); {
		i = p.read(block, i, base)
		p.Account = &accounts[p.number].Account
		f(p)
	}
}
