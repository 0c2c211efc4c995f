package block_test

import (
	"encoding/binary"
	"encoding/hex"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/shared/frame"
)

var update = flag.Bool("update", false, "rewrite the golden blocks")

// goldenRows use every feature of the format. They must never change: stored
// blocks have to stay readable.
func goldenRows() []block.Row {
	rows := make([]block.Row, 100)
	for i := range rows {
		n := int64(i)
		noise := n * n * n % 17
		row := &rows[i]
		row.ID = block.ID{Time: 1_800_000_000_000 + 10_000*n + noise%3, Run: 0xfedcba9876543210, Seq: uint64(7 + i)}

		var host, job frame.Readings
		host.Set(0, 0)
		host.Set(1, 64)
		host.Set(2, 50+noise)                                         // Level.
		host.Set(3, 4096*(1000*n+noise))                              // Stepping, in pages.
		host.Set(4, 9*n*n+noise)                                      // Drifting.
		host.Set(63, []int64{-1 << 63, 333_333, 5, 1 << 40}[noise%4]) // From a dictionary.
		row.Append(frame.Key{Kind: 1}, host)
		job.Set(0, -n)
		row.Append(frame.Key{Kind: 6, ID: "job/1"}, job)
		if i >= 10 && i != 50 {
			if i < 30 {
				job.Set(9, noise)
			}
			row.Append(frame.Key{Kind: 6, ID: "job/2"}, job)
		}
	}
	return rows
}

func TestGoldenBlocks(t *testing.T) {
	for name, encoding := range encodings {
		t.Run(name, func(t *testing.T) {
			path, data := "testdata/v1-"+name+".block", block.Append(nil, goldenRows(), encoding)
			if *update {
				require.NoError(t, os.WriteFile(path, data, 0o644))
			}
			golden, err := os.ReadFile(path)
			require.NoError(t, err)
			got, err := block.Decode(golden, nil)
			require.NoError(t, err)
			requireRows(t, goldenRows(), nil, got)
			assert.Equal(t, golden, data)
		})
	}
}

// The same block is taken apart in docs/blocks.md.
func TestDocumentedExample(t *testing.T) {
	var rows []block.Row
	for i, used := range []int64{8192, 12288, 4096, 4096} {
		var r frame.Readings
		r.Set(0, 50)
		r.Set(2, used)
		row := block.Row{ID: block.ID{Time: 60 * int64(i)}}
		row.Append(frame.Key{Kind: 2, ID: "/"}, r)
		rows = append(rows, row)
	}
	const want = "010004" + "0200780000" + "01" + "0200012f0500" + "0164" + "07808001000c020e"
	assert.Equal(t, want, hex.EncodeToString(block.Append(nil, rows, block.Fast)))
}

func TestRefusals(t *testing.T) {
	// fast returns a block whose row ids are all zero.
	fast := func(rows uint64, parts ...[]byte) []byte {
		header := append(binary.AppendUvarint([]byte{1, 0}, rows), 0, 0, 0, byte(len(parts)))
		return append(header, slices.Concat(parts...)...)
	}
	// zeros returns a part with 64 columns of zeros in every row.
	zeros := func(kind byte) []byte {
		return append(binary.AppendUvarint([]byte{kind, 0, 0}, uint64(frame.AllColumns)), make([]byte, 1+64)...)
	}
	_, err := block.Decode(fast(2, zeros(1), zeros(2)), nil)
	require.NoError(t, err)

	for name, data := range map[string][]byte{
		"version zero":        {0, 0, 0, 0, 0, 0, 0},
		"unknown encoding":    {1, 2, 0, 0, 0, 0, 0},
		"trailing byte":       append(fast(2), 0),
		"too many rows":       fast(block.MaxRows + 1),
		"too many values":     fast(block.MaxRows, zeros(1), zeros(2), zeros(3)),
		"parts out of order":  fast(2, zeros(2), zeros(1)),
		"prefix of no id":     fast(2, []byte{1, 5, 0, 1, 0, 0}),
		"span past last row":  fast(2, []byte{1, 0, 0, 1, 1, 0, 1, 6, 0, 0}),
		"impossible bit size": fast(2, []byte{1, 0, 0, 1, 0, 4, 0, 0, 0, 65}),
	} {
		_, err := block.Decode(data, nil)
		assert.ErrorIs(t, err, block.ErrCorrupt, name)
	}
}

func TestNewerFormatIsNotCalledCorrupt(t *testing.T) {
	_, err := block.Decode([]byte{2}, nil)
	require.ErrorIs(t, err, block.ErrNewerFormat)
	assert.NotErrorIs(t, err, block.ErrCorrupt)
}

func TestDamagedBlocks(t *testing.T) {
	var d block.Decoder
	for _, encoding := range encodings {
		data := block.Append(nil, goldenRows(), encoding)
		for i := range data {
			_, err := d.Decode(data[:i], nil)
			require.ErrorIs(t, err, block.ErrCorrupt, "cut to %d bytes", i)

			flipped := slices.Clone(data)
			flipped[i] ^= 1 << (i % 8)
			assert.NotPanics(t, func() { _, _ = d.Decode(flipped, nil) }, "byte %d", i)
		}
	}
}

// FuzzDecode checks that whatever decodes is fit to be stored again.
func FuzzDecode(f *testing.F) {
	for _, encoding := range encodings {
		f.Add(block.Append(nil, goldenRows(), encoding))
		f.Add(block.Append(nil, goldenRows()[8:12], encoding))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := block.Decode(data, nil)
		if err != nil || len(rows) > 1000 {
			return
		}
		for _, encoding := range encodings {
			again, err := block.Decode(block.Append(nil, rows, encoding), nil)
			require.NoError(t, err)
			requireRows(t, rows, nil, again)
		}
	})
}
