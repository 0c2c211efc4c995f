package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
)

func TestTheGridAgreesWithStatusGPUsAndHistory(t *testing.T) {
	t.Parallel()
	a, now := harness.Serve(t), time.Now()
	demo, err := sim.StartDemo(a.Admin, 17, now.Add(-2*time.Hour))
	require.NoError(t, err)
	defer demo.Close()
	demo.Off = func(node int, at time.Time) bool { return node == 1 && now.Sub(at) < 40*time.Minute }
	require.NoError(t, demo.Replay(t.Context(), now, 5*time.Minute))

	var gpus []api.GPU
	states, nodesOfUser := map[api.GPUState]int{}, 0
	for offset := 0; offset <= 20; offset += 5 {
		page := harness.Call(a, api.GetGrid, api.GridInput{Offset: offset, Limit: 5})
		require.Equal(t, 17, page.Total)
		for _, row := range page.Rows {
			for _, cell := range row.GPUs {
				gpus = append(gpus, cell.GPU)
				states[cell.Activity]++
			}
			if slices.ContainsFunc(row.GPUs, func(c api.GridCell) bool { return len(c.Holders) > 0 && *c.Holders[0].User == "sim-user-01" }) {
				nodesOfUser++
			}
		}
	}
	status := harness.Call(a, api.GetStatus, api.None{})
	assert.Equal(t, harness.Call(a, api.ListGPUs, api.Filter{}), gpus)
	assert.Equal(t, []int{status.GPUsBusy, status.GPUsHeldIdle, status.GPUsFree, 8},
		[]int{states[api.GPUBusy], states[api.GPUHeldIdle], states[api.GPUFree], states[api.GPUUnknown]})
	require.Positive(t, nodesOfUser)
	assert.Equal(t, nodesOfUser, harness.Call(a, api.GetGrid, api.GridInput{Search: " Sim-User-01"}).Total)
	assert.Equal(t, 1, harness.Call(a, api.GetGrid, api.GridInput{State: api.GPUUnknown}).Total)

	past := harness.Call(a, api.GetGridHistory, api.GridHistoryInput{Nodes: []string{"sim-00001", "absent"}, Period: api.Period{Since: "90m"}})
	require.Len(t, past.GPUs, 8)
	step, gpu := time.Duration(past.StepSeconds)*time.Second, past.GPUs[3]
	points := harness.Call(a, api.GetHistory, api.HistoryInput{
		Filter: api.Filter{Node: gpu.Node}, Part: api.Part{GPU: gpu.UUID}, Period: api.Period{From: past.From.Format(time.RFC3339)}, Step: step.String(),
	})
	assert.InDelta(t, *points[0].Use["gpu"], *gpu.Utilization[0], 0.001)
	assert.Nil(t, gpu.Utilization[len(gpu.Utilization)-2], "a silent node's use is unknown")

	client := api.NewClient(a.Admin)
	defer client.Close()
	for _, in := range []api.GridInput{{State: "asleep"}, {Offset: -1}, {Limit: 101}} {
		_, err := api.GetGrid.Call(t.Context(), client, in)
		require.ErrorAs(t, err, new(*api.Error), "%+v", in)
	}
}
