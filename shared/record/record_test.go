package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
)

func TestIdentifiersMayBeNumbers(t *testing.T) {
	var b record.Batch
	require.NoError(t, b.UnmarshalJSON([]byte(`{"id": 4711.10, "job": 12345678901234567890, "user": 1000, "resources": {}}`)))
	a := b.Allocations[0]
	assert.Equal(t, []string{"4711.10", "12345678901234567890", "1000"}, []string{a.ID, a.Job, a.User})
	require.EqualError(t, b.UnmarshalJSON([]byte(`{"id": [1], "resources": {}}`)), "id cannot be a JSON array")
}

func TestModels(t *testing.T) {
	mix := record.Models{"t4": 500, "a100": 2000}
	assert.Equal(t, "a100=2,t4=0.5", mix.String())
	assert.Equal(t, mix, record.ParseModels("t4=0.5, a100=2"))
	for _, text := range []string{"", "NVIDIA H100", "a100,t4", "a100=0,t4=1", "a100=1e15,t4=1"} {
		assert.Equal(t, record.Models{text: 1000}, record.ParseModels(text))
	}
}
