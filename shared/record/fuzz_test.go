package record_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
)

// What is accepted must be accepted again, unchanged, when a source or a standby passes it on.
func FuzzBatchJSON(f *testing.F) {
	f.Add(`{"id": "1", "queue": "a.b", "resources": {"gpu": "500m", "memory": "1GiB"}, "time_limit": "2h30m", "started": "2026-03-01T10:00:00Z"}`)
	f.Add(`[{"id": "2", "resources": {"cpu": 2}, "nodes": ["a", "B."], "per_node": {"a": {"resources": {"cpu": 1}, "devices": ["0"]}}}]`)
	f.Add(`[{"kind": "queue", "queue": "a", "limit": {"gpu": 1}}, {"kind": "node", "name": "n", "capacity": {}, "figures": {"x": 1}}, {"kind": "poll", "interval": 10}]`)
	f.Add(`[{"id": "3", "resources": {}}] []`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second record.Batch
		if first.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		require.True(t, json.Valid([]byte(text)))
		written, err := json.Marshal(first)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, &second), "%s", written)
		again, err := json.Marshal(second)
		require.NoError(t, err)
		require.Equal(t, string(written), string(again))
	})
}
