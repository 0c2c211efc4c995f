package resource_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/resource"
)

func TestJSONIsExactAndInBaseUnits(t *testing.T) {
	v := resource.Vector{resource.CPU: -250, resource.GPU: 10_000, resource.Memory: math.MaxInt64, "licence": 0}
	data, err := json.Marshal(v)
	require.NoError(t, err)
	assert.Equal(t, `{"cpu":-0.25,"gpu":10,"licence":0,"memory":9223372036854775807}`, string(data)) // JSONEq would round through floats.

	var back resource.Vector
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, v, back)
	require.ErrorContains(t, json.Unmarshal([]byte(`{"cpu":"lots"}`), &back), "not an amount")
}

func TestArithmeticNeverWraps(t *testing.T) {
	v := resource.Vector{resource.Disk: math.MaxInt64 - 1, resource.CPU: 1000}
	v.Add(resource.Vector{resource.Disk: 5})
	assert.Equal(t, resource.Vector{resource.Disk: math.MaxInt64, resource.CPU: -500},
		v.Less(resource.Vector{resource.CPU: 1500, resource.GPU: 1000}))
}
