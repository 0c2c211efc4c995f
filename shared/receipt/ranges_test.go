package receipt_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/shared/receipt"
)

func TestRangesBehaveAsASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		added := rapid.SliceOfN(rapid.Uint64Range(1, 30), 1, 60).Draw(t, "added")
		var rs receipt.Ranges
		for _, seq := range added {
			rs.Add(seq)
		}

		var holes uint64
		for seq := uint64(1); seq <= 31; seq++ {
			has := slices.Contains(added, seq)
			require.Equal(t, has, rs.Has(seq))
			require.Equal(t, has && slices.Contains(added, seq+1), rs.Covers(seq, seq+1))
			if !has && 5 < seq && seq < slices.Max(added) {
				holes++
			}
		}
		require.Equal(t, holes, rs.HolesAfter(5))
	})
}

func FuzzDecodeInquiry(f *testing.F) {
	f.Add(receipt.Encode(receipt.Inquiry{Run: 1, Nonce: 2, About: []uint64{3}}))
	f.Add(receipt.Encode(receipt.Inquiry{About: make([]uint64, receipt.MaxRuns+1)}))
	f.Fuzz(func(t *testing.T, msg []byte) {
		if q, err := receipt.DecodeInquiry(msg); err == nil {
			require.LessOrEqual(t, len(q.About), receipt.MaxRuns)
		}
	})
}
