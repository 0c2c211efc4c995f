package accounts

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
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

const (
	fullTail = 1 << 10
	// Four fit in one of Badger's blocks. To write a value that outgrows those, it takes three times the memory.
	fullBlock = 3900
)

// shelves are consecutive ones of a level.
type shelves struct {
	level       uint8
	first, last uint32
}

// shelvesOf returns those that may have an entry in a span, but for some of the first level, which are in order and within it.
func shelvesOf(span ledger.Span, but []shelves) (all []shelves) {
	for level, width := range widths {
		rest := shelves{uint8(level), uint32(max(span.From/width-1, 0)), uint32(min(span.To/width, math.MaxUint32))}
		for ; len(but) > 0; but = but[1:] {
			if rest.first < but[0].first {
				all = append(all, shelves{rest.level, rest.first, but[0].first - 1})
			}
			rest.first = but[0].last + 1
		}
		all = append(all, rest)
	}
	return all
}

// eachBlock calls f with each block on some shelves.
func eachBlock(r *store.Reader, all []shelves, f func(where shelf, block string) error) error {
	for _, s := range all {
		first := shelf{s.level, s.first}.key(0)
		err := r.Scan(first[:2], first, func(key, value []byte) error {
			where, _ := parseShelfKey(key)
			if where.slot > s.last {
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

var errPast = errors.New("past the last shelf")
