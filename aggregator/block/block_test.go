package block_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/shared/frame"
)

var encodings = map[string]block.Encoding{"Fast": block.Fast, "Packed": block.Packed}

// keys are sorted, and share prefixes short and long.
var keys = []frame.Key{
	{Kind: 0},
	{Kind: 1},
	{Kind: 2, ID: "/"},
	{Kind: 2, ID: "/var"},
	{Kind: 2, ID: "/vol\x00\xff"},
	{Kind: 6, ID: strings.Repeat("x", 300) + "1"},
	{Kind: 255, ID: strings.Repeat("x", 300) + "2"},
}

// someColumns are those that generated rows may know.
var someColumns = frame.Columns(0, 1, 2, 3, 7, 31, 63)

// drawSeries returns a source of values of one shape, scale and origin.
func drawSeries(t *rapid.T, rng *rand.Rand) func() int64 {
	value := rapid.Int64().Draw(t, "origin")
	unit := rapid.SampledFrom([]int64{1, 1, 3, 4096, 1e6, 1 << 62, math.MinInt64}).Draw(t, "unit")
	drop := rapid.IntRange(0, 63).Draw(t, "drop")
	noise := func() int64 { return int64(rng.Uint64()) >> drop * unit }
	few := []int64{value, noise(), noise(), 0, math.MinInt64, math.MaxInt64}
	return rapid.SampledFrom([]func() int64{
		func() int64 { return 0 },
		func() int64 { return value },
		func() int64 { return value + noise() },
		func() int64 { return few[rng.IntN(len(few))] },
		func() int64 { value += unit; return value },
		func() int64 { value += noise(); return value },
		func() int64 { value += 1000*unit + noise(); return value },
		func() int64 { value += noise() * (rng.Int64N(20) / 19); return value },
	}).Draw(t, "shape")
}

// drawRows returns rows whose parts and columns come and go.
func drawRows(t *rapid.T) []block.Row {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	var sources []func() int64
	for range 8 {
		sources = append(sources, drawSeries(t, rng))
	}
	churn := rapid.SampledFrom([]float64{0, 0.01, 0.3}).Draw(t, "churn")
	known := make([]frame.ColumnSet, len(keys))
	rows := make([]block.Row, rapid.IntRange(0, 300).Draw(t, "rows"))
	for i := range rows {
		row := &rows[i]
		row.ID = block.ID{Time: sources[0](), Run: uint64(sources[1]()), Seq: uint64(sources[2]())}
		for k, key := range keys {
			if i == 0 || rng.Float64() < churn {
				known[k] = frame.ColumnSet(rng.Uint64()*rng.Uint64N(2)) & someColumns
			}
			var r frame.Readings
			for c := range known[k].All() {
				if previous, ok := r.Get(c - 1); ok && k%2 == 0 {
					r.Set(c, -previous+int64(k)*rng.Int64N(2)) // Follows its neighbour.
				} else {
					r.Set(c, sources[(k+int(c))%len(sources)]())
				}
			}
			if known[k] != 0 || k%2 == 0 {
				row.Append(key, r)
			}
		}
		if i > 0 && slices.Equal(row.Parts, rows[i-1].Parts) && rng.IntN(4) > 0 {
			row.Parts = rows[i-1].Parts
		}
	}
	return rows
}

func drawSelector(t *rapid.T) block.Selector {
	if rapid.Bool().Draw(t, "everything") {
		return nil
	}
	wanted := map[frame.Key]frame.ColumnSet{}
	for _, key := range keys {
		wanted[key] = frame.ColumnSet(rapid.Uint64().Draw(t, "wanted"))
	}
	return func(kind frame.Kind, id []byte) frame.ColumnSet { return wanted[frame.Key{Kind: kind, ID: string(id)}] }
}

