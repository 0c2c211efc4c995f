package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
)

func TestAUsersJobsAreTheirPartOfEveryonesJobs(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	shape := sim.Shape{Seed: 3, GPUs: 2, Slots: 2, JobTime: 10 * time.Minute, Interval: time.Minute}
	fleet, err := sim.Connect(a.Token("agent"), shape, 3)
	require.NoError(t, err)
	defer fleet.Close()
	for at := time.Now().Add(-2 * time.Hour); time.Since(at) > time.Hour; at = at.Add(shape.Interval) {
		require.NoError(t, fleet.Step(t.Context(), at))
	}
	require.NoError(t, fleet.Settle(t.Context()))
	harness.Call(a, api.Flush, api.FlushInput{})
	jobsOf := func(user string) []api.Job {
		return harness.Call(a, api.ListJobs, api.JobsInput{Period: api.Period{Since: "1d"}, Whose: api.Whose{User: user}})
	}

	// A record gives one workload to someone whom no agent has seen.
	first := jobsOf("")[0]
	harness.Call(a, api.SendRecords, record.Batch{Allocations: []record.Allocation{
		{ID: first.Job, User: "ada", Nodes: first.Nodes, Resources: first.Resources, Started: first.Started, Ended: first.LastSeen},
	}})
	byUser := map[string][]api.Job{*first.User: {}}
	for _, job := range jobsOf("") {
		byUser[*job.User] = append(byUser[*job.User], job)
	}
	require.Len(t, byUser["ada"], 1)
	assert.Equal(t, first.PeakMemoryBytes, byUser["ada"][0].PeakMemoryBytes)
	for user, jobs := range byUser {
		assert.ElementsMatch(t, jobs, jobsOf(user), user)
	}
}
