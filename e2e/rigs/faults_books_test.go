//go:build e2e

package rigs_test

import (
	"encoding/binary"
	"hash/fnv"
	"math/big"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// books are a test's own account of what was sent. They add it up with none of the ledger's code.
type books struct {
	mu        sync.Mutex
	snapshots map[snapshotID]uint64 // The digest of each.
	perNode   map[string]int
	lastRuns  map[string]uint64
	sums      map[userSum]int64
	counters  map[cpuCounter][2]int64 // The lowest and highest reading.
}

type snapshotID struct {
	node     string
	run, seq uint64
}

// userSum names a total of amount × milliseconds, in thousandths of a core or GPU, or in KiB.
type userSum struct {
	user     string
	resource resource.Name
	used     bool // Or else allocated.
}

type cpuCounter struct {
	user, workload string
	run            uint64
}

func newBooks() *books {
	return &books{
		snapshots: map[snapshotID]uint64{}, perNode: map[string]int{}, lastRuns: map[string]uint64{},
		sums: map[userSum]int64{}, counters: map[cpuCounter][2]int64{},
	}
}

// digestOf stands for a time and every value with its part and column.
func digestOf(time int64, f frame.Frame) uint64 {
	data := binary.AppendVarint(nil, time)
	for i, part := range f.Parts {
		for column, value := range f.At(i).All() {
			data = binary.AppendVarint(append(append(data, part.ID...), byte(part.Kind), byte(column)), value)
		}
	}
	hash := fnv.New64a()
	hash.Write(data)
	return hash.Sum64()
}

// addSnapshot enters a snapshot whose workloads no record claims. A repeat changes nothing.
func (b *books) addSnapshot(node string, s *snapshot.Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := snapshotID{node, s.Run, s.Seq}
	if _, again := b.snapshots[id]; again {
		return
	}
	b.snapshots[id] = digestOf(s.Time, s.Frame)
	b.perNode[node]++
	b.lastRuns[node] = s.Run

	span, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampSpanMillis)
	for _, w := range s.Items(snapshot.Workload) {
		level := func(c frame.Column) int64 { v, _ := w.Get(c); return v }
		b.sums[userSum{w.User, resource.Memory, true}] += level(snapshot.WorkloadMemoryBytes) >> 10 * span
		b.sums[userSum{w.User, resource.Memory, false}] += level(snapshot.WorkloadMemoryLimitBytes) >> 10 * span
		b.sums[userSum{w.User, resource.CPU, false}] += level(snapshot.WorkloadCPULimit) / 1000 * span
		b.sums[userSum{w.User, resource.GPU, true}] += level(snapshot.WorkloadGPUBusy) * span / 1000
		b.sums[userSum{w.User, resource.GPU, false}] += level(snapshot.WorkloadGPUHeld) / 1000 * span

		counter, micros := cpuCounter{w.User, w.ID, s.Run}, level(snapshot.WorkloadCPUMicros)
		seen, ok := b.counters[counter]
		if !ok {
			seen[0] = micros
		}
		b.counters[counter] = [2]int64{min(seen[0], micros), max(seen[1], micros)}
		b.sums[userSum{w.User, resource.CPU, true}] += max(seen[1], micros) - min(seen[0], micros) - max(seen[1]-seen[0], 0)
	}
}

// addRuns enters runs that have ended, and that no agent saw.
func (b *books) addRuns(runs []record.Allocation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, run := range runs {
		for name, amount := range run.Resources {
			if name.InBytes() {
				amount >>= 10
			}
			b.sums[userSum{run.User, name, false}] += amount * run.Ended.Sub(run.Started).Milliseconds()
		}
	}
}

// checkUsage compares a report by user with the books.
func (b *books) checkUsage(t *testing.T, report []api.Usage) {
	t.Helper()
	got := map[userSum]*big.Rat{}
	for _, row := range report {
		for used, seconds := range map[bool]api.Seconds{false: row.Allocated, true: row.Used} {
			for _, name := range []resource.Name{resource.CPU, resource.Memory, resource.GPU} {
				if total, ok := new(big.Rat).SetString(string(seconds[name])); ok && total.Sign() != 0 {
					got[userSum{*row.User, name, used}] = total
				}
			}
		}
	}
	for key, sum := range b.sums {
		want, total := big.NewRat(sum, 1e6), got[key]
		delete(got, key)
		if key.resource.InBytes() {
			want.Mul(want, big.NewRat(1024*1000, 1))
		}
		if total == nil {
			total = new(big.Rat)
		}
		if key.resource == resource.GPU && key.used {
			// Both sides round each snapshot's share of a GPU down, at different places.
			w, _ := want.Float64()
			g, _ := total.Float64()
			assert.InDelta(t, w, g, 0.001, "%+v", key)
		} else {
			assert.Equal(t, want.FloatString(6), total.FloatString(6), "%+v", key)
		}
	}
	assert.Empty(t, got, "totals that nothing sent accounts for")
}

// checkFolder compares every row in a stopped aggregator's data folder with the books.
func (b *books) checkFolder(t *testing.T, dir string) {
	t.Helper()
	s, err := store.Open(dir, 0, zerolog.New(os.Stderr).Level(zerolog.WarnLevel))
	require.NoError(t, err)
	defer s.Close()
	r := s.Read()
	defer r.Close()
	stored := map[snapshotID]bool{}
	for _, table := range []store.Table{store.ShortBlocks, store.LongBlocks} {
		require.NoError(t, r.Scan(table.Key(""), nil, func(key, value []byte) error {
			node, _, _ := strings.Cut(string(key[5:]), "\x00")
			rows, err := block.Decode(value, nil)
			for _, row := range rows {
				id := snapshotID{node, row.Run, row.Seq}
				require.Equal(t, b.snapshots[id], digestOf(row.Time, row.Frame), "%+v is not as it was sent", id)
				stored[id] = true
			}
			return err
		}))
	}
	require.Zero(t, len(b.snapshots)-len(stored), "snapshots that were not stored")
}
