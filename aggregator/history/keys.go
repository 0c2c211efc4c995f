package history

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Every key starts with its table and a number, so that whole stretches can be
// dropped by prefix. No block crosses midnight.
//
//	short block  table generation node 0 day first last crc
//	long block   table day        node 0     first last crc
//	roll-up      table day        node 0     start
//
// Numbers are four bytes, big-endian. Times count from the start of the day.
// With the checksum in the key, only an identical block can replace another.

// generation numbers the short blocks that are merged together. It is the Unix
// time, in seconds, at which it began.
type generation uint32

// fleetNode is the name under which the sum of all nodes' load is kept.
const fleetNode = ""

var be = binary.BigEndian

func numberPrefix(t store.Table, number uint32) []byte {
	return be.AppendUint32(append(make([]byte, 0, 64), byte(t)), number)
}

func dayOf(t int64) uint32 { return uint32(t / day) }

// byDay cuts a list that is in order of time at each midnight.
func byDay[T any](list []T, timeOf func(T) int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := list; len(rest) > 0; {
			n := 1
			for n < len(rest) && dayOf(timeOf(rest[n])) == dayOf(timeOf(rest[0])) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func nodePrefix(t store.Table, number uint32, node string) []byte {
	return append(append(numberPrefix(t, number), node...), 0)
}

func rollupKey(t store.Table, node string, start int64) []byte {
	return be.AppendUint32(nodePrefix(t, dayOf(start), node), uint32(start%day))
}

func shortKey(g generation, node string, rows []block.Row, data []byte) []byte {
	return appendExtent(be.AppendUint32(nodePrefix(store.ShortBlocks, uint32(g), node), dayOf(rows[0].Time)), rows, data)
}

func longKey(node string, rows []block.Row, data []byte) []byte {
	return appendExtent(nodePrefix(store.LongBlocks, dayOf(rows[0].Time), node), rows, data)
}

func appendExtent(key []byte, rows []block.Row, data []byte) []byte {
	key = be.AppendUint32(key, uint32(rows[0].Time%day))
	key = be.AppendUint32(key, uint32(rows[len(rows)-1].Time%day))
	return be.AppendUint32(key, crc32.ChecksumIEEE(data))
}

// extentOf returns the span of the rows under a short or long block's key.
func extentOf(key []byte) Span {
	times, dayBytes := key[len(key)-12:], key[1:]
	if store.Table(key[0]) == store.ShortBlocks {
		dayBytes = key[len(key)-16:]
	}
	midnight := int64(be.Uint32(dayBytes)) * day
	return Span{midnight + int64(be.Uint32(times)), midnight + int64(be.Uint32(times[4:])) + 1}
}

// prefixNumbers yields the days or generations that a table has keys for, in order.
func prefixNumbers(r *store.Reader, t store.Table) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for key := r.Next(t.Key(""), t.Key("")); key != nil; {
			number := be.Uint32(key[1:])
			if !yield(number) {
				return
			}
			key = r.Next(t.Key(""), numberPrefix(t, number+1))
		}
	}
}
