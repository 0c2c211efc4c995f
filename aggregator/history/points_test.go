package history_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// servingRow ends a minute in which a service took three requests a second, and its GPU was as busy as the minute's number.
func servingRow(end, generation, inService int64) block.Row {
	stamp, service := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}, snapshot.Item{Key: frame.Key{Kind: snapshot.Service}}
	stamp.Set(snapshot.StampSpanMillis, minute)
	stamp.Set(snapshot.StampUptimeMillis, day+end)
	service.Set(snapshot.ServiceRequests, 3*end)
	service.Set(snapshot.ServiceGeneration, generation)
	service.Set(snapshot.ServiceInService, inService)
	gpu := snapshot.Item{Key: gpuKey(0)}
	gpu.Set(snapshot.GPUBusy, (end/minute-1)%60*snapshot.Whole/100)
	return rowOf(snapshot.New(snapshot.Header{Run: 1, Seq: uint64(end), Time: epoch + end}, snapshot.Agent{}, []snapshot.Item{stamp, service, gpu}))
}

func TestPointsAreMinutesOnlyWhereThatMatters(t *testing.T) {
	const outAt, deployedAt = 2*hour + 10*minute, 4*hour + 58*minute
	f := newFixture(t, history.DefaultRetention)
	for start := 30 * minute; start < 10*hour; start += minute {
		generation, inService := int64(7), int64(1)
		if start >= deployedAt {
			generation = 8
		} else if start == outAt {
			inService = 0
		}
		if f.add("n1", servingRow(start+minute, generation, inService)); start == 9*hour+30*minute {
			f.flush()
		}
	}
	read := func() (points []load.Point) {
		detail := history.Detail{Since: epoch + 9*hour, Around: epoch + 7*hour + minute, WarmUp: 7 * minute}
		span := history.Span{From: epoch, To: epoch + 10*hour}
		require.NoError(t, f.Points(t.Context(), []string{"n1"}, span, detail, func(_ int, p []load.Point) { points = slices.Clone(p) }))
		return points
	}

	points, perHour := read(), make([]int, 10)
	for i, p := range points {
		at := p.Time - epoch
		perHour[at/hour]++
		busy, _ := p.Load.Get(load.GPU)
		require.InDelta(t, float64((at+p.Observed-minute)%hour/minute)/100, busy, 1e-9, "the highest minute")
		require.Equal(t, at == outAt || at == deployedAt, p.Unsteady)
		require.Equal(t, at == deployedAt, p.Started)
		require.Equal(t, at >= deployedAt, p.Generation == 8)
		if require.Equal(t, i > 0, p.HasRates); p.HasRates {
			require.InDelta(t, 3, p.Requests, 1e-9)
		}
	}
	require.Equal(t, []int{30, 1, 60, 1, 60, 60, 1, 60, 1, 60}, perHour)

	f.add("n1", servingRow(10*hour, 8, 1)) // A repeat, which has the last hour worked out afresh.
	require.Equal(t, points, read())
	f.merge()
	f.reopen()
	require.Equal(t, points, read())
}
