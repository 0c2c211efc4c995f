package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func BenchmarkPlace(b *testing.B) {
	b.Run("Model", placeInModel)
	b.Run("Served", placeServed)
	b.Run("Alibaba", replayAlibaba)
}

const (
	placeHosts   = 10_000
	placeMembers = 500
)

// busyHosts returns hosts of four kinds in racks of 40, each held to a random degree.
func busyHosts(count int) []placement.Host {
	random, hosts := rand.New(rand.NewPCG(1, 1)), make([]placement.Host, count)
	for i := range hosts {
		kind := [][3]int64{{96, 384, 8}, {128, 1024, 8}, {64, 256, 4}, {64, 512, 0}}[random.IntN(4)]
		capacity := resource.Vector{resource.CPU: kind[0] * resource.Milli, resource.Memory: kind[1] << 30, resource.Disk: 2 << 40, resource.GPU: kind[2] * resource.Milli}
		free := resource.Vector{}
		for _, name := range capacity.Names() {
			free[name] = random.Int64N(capacity[name]/name.Unit()+1) * name.Unit()
		}
		hosts[i] = placement.Host{Name: fmt.Sprintf("node-%05d", i), Capacity: capacity, Free: free, Shared: true, Domain: fmt.Sprint("rack-", i/40)}
	}
	return hosts
}

// placeInModel times a new placement, a change of its size, and one that cannot be met.
func placeInModel(b *testing.B) {
	hosts := busyHosts(placeHosts)
	place := func(count int, cores int64, members []placement.Member) placement.Plan {
		want := resource.Vector{resource.CPU: cores * resource.Milli, resource.Memory: 32 << 30, resource.GPU: resource.Milli}
		plan, err := placement.Place(placement.Request{Count: count, Resources: want}, hosts, members)
		require.NoError(b, err)
		return plan
	}
	var members []placement.Member
	for _, step := range place(placeMembers, 8, nil).Steps {
		members = append(members, step.Member)
	}
	require.Len(b, members, placeMembers)
	ms := medianMillis(
		func() { place(placeMembers, 8, nil) },
		func() { require.Zero(b, place(placeMembers, 24, members).Deficit) },
		func() { require.Positive(b, place(placeHosts, 8, nil).Deficit) },
	)
	report(b, map[string]float64{"new-ms": ms[0], "resize-ms": ms[1], "shortfall-ms": ms[2]})
}

// placeServed times whole calls to an aggregator whose ledger has the same hosts.
func placeServed(b *testing.B) {
	a := harness.Serve(b)
	var batch record.Batch
	for _, h := range busyHosts(placeHosts) {
		batch.Nodes = append(batch.Nodes, record.Node{Name: h.Name, Capacity: h.Capacity, Labels: map[string]string{"switch": h.Domain}})
		batch.Allocations = append(batch.Allocations, record.Allocation{ID: h.Name, Nodes: []string{h.Name}, Resources: h.Capacity.Less(h.Free), Started: time.Now()})
	}
	harness.Call(a, api.SendRecords, batch)
	client := api.NewClient(a.Admin)
	defer client.Close()

	in := api.PlaceInput{Name: "serving", Count: new(placeMembers), Resources: "cpu=8,memory=32Gi,gpu=1"}
	require.Len(b, harness.Call(a, api.Place, in).Add, placeMembers)
	calls, before := 0, harness.CPU(b, a.PID())
	dry := medianMillis(func() { calls++; call(b, client, api.Place, in) })
	cpu := (harness.CPU(b, a.PID()) - before).Seconds() * 1000 / float64(calls)
	applied := medianMillis(
		func() { call(b, client, api.ApplyPlacement, in) },
		func() { call(b, client, api.ApplyPlacement, api.PlaceInput{Name: in.Name, Count: new(0)}) },
	)
	report(b, map[string]float64{"dry-run-ms": dry[0], "dry-run-cpu-ms": cpu, "apply-ms": applied[0], "release-ms": applied[1]})
}
