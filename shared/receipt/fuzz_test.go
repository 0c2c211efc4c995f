package receipt_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/receipt"
)

// An agent adds to the runs and ranges of whatever receipt it is sent.
func FuzzDecodeReceipt(f *testing.F) {
	f.Add(receipt.Encode(receipt.Receipt{Nonce: 1, Runs: map[uint64]receipt.Progress{7: {Received: receipt.Ranges{{First: 1, Last: 5}, {First: 7, Last: 9}}}}}))
	f.Add([]byte("\xa1\x05\xf6")) // The runs are null.
	f.Fuzz(func(t *testing.T, msg []byte) {
		r, err := receipt.Decode(msg)
		if err != nil {
			return
		}
		require.NotNil(t, r.Runs)
		for _, p := range r.Runs {
			p.Received.Add(6)
			p.Stored.Covers(1, 6)
		}
	})
}
