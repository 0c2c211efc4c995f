//go:build e2e

package rigs_test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// busyNodes report as often as an agent can, and their jobs come and go within a test.
var busyNodes = sim.Shape{GPUs: 2, Slots: 2, JobTime: 20 * time.Second, Interval: snapshot.MinInterval}

// deliver gives a run the agent's own spool and courier, which work until the test ends.
func (s *faultSite) deliver(cfg courier.Config, dir string) *courier.Courier {
	var err error
	cfg.Spool, err = spool.Open(dir, math.MaxInt64, zerolog.Nop())
	require.NoError(s.t, err)
	c := courier.New(cfg)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(s.t, c.Deliver(s.t.Context())) })
	s.t.Cleanup(func() {
		running.Wait()
		cfg.Spool.Close()
	})
	return c
}

// simulatedFleet is agents in the test's process, of which only the readings are made up.
type simulatedFleet struct {
	site     *faultSite
	nodes    []*sim.Node
	couriers []*courier.Courier
	newest   []spool.Entry
	interval time.Duration
	next     time.Time
}

// simulate starts agents that dial an address, and whose first snapshots will be of a given time.
func (s *faultSite) simulate(address string, shape sim.Shape, count int, from time.Time) *simulatedFleet {
	f := &simulatedFleet{site: s, interval: shape.Interval, next: from, newest: make([]spool.Entry, count)}
	s.fleets = append(s.fleets, f)
	token := s.Token("agent")
	token.NATS, shape.Seed = address, s.seed
	for range count {
		n := sim.NewNode(shape, s.simulated)
		s.simulated++
		f.nodes = append(f.nodes, n)
		f.couriers = append(f.couriers, s.deliver(courier.Config{Token: token, Node: n.Name, Run: n.Run, Clock: clock.New(clock.System)}, s.t.TempDir()))
	}
	return f
}

// advance takes the snapshots that are due before a time.
func (f *simulatedFleet) advance(to time.Time) {
	for ; f.next.Before(to); f.next = f.next.Add(f.interval) {
		for i, n := range f.nodes {
			taken := n.Next(f.next)
			f.site.addSnapshot(n.Name, taken)
			if msg, err := taken.Encode(); assert.NoError(f.site.t, err) {
				f.send(i, spool.Entry{Header: taken.Header, Message: msg})
			}
		}
	}
}

func (f *simulatedFleet) send(i int, e spool.Entry) {
	if assert.NoError(f.site.t, f.couriers[i].Spool.Append(e)) {
		f.couriers[i].Offer(e)
		f.newest[i] = e
	}
}

// offerAgain stands in for a node's next snapshot. A courier that missed an offer expects one.
func (f *simulatedFleet) offerAgain(node string) {
	if i := slices.IndexFunc(f.nodes, func(n *sim.Node) bool { return n.Name == node }); i >= 0 {
		f.couriers[i].Offer(f.newest[i])
	}
}

// follow keeps the fleet up with the clock.
func (f *simulatedFleet) follow() {
	f.site.repeat(snapshot.MinInterval, func() { f.advance(time.Now()) })
}

// oneJobTree returns the root of a machine with one job.
func oneJobTree(t *testing.T) string {
	const job = "sys/fs/cgroup/system.slice/slurmstepd.scope/job_4711/"
	return treetest.Write(t, t.TempDir(), treetest.Files{
		"proc/meminfo":                     "MemTotal: 8388608 kB\nMemFree: 1048576 kB\nMemAvailable: 4194304 kB\n",
		"proc/sys/kernel/random/boot_id":   "8d5f0b0e-5d0c-4a57-9d5e-0c1f6e1c2a3b\n",
		"sys/fs/cgroup/cgroup.controllers": "cpu memory\n",
		job + "cpu.stat":                   "usage_usec 2500000\n",
		job + "cpu.max":                    "200000 100000\n",
		job + "memory.current":             "1073741824\n",
		job + "memory.max":                 "2147483648\n",
		job + "memory.stat":                "inactive_file 0\n",
	})
}

// builtAgent is the agent's program on a machine with one job.
type builtAgent struct {
	*harness.Process
	*spoolCopy
	site *faultSite
	cmd  *exec.Cmd
}