// narrow is the plain statement of what a Selector does to a frame.
func narrow(f frame.Frame, want block.Selector) (narrowed frame.Frame) {
	for i, p := range f.Parts {
		var r frame.Readings
		for c, v := range f.At(i).All() {
			if want == nil || want(p.Kind, []byte(p.ID)).Has(c) {
				r.Set(c, v)
			}
		}
		if r.Columns() != 0 {
			narrowed.Append(p.Key, r)
		}
	}
	return narrowed
}

func requireRows(t require.TestingT, rows []block.Row, want block.Selector, got []block.Row) {
	require.Len(t, got, len(rows))
	for i, row := range rows {
		f := narrow(row.Frame, want)
		if row.ID != got[i].ID || !slices.Equal(f.Parts, got[i].Parts) || !slices.Equal(f.Values, got[i].Values) {
			require.Equal(t, block.Row{ID: row.ID, Frame: f}, got[i], "row %d", i)
		}
		if i > 0 && slices.Equal(got[i].Parts, got[i-1].Parts) {
			require.True(t, got[i].SharesParts(got[i-1].Frame), "row %d has its own copy of the parts", i)
		}
	}
}

// reading is a column, a time and a value.
type reading [3]int64

func byReading(a, b reading) int { return slices.Compare(a[:], b[:]) }

func readingsOf(rows []block.Row, want block.Selector) (all []reading) {
	for _, row := range rows {
		f := narrow(row.Frame, want)
		for i := range f.Parts {
			for c, value := range f.At(i).All() {
				all = append(all, reading{int64(c), row.Time, value})
			}
		}
	}
	slices.SortFunc(all, byReading)
	return all
}

func TestRoundTrip(t *testing.T) {
	for name, encoding := range encodings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var reused block.Decoder
			rapid.Check(t, func(t *rapid.T) {
				rows, want := drawRows(t), drawSelector(t)
				data, ok := strings.CutPrefix(string(block.Append([]byte("key"), rows, encoding)), "key")
				require.True(t, ok)

				buffer := []byte(data)
				var columns []reading
				require.NoError(t, reused.Columns(buffer, want, func(c frame.Column, times, values []int64) {
					for i, value := range values {
						columns = append(columns, reading{int64(c), times[i], value})
					}
				}))
				require.True(t, slices.Equal(readingsOf(rows, want), slices.SortedFunc(slices.Values(columns), byReading)))

				got, err := reused.Decode(buffer, want)
				require.NoError(t, err)
				clear(buffer)
				requireRows(t, rows, want, got)
			})
		})
	}
}

func TestIDsOrderByTimeThenRunThenSeq(t *testing.T) {
	ids := []block.ID{{Time: -1, Run: 9, Seq: 9}, {Run: 1, Seq: 9}, {Run: math.MaxUint64}, {Run: math.MaxUint64, Seq: 1}}
	for i, a := range ids {
		for j, b := range ids {
			assert.Equal(t, cmp.Compare(i, j), a.Compare(b), "%v and %v", a, b)
		}
	}
}

func TestDecoderReusesItsMemory(t *testing.T) {
	blocks := [][]byte{block.Append(nil, goldenRows(), block.Packed), block.Append(nil, simulate(30, 5), block.Fast)}
	var d block.Decoder
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		for _, data := range blocks {
			_, err := d.Decode(data, nil)
			require.NoError(t, err)
		}
	}))
}

func TestAppendRefusesWhatCouldNotBeRead(t *testing.T) {
	wide := block.Row{Frame: frame.Frame{Values: make([]int64, 1<<14)}}
	rows := slices.Repeat([]block.Row{wide}, block.MaxValues>>14+1)
	assert.Panics(t, func() { block.Append(nil, rows, block.Fast) })
}

// The simulated rows hold about 0.69 bytes of noise per value.
func TestPackedComesCloseToTheEntropy(t *testing.T) {
	rows := simulate(1440, 2)
	size := len(block.Append(nil, rows, block.Packed))
	assert.Less(t, float64(size)/float64(len(rows)*len(rows[0].Values)), 0.75)
}
