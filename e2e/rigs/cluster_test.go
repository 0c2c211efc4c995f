//go:build e2e

package rigs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

func TestClusterLosesItsLeader(t *testing.T) {
	t.Parallel()
	s := newClusterSite(t, rigs.StartNATSCluster(t), "north", 1)
	s.work(10)
	standby := s.standbyOf(s.first)
	for _, stream := range []string{"SNAPSHOTS", "JOURNAL", "LEASE"} {
		leader := s.nats.Leader(s.js, stream)
		victim := s.nats.Servers[leader]
		time.AfterFunc(time.Duration(s.rng.IntN(100))*time.Millisecond, victim.Kill)
		for !victim.Exited() {
			s.work(1)
		}
		s.work(10)
		s.confirm(s.active(s.first, standby))
		s.nats.Start(leader)
	}
	s.requireWhatWasSent(s.first, standby)
}

// active returns whichever aggregator is active, once one is.
func (s *clusterSite) active(among ...*harness.Aggregator) *harness.Aggregator {
	var i int
	harness.Await(s, "one is active", func() bool {
		i = slices.IndexFunc(among, func(a *harness.Aggregator) bool { return callAt(s, a, api.GetStatus, api.None{}).Role == "active" })
		return i >= 0
	})
	return among[i]
}

func TestClusterLosesOneOfTwoAggregators(t *testing.T) {
	t.Parallel()
	s := newClusterSite(t, rigs.StartNATSCluster(t), "north", 2)
	s.work(10)
	a, b := s.first, s.standbyOf(s.first)
	s.awaitRole(b, "standby for "+a.Admin.HTTP)

	// Orders go through either, and the standby shows them at once. These records fill several messages.
	assert.Equal(t, 8000, callAt(s, b, api.SendRecords, s.newRuns(8000)).New)
	mistake := filepath.Join(t.TempDir(), "mistake.csv")
	require.NoError(t, os.WriteFile(mistake, fmt.Appendf(nil, "id,cluster,user,gpu,started,ended\nm,batch,north0,1,%s,%s\n",
		s.start.Format(time.RFC3339), s.now.Format(time.RFC3339)), 0o600))
	harness.Output(t, a.Command("import", mistake))
	require.Len(t, callAt(s, b, api.ListImports, api.None{}), 1)
	assert.Contains(t, harness.Failure(t, b.Command("import", "undo", "mistake.csv")), a.Admin.HTTP)
	revoked := callAt(s, b, api.CreateToken, api.TokenInput{Role: "reader"})
	assert.Contains(t, callAt(s, b, api.ListTokens, api.None{}), revoked.Grant)
	harness.Call(a, api.RevokeToken, api.RevokeInput{Token: revoked.ID})
	assert.NotContains(t, callAt(s, b, api.ListTokens, api.None{}), revoked.Grant)

	// The agents forget what only the standby's memory and the stream will then hold.
	s.work(10)
	s.confirm(a)
	s.work(s.rng.IntN(10))
	a.Kill()
	s.work(10)
	s.awaitRole(b, "active")
	callAt(s, b, api.UndoImport, api.UndoInput{ID: "mistake.csv"})
	s.confirm(b)
	a.Restart()
	s.awaitRole(a, "standby for "+b.Admin.HTTP)

	// One that was only frozen comes back believing that it is active.
	require.NoError(t, syscall.Kill(b.PID(), syscall.SIGSTOP))
	s.work(10)
	s.confirm(a)
	require.NoError(t, syscall.Kill(b.PID(), syscall.SIGCONT))
	s.work(10)
	s.awaitRole(b, "standby for "+a.Admin.HTTP)

	b.Kill()
	s.work(10)
	s.confirm(a)
	b.Restart()
	s.requireWhatWasSent(a, b)
	assert.Equal(t, callAt(s, a, api.ListImports, api.None{}), callAt(s, b, api.ListImports, api.None{}))
}

