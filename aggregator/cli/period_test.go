package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
)

func TestAMonthIsWholeInItsZone(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	for month, want := range map[string]api.Period{
		"2026-03": {From: "2026-03-01T00:00:00+01:00", To: "2026-04-01T00:00:00+02:00"},
		"last":    {From: "2026-12-01T00:00:00+01:00", To: "2027-01-01T00:00:00+01:00"},
	} {
		typed := typedPeriod{month: month, into: &api.Period{}}
		require.NoError(t, typed.resolveMonth(time.Date(2027, 1, 31, 23, 0, 0, 0, oslo)))
		assert.Equal(t, want, *typed.into)
	}
}
