//go:build e2e

package rigs_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/token"
)

// clusterSite is one account of a NATS cluster, with a fleet and a scheduler that remember what they sent.
type clusterSite struct {
	*testing.T
	nats    *rigs.NATSCluster
	account string
	rng     *rand.Rand
	first   *harness.Aggregator
	admin   token.Token         // Made on the first, so every aggregator knows it.
	source  jetstream.JetStream // As a script would send records.
	js      jetstream.JetStream // With an operator's rights.

	fleet      *sim.Fleet
	start, now time.Time // Simulated, and in the past.
	snapshots  map[string][]*snapshot.Snapshot
	records    record.Batch
	gpuSeconds map[string]int // By user.
}

func newClusterSite(t *testing.T, cluster *rigs.NATSCluster, account string, seed uint64) *clusterSite {
	s := &clusterSite{
		T: t, nats: cluster, account: account, rng: rand.New(rand.NewPCG(seed, 0)), start: time.Now().Add(-6 * time.Hour).Truncate(time.Hour),
		snapshots: map[string][]*snapshot.Snapshot{}, gpuSeconds: map[string]int{},
	}
	s.now, s.first = s.start, harness.Serve(t, s.flags()...)
	s.admin = s.first.Token("admin")
	var err error
	s.source, err = jetstream.New(cluster.Connect(account + "-source"))
	require.NoError(t, err)
	s.js, err = jetstream.New(cluster.Connect(account + "-operator"))
	require.NoError(t, err)

	agents := s.first.Token("agent")
	require.NoError(t, agents.Cluster.Load("", cluster.Credentials(account+"-agent")))
	s.fleet, err = sim.Connect(agents, sim.Shape{Seed: seed, GPUs: 2, Slots: 2, JobTime: 5 * time.Minute, Interval: 10 * time.Second}, 6)
	require.NoError(t, err)
	t.Cleanup(s.fleet.Close)
	s.fleet.Hurry, s.fleet.Sent = true, func(node string, sent *snapshot.Snapshot) { s.snapshots[node] = append(s.snapshots[node], sent) }
	return s
}

func (s *clusterSite) flags() []string {
	return []string{"--nats", s.nats.URLs, "--nats-ca", s.nats.CAFile, "--nats-credentials", s.nats.Credentials(s.account + "-aggregator"), "--idle-after", "2s"}
}

// copyOf returns a folder restored from a backup.
func (s *clusterSite) copyOf(a *harness.Aggregator) string {
	backup, dir := filepath.Join(s.TempDir(), "backup"), filepath.Join(s.TempDir(), "data")
	harness.Output(s, a.Command("backup", backup))
	harness.Output(s, harness.Command(s, "fleetload", "restore", backup, "--data-dir", dir))
	return dir
}

func (s *clusterSite) standbyOf(a *harness.Aggregator) *harness.Aggregator {
	return harness.ServeIn(s, s.copyOf(a), s.flags()...)
}

// refusal returns why a folder cannot be served.
func (s *clusterSite) refusal(dir string) string {
	return harness.Failure(s, harness.Command(s, "fleetload", append([]string{"serve", "--http", "127.0.0.1:0", "--data-dir", dir}, s.flags()...)...))
}

// callAt runs an operation with a token that every aggregator knows, again for as long as the answer is to try again.
func callAt[In, Out any](s *clusterSite, a *harness.Aggregator, op api.Operation[In, Out], in In) (out Out) {
	s.Helper()
	t := s.admin
	t.HTTP = a.Admin.HTTP
	client := api.NewClient(t)
	defer client.Close()
	harness.Await(s, op.Name+" is answered", func() bool {
		var err error
		if out, err = op.Call(s.Context(), client, in); err != nil {
			var failure *api.Error
			require.ErrorAs(s, err, &failure)
			require.Equal(s, 503, failure.Status, failure.Message)
		}
		return err == nil
	})
	return out
}

func (s *clusterSite) awaitRole(a *harness.Aggregator, role string) {
	s.Helper()
	harness.Await(s, a.Admin.HTTP+" is "+role, func() bool { return callAt(s, a, api.GetStatus, api.None{}).Role == role })
}

// newRuns returns the records of some runs that have ended.
func (s *clusterSite) newRuns(count int) (batch record.Batch) {
	for range count {
		user, gpus, seconds := fmt.Sprint(s.account, s.rng.IntN(5)), 1+s.rng.IntN(8), 1+s.rng.IntN(3600)
		run := record.Allocation{
			ID: fmt.Sprint(len(s.records.Allocations)), Cluster: "batch", User: user, Name: strings.Repeat("x", 200),
			Resources: resource.Vector{resource.GPU: int64(gpus) * resource.Milli}, Started: s.start, Ended: s.start.Add(time.Duration(seconds) * time.Second),
		}
		batch.Allocations, s.records.Allocations = append(batch.Allocations, run), append(s.records.Allocations, run)
		s.gpuSeconds[user] += gpus * seconds
	}
	return batch
}