func TestClusterShowsEachViewAndEventOnce(t *testing.T) {
	t.Parallel()
	s := newClusterSite(t, rigs.StartNATSCluster(t), "north", 3)
	a, b := s.first, s.standbyOf(s.first)
	dashboard := s.nats.Connect("north-reader")
	views, err := dashboard.SubscribeSync(subject.FleetView)
	require.NoError(t, err)
	events, err := dashboard.SubscribeSync(subject.Event(subject.GPUIdle))
	require.NoError(t, err)

	shape := sim.Shape{Seed: 1, GPUs: 1, Slots: 1, JobTime: 1000 * time.Hour, Interval: 500 * time.Millisecond}
	fleet, err := sim.Connect(s.nats.Access("north-agent"), shape, 2)
	require.NoError(t, err)
	defer fleet.Close()
	idle := map[string]bool{"sim-00000": true}
	fleet.Hurry, fleet.Sent = true, func(node string, s *snapshot.Snapshot) {
		for i := range s.OfKind(snapshot.GPU) {
			s.Values[s.Parts[i].Offset+s.Parts[i].Columns.Rank(snapshot.GPUBusy)] = map[bool]int64{false: snapshot.Whole}[idle[node]]
		}
	}
	now := time.Now()
	for _, n := range fleet.Nodes {
		callAt(s, a, api.SendRecords, record.Batch{Allocations: []record.Allocation{
			{ID: n.Name, User: "ada", Nodes: []string{n.Name}, Resources: resource.Vector{resource.GPU: resource.Milli}, Started: now},
		}})
	}
	var announced []string
	runUntil := func(count int) {
		for after := 0; after < 6; now = now.Add(shape.Interval) {
			require.NoError(t, fleet.Step(t.Context(), now))
			require.WithinDuration(t, s.start.Add(7*time.Hour), now, time.Hour+harness.Patience)
			for _, stretch := range drain[api.IdleStretch](t, events) {
				if stretch.User != nil && *stretch.User == "ada" {
					announced = append(announced, stretch.Node)
				}
			}
			if len(announced) >= count {
				after++
			}
		}
	}
	runUntil(1)
	// The second GPU has been idle for long enough before the standby takes over.
	a.Kill()
	idle["sim-00001"] = true
	runUntil(2)
	assert.Equal(t, []string{"sim-00000", "sim-00001"}, announced)

	var publishers []time.Time
	for _, view := range drain[api.Status](t, views) {
		publishers = append(publishers, view.Started)
	}
	assert.Len(t, slices.CompactFunc(publishers, time.Time.Equal), 2, "one published, and then the other")
	s.awaitRole(b, "active")
}

// drain returns the messages that a subscription has had.
func drain[T any](t *testing.T, sub *nats.Subscription) (all []T) {
	for msg, err := sub.NextMsg(time.Millisecond); err == nil; msg, err = sub.NextMsg(time.Millisecond) {
		var one T
		require.NoError(t, json.Unmarshal(msg.Data, &one))
		all = append(all, one)
	}
	return all
}

