package block_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/shared/frame"
)

// simulate returns rows 10 s apart, in parts of ten columns: four noisy
// counters, two gauges of whole pages, a rare event and three constants.
func simulate(rowCount, partCount int) []block.Row {
	rng := rand.New(rand.NewPCG(1, 2))
	var last frame.Frame
	for p := range partCount {
		var r frame.Readings
		for c := range frame.Column(10) {
			r.Set(c, 4096*rng.Int64N(1<<20))
		}
		last.Append(frame.Key{Kind: 6, ID: fmt.Sprintf("job/%04d", p)}, r)
	}
	rows := make([]block.Row, rowCount)
	for i := range rows {
		values := append([]int64(nil), last.Values...)
		for v := values; len(v) > 0; v = v[10:] {
			for c, rate := range []int64{5, 200, 3000, 1e6} {
				v[c] += rate/2 + rng.Int64N(rate)
			}
			v[4] += 4096 * int64(rng.NormFloat64()*3)
			v[5] += 4096 * int64(rng.NormFloat64()*300)
			v[6] += rng.Int64N(50) / 49
		}
		last.Values = values
		id := block.ID{Time: 1_800_000_000_000 + 10_000*int64(i) + rng.Int64N(3), Run: 0xfedcba9876543210, Seq: uint64(i)}
		rows[i] = block.Row{ID: id, Frame: last}
	}
	return rows
}

func BenchmarkBlock(b *testing.B) {
	oneColumn := func(frame.Kind, []byte) frame.ColumnSet { return frame.Columns(5) }
	for _, shape := range []struct {
		encoding    string
		rows, parts int
	}{{"Fast", 24, 2}, {"Fast", 30, 20}, {"Packed", 60, 20}, {"Packed", 1440, 20}} {
		rows, encoding := simulate(shape.rows, shape.parts), encodings[shape.encoding]
		data, width := block.Append(nil, rows, encoding), len(rows[0].Values)
		run := func(name string, do func() error) {
			b.Run(fmt.Sprintf("%s/%dx%d/%s", shape.encoding, len(rows), width, name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := do(); err != nil {
						b.Fatal(err)
					}
				}
				values := float64(len(rows) * width)
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/values, "ns/value")
				b.ReportMetric(float64(len(data))/values, "B/value")
			})
		}
		var d block.Decoder
		run("Append", func() error { data = block.Append(data[:0], rows, encoding); return nil })
		run("Decode", func() error { _, err := d.Decode(data, nil); return err })
		run("DecodeTenth", func() error { _, err := d.Decode(data, oneColumn); return err })
	}
}
