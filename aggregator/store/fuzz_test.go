package store

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

// The pairs are compressed here, or the frame's checksum would keep almost all input from the decoder.
func FuzzBackup(f *testing.F) {
	compressor, err := zstd.NewWriter(nil)
	require.NoError(f, err)
	f.Add([]byte("\x82\x41k\x41v\x82\xf6\xf6"), uint8(3))
	f.Fuzz(func(t *testing.T, pairs []byte, cut uint8) {
		backup := compressor.EncodeAll(pairs, fmt.Appendf(nil, backupLine, format))
		if CheckBackup(bytes.NewReader(backup)) == nil {
			require.Error(t, CheckBackup(bytes.NewReader(backup[:max(len(backup)-1-int(cut), 0)])), "one that was cut short")
		}
	})
}
