package resource_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/resource"
)

func TestAmountsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]resource.Vector{
		"cpu=0.25,GPU=500m":            {resource.CPU: 250, resource.GPU: 500},
		"cpu=0.30000000000000004":      {resource.CPU: 300},
		"memory=64Gi, disk = 225G":     {resource.Memory: 64 << 30, resource.Disk: 225e9},
		"memory=1.5 GiB,disk=2tb":      {resource.Memory: 3 << 29, resource.Disk: 2e12},
		"memory=1e9,licence/matlab=2k": {resource.Memory: 1e9, "licence/matlab": 2e6},
	} {
		got, err := resource.ParseVector(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"cpu", "cpu=", "cpu=1,cpu=2", "cpu=1,5", "memory=500m", "memory=99999Pi", "cpu=8B", "10res=1", "cpu=1e99", "cpu=NaN"} {
		_, err := resource.ParseVector(text)
		assert.Error(t, err, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"8", "-0.25", "500m", "64Gi", "1e3 kB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []resource.Name{resource.CPU, resource.Memory} {
			if amount, err := name.Parse(text); err == nil {
				again, err := name.Parse(name.Format(amount))
				require.NoError(t, err)
				assert.Equal(t, amount, again)
			}
		}
	})
}
