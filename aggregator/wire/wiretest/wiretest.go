// Package wiretest holds what the fuzz tests of wire's formats have in common.
package wiretest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/wire"
)

// Check requires that any bytes are either refused, or give a value that survives being written and read again.
func Check[T any](t *testing.T, data []byte, format func(*wire.Codec, *T)) {
	t.Helper()
	var first, second T
	if wire.Decode(string(data), &first, format) != nil {
		return
	}
	written := wire.Append(nil, &first, format)
	require.NoError(t, wire.Decode(string(written), &second, format))
	require.Equal(t, written, wire.Append(nil, &second, format))
}