func TestClusterRefusesAStandbyThatIsTooFarBehind(t *testing.T) {
	t.Parallel()
	s := newClusterSite(t, rigs.StartNATSCluster(t), "north", 4)
	a := s.first
	dropOldest := func(name string) {
		stream, err := s.js.Stream(t.Context(), name)
		require.NoError(t, err)
		require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeKeep(1)))
	}
	for _, stream := range []string{"SNAPSHOTS", "JOURNAL"} {
		old := s.copyOf(a)
		s.work(5)
		s.confirm(a)
		dropOldest(stream)
		assert.Regexp(t, "too far behind.*"+stream+" has dropped.*restore a new backup", s.refusal(old))
	}

	// One that is low on disk space says so, and passes over nothing that the other confirms meanwhile.
	b := s.standbyOf(a)
	free := callAt(s, b, api.GetStatus, api.None{}).Storage.FreeBytes
	b.Stop()
	s.work(5)
	cramped := harness.Start(t, b.Command(append([]string{"serve", "--http", b.Admin.HTTP, "--min-free", fmt.Sprint(2 * free)}, s.flags()...)...))
	harness.Await(t, "it has started", func() bool { return strings.Contains(cramped.Log(), "not taking snapshots") })
	s.work(5)
	s.confirm(a)
	assert.Regexp(t, "cannot answer now.*low on disk space", harness.Failure(t, b.Command("usage")))
	cramped.Stop()
	b.Restart()
	s.requireWhatWasSent(b)

	// What the streams drop while no aggregator is there was never confirmed, so it is sent again.
	b.Stop()
	a.Stop()
	for range 5 {
		require.NoError(t, s.fleet.Step(t.Context(), s.now))
		s.now = s.now.Add(10 * time.Second)
	}
	dropOldest("SNAPSHOTS")
	a.Restart()
	s.confirm(a)

	// With the streams gone, only the folder that was last active may start them afresh.
	a.Stop()
	for _, stream := range []string{"SNAPSHOTS", "JOURNAL", "LEASE"} {
		require.NoError(t, s.js.DeleteStream(t.Context(), stream))
	}
	assert.Regexp(t, "too far behind.*start the aggregator that was active", s.refusal(b.Dir))
	a.Restart()
	s.work(5)
	s.confirm(a)
	assert.Contains(t, s.refusal(b.Dir), "too far behind")
	s.requireWhatWasSent(a, s.standbyOf(a))
}

func TestClusterKeepsTwoSitesApart(t *testing.T) {
	t.Parallel()
	cluster := rigs.StartNATSCluster(t)
	// Their nodes and their jobs have the same names.
	north, south := newClusterSite(t, cluster, "north", 5), newClusterSite(t, cluster, "south", 6)
	for range 10 {
		north.work(1 + north.rng.IntN(3))
		south.work(1 + south.rng.IntN(3))
	}
	for _, s := range []*clusterSite{north, south} {
		s.confirm(s.first)
		s.requireWhatWasSent(s.first)
	}
	assert.Contains(t, south.refusal(north.copyOf(north.first)), "belongs to the site of the aggregator at "+south.first.Admin.HTTP)

	// A real agent joins one of them, with credentials that its token does not have.
	given := harness.Output(t, south.first.Command("token", "create", "--role", "agent"))
	saved := filepath.Join(t.TempDir(), "agent.token")
	join := func(args ...string) (string, error) {
		cmd := harness.Command(t, "fleetload-agent", append([]string{"join", "--token-file", saved, "--name", "real"}, args...)...)
		cmd.Stdin = strings.NewReader(given)
		output, err := cmd.CombinedOutput()
		assert.NotContains(t, string(output), rigs.NATSPassword)
		return string(output), err
	}
	for remedy, args := range map[string][]string{
		"--nats-credentials": nil,
		"let this NATS user": {"--nats-credentials", cluster.Credentials("south-reader")},
		"put them in a file": {"--aggregator", "tls://south-agent:" + rigs.NATSPassword + "@" + cluster.URLs},
	} {
		output, err := join(args...)
		require.Error(t, err)
		assert.Contains(t, output, remedy)
	}
	output, err := join("--nats-credentials", cluster.Credentials("south-agent"))
	require.NoError(t, err, output)
	agent := harness.Start(t, harness.Command(t, "fleetload-agent", "run", "--token-file", saved, "--state-dir", t.TempDir(), "--name", "real"))
	south.first.AwaitNode("real", "reports", func(api.Node) bool { return true })
	assert.NotContains(t, agent.Log(), rigs.NATSPassword)
	assert.Len(t, harness.Call(north.first, api.ListNodes, api.NodesInput{}), len(north.fleet.Nodes))
	assert.Contains(t, harness.Failure(t, south.first.Command("token", "create", "--role", "agent", "--expires", "1d")), "NATS user")

	reply, err := cluster.Connect("south-reader").Request("fleetload.v1.api.status", nil, harness.Patience)
	require.NoError(t, err)
	assert.Contains(t, string(reply.Data), fmt.Sprintf(`"nodes":%d`, len(south.fleet.Nodes)+1))
}