// work sends snapshots, and records over NATS, each of those until it is acknowledged.
func (s *clusterSite) work(steps int) {
	for range steps {
		require.NoError(s, s.fleet.Step(s.Context(), s.now))
		s.now = s.now.Add(10 * time.Second)
		data, err := json.Marshal(s.newRuns(1 + s.rng.IntN(3)))
		require.NoError(s, err)
		harness.Await(s, "records are acknowledged", func() bool {
			ctx, cancel := context.WithTimeout(s.Context(), 2*time.Second)
			defer cancel()
			_, err := s.source.Publish(ctx, "fleetload.v1.allocation.batch", data)
			return err == nil
		})
	}
}

// confirm has the active aggregator store everything, so that the agents forget it.
func (s *clusterSite) confirm(active *harness.Aggregator) {
	ctx, cancel := context.WithTimeout(s.Context(), harness.Patience)
	defer cancel()
	for slices.ContainsFunc(s.fleet.Links, func(l *sim.Link) bool { return l.Unstored() > 0 }) {
		harness.Call(active, api.Flush, api.FlushInput{})
		require.NoError(s, s.fleet.Settle(ctx))
	}
}

// requireWhatWasSent checks that each aggregator has every snapshot once, value for value, and
// the totals of the records. Its report of measured use must be that of one that had no faults.
func (s *clusterSite) requireWhatWasSent(aggregators ...*harness.Aggregator) {
	report := api.UsageInput{By: []string{"cluster", "user"}, Period: api.Period{From: s.start.Format(time.RFC3339), To: s.start.Add(2 * time.Hour).Format(time.RFC3339)}}
	undisturbed := harness.Call(s.reference(), api.GetUsage, report)
	require.Greater(s, len(undisturbed), len(s.gpuSeconds), "the agents' workloads are in the report")
	for _, a := range aggregators {
		for node, sent := range s.snapshots {
			harness.Await(s, "the last snapshot has been read", func() bool {
				rows := callAt(s, a, api.ListNodes, api.NodesInput{Filter: api.Filter{Node: node}})
				return rows[0].LastSeen.UnixMilli() == sent[len(sent)-1].Time
			})
		}
		stored := s.storedRows(a)
		require.Len(s, stored, len(s.snapshots))
		for node, sent := range s.snapshots {
			require.Len(s, stored[node], len(sent), node)
			for i, row := range stored[node] {
				require.Equal(s, block.ID{Time: sent[i].Time, Run: sent[i].Run, Seq: sent[i].Seq}, row.ID)
				require.Equal(s, digestOf(sent[i].Time, sent[i].Frame), digestOf(row.Time, row.Frame), "%+v is not as it was sent", row.ID)
			}
		}

		usage, totals := callAt(s, a, api.GetUsage, report), map[string]int{}
		for _, row := range usage {
			if *row.Cluster == "batch" {
				totals[*row.User] = int(row.Allocated[resource.GPU].Float())
			}
		}
		assert.Equal(s, s.gpuSeconds, totals)
		require.Len(s, usage, len(undisturbed))
		for i, want := range undisturbed {
			// A snapshot that comes before its predecessor has its energy from the power reading, not the counter.
			if want.EnergyJoules != nil {
				assert.InDelta(s, *want.EnergyJoules, *usage[i].EnergyJoules, 1)
			}
			want.EnergyJoules = usage[i].EnergyJoules
			assert.Equal(s, want, usage[i])
		}
		assert.NotContains(s, a.Log(), rigs.NATSPassword)
	}
}

// reference returns an aggregator on its own that was sent everything once.
func (s *clusterSite) reference() *harness.Aggregator {
	a := harness.Serve(s, "--idle-after", "2s")
	fleet := &sim.Fleet{}
	defer fleet.Close()
	for node, sent := range s.snapshots {
		link, err := sim.Dial(a.Token("agent"), node, sent[0].Run)
		require.NoError(s, err)
		fleet.Links = append(fleet.Links, link)
		for _, one := range sent {
			require.NoError(s, link.Send(one))
		}
	}
	require.NoError(s, fleet.Settle(s.Context()))
	harness.Call(a, api.SendRecords, s.records)
	return a
}

// storedRows reads the blocks in a backup, keeping any row that is there twice.
func (s *clusterSite) storedRows(a *harness.Aggregator) map[string][]block.Row {
	db, err := store.Open(s.copyOf(a), 0, zerolog.Nop())
	require.NoError(s, err)
	defer db.Close()
	r := db.Read()
	defer r.Close()
	nodes := map[string][]block.Row{}
	for _, table := range []store.Table{store.ShortBlocks, store.LongBlocks} {
		require.NoError(s, r.Scan(table.Key(""), nil, func(key, value []byte) error {
			node, _, _ := bytes.Cut(key[5:], []byte{0})
			rows, err := block.Decode(bytes.Clone(value), nil)
			nodes[string(node)] = append(nodes[string(node)], rows...)
			return err
		}))
	}
	for _, rows := range nodes {
		slices.SortFunc(rows, func(a, b block.Row) int { return a.Compare(b.ID) })
	}
	return nodes
}
