package estimate

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/resource"
)

func plan(t *testing.T, p *Pipeline, slot time.Duration) *Plan {
	t.Helper()
	s := Defaults
	s.MinRuns, s.Slot = 1, slot
	plan, err := p.Plan(t.Context(), s)
	require.NoError(t, err)
	return plan
}

func TestContainersAddUp(t *testing.T) {
	small, large := holding("cpu=2,memory=4Gi"), holding("cpu=3,memory=16Gi,gpu=1")
	p := plan(t, only(t, []*Allocation{part("a", 7, 9, small), part("b", 9, 10, small), part("c", 8, 12, large)}), time.Minute)
	assert.Equal(t, vector("cpu=2,memory=4Gi,gpu=1"), p.Container)
	assert.Equal(t, []int64{1, 3, 3, 2, 2}, p.Solutions[resource.CPU].Plan, "part of a container counts as one")
	assert.Equal(t, []int64{1, 5, 5, 4, 4}, p.Solutions[resource.Memory].Plan)
	assert.Equal(t, []int64{0, 1, 1, 1, 1}, p.Solutions[resource.GPU].Plan)
}

func TestThePlanFollowsUse(t *testing.T) {
	p := plan(t, only(t, append(nights(2, seen("cpu=1", "cpu=3.5", "", "cpu=2", "cpu=2", "cpu=0")), nightly(2, lasting(9*time.Hour), failing("")))), 10*time.Minute)
	assert.Equal(t, []int64{1, 4, 4, 2, 2, 0}, p.Solutions[resource.CPU].Plan, "a gap is not idleness")
	assert.Equal(t, []int64{64, 64, 64, 64, 64, 64}, p.Solutions[resource.Memory].Plan, "what was not measured is as held")
	assert.NotContains(t, p.Solutions, resource.GPU)
	assert.Len(t, p.Runs, 2)
}

func TestSlots(t *testing.T) {
	assert.Equal(t, 5*time.Second, plan(t, only(t, nights(1)), 0).Slot)
	long := only(t, nights(1, lasting(400*day)))
	assert.LessOrEqual(t, len(plan(t, long, 0).Solutions[resource.CPU].Plan), 720)
	_, err := long.Plan(t.Context(), Settings{MinRuns: 1, LastRuns: 1, Slot: time.Second})
	assert.ErrorContains(t, err, "longer slots")
}

func TestSettings(t *testing.T) {
	require.NoError(t, Defaults.Check())
	for _, s := range []Settings{
		{MinRuns: 0, LastRuns: 5},
		{MinRuns: 6, LastRuns: 5},
		{MinRuns: 1, LastRuns: 5, Slot: time.Millisecond},
		{MinRuns: 1, LastRuns: 5, Container: vector("cpu=0")},
		{MinRuns: 1, LastRuns: 5, Container: vector("disk=1Gi")},
	} {
		assert.Error(t, s.Check(), "%+v", s)
	}
}

func TestReservation(t *testing.T) {
	const idle = "cpu=0,memory=0"
	p := only(t, nights(4, seen(idle, "cpu=2,memory=8Gi", "cpu=2,memory=8Gi", idle, "cpu=1,memory=1Gi", idle)))
	text, err := json.Marshal(p.Reservation(plan(t, p, 10*time.Minute), monday.AddDate(0, 0, 3).Add(2*time.Hour)))
	require.NoError(t, err)
	require.EqualValues(t, 1772762400000, monday.AddDate(0, 0, 4).UnixMilli())
	assert.JSONEq(t, `{"queue": "vision", "reservation-definition": {
		"reservation-name": "ada/train", "arrival": 1772763000000, "deadline": 1772765400000, "recurrence-expression": "86400000",
		"reservation-requests": {"reservation-request-interpreter": 2, "reservation-request": [
			{"duration": 1200000, "num-containers": 2, "min-concurrency": 1, "capability": {"memory": 4096, "vCores": 1}},
			{"duration": 600000, "num-containers": 1, "min-concurrency": 1, "capability": {"memory": 1024, "vCores": 1}}]}}}`, string(text))

	once, now := only(t, nights(1)), monday.AddDate(0, 1, 0)
	d := once.Reservation(plan(t, once, 0), now).Definition
	assert.Empty(t, d.Recurrence)
	assert.Greater(t, d.Arrival, now.UnixMilli())
	assert.Equal(t, ReservationStages{inOrderWithoutGap, []Stage{{d.Deadline - d.Arrival, 8, 1, Capability{8192, 1}}}}, d.Requests)
}