// startAgent starts one with a state folder, and any further arguments.
func (s *faultSite) startAgent(node, stateDir string, args ...string) *builtAgent {
	cmd := s.AgentCommand(append([]string{"--name", node, "--state-dir", stateDir, "--root", oneJobTree(s.t), "--interval", "100ms"}, args...)...)
	a := &builtAgent{spoolCopy: s.copySpool(node, filepath.Join(stateDir, node)), site: s, cmd: cmd}
	a.restart()
	return a
}

func (a *builtAgent) restart() {
	a.Process = harness.Start(a.site.t, harness.Again(a.cmd))
}

// finish stops the agent once it has caught up, and nothing is left that only it could send.
func (a *builtAgent) finish() {
	since, c := time.Now(), a.site.client()
	a.site.AwaitNode(a.node, "reports", func(n api.Node) bool { return n.LastSeen.After(since) })
	sofar := a.taken()
	a.site.awaitCaughtUp(a.node, sofar[len(sofar)-1].Run, func() bool {
		taken := a.taken()
		points, err := api.GetHistory.Call(a.site.t.Context(), c, api.HistoryInput{Filter: api.Filter{Node: a.node}, Step: "raw"})
		newest := taken[len(taken)-1].Time
		return err == nil && len(slices.DeleteFunc(points, func(p api.Point) bool { return p.Time.UnixMilli() > newest })) >= len(taken)
	})
	a.Stop()
}

// spoolCopy keeps a hard link to each file of a spool, and so all that an agent took, after the agent has let go of it.
type spoolCopy struct {
	t              *testing.T
	node, from, to string
}

func (s *faultSite) copySpool(node, dir string) *spoolCopy {
	c := &spoolCopy{t: s.t, node: node, from: dir, to: dir + ".copy"}
	require.NoError(s.t, os.MkdirAll(c.to, 0o700))
	s.spools = append(s.spools, c)
	s.repeat(20*time.Millisecond, c.link)
	return c
}

func (c *spoolCopy) link() {
	files, _ := filepath.Glob(filepath.Join(c.from, "*.spool"))
	for _, file := range files {
		var stat unix.Stat_t
		if unix.Stat(file, &stat) == nil && stat.Size > 0 {
			// A run that finds the spool empty numbers its files from 1 again.
			_ = os.Link(file, filepath.Join(c.to, fmt.Sprintf("%016x.spool", stat.Ino))) // Most are linked already.
		}
	}
}

// taken returns the snapshots so far, oldest first.
func (c *spoolCopy) taken() (snapshots []*snapshot.Snapshot) {
	c.link()
	queue, err := spool.Open(c.to, math.MaxInt64, zerolog.Nop())
	require.NoError(c.t, err)
	nothing := map[uint64]receipt.Progress{}
	for _, run := range queue.Runs() {
		nothing[run] = receipt.Progress{}
	}
	for entries, next := queue.Missing(0, nothing); len(entries) > 0; entries, next = queue.Missing(next, nothing) {
		for _, e := range entries {
			s, err := snapshot.Decode(e.Message, nil)
			require.NoError(c.t, err)
			snapshots = append(snapshots, s)
		}
	}
	slices.SortFunc(snapshots, func(a, b *snapshot.Snapshot) int {
		return cmp.Compare(stampOf(a, snapshot.StampUptimeMillis), stampOf(b, snapshot.StampUptimeMillis))
	})
	return snapshots
}

// awaitMore waits for some more snapshots to be taken.
func (c *spoolCopy) awaitMore(count int) {
	want := len(c.taken()) + count
	harness.Await(c.t, c.node+" has taken more snapshots", func() bool { return len(c.taken()) >= want })
}

// enter adds the snapshots to the books, and checks that no moment would be charged twice.
func (c *spoolCopy) enter(b *books) {
	var covered, twice int64
	for _, s := range c.taken() {
		b.addSnapshot(c.node, s)
		uptime := stampOf(s, snapshot.StampUptimeMillis)
		twice, covered = twice+max(covered-(uptime-stampOf(s, snapshot.StampSpanMillis)), 0), uptime
	}
	assert.Zero(c.t, twice, "milliseconds that two snapshots of %s speak for", c.node)
}

func stampOf(s *snapshot.Snapshot, column frame.Column) int64 {
	value, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(column)
	return value
}
