package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// assertUnread checks that a GPU is still listed, with a state and nothing stale.
func assertUnread(t *testing.T, got reading, uuid string, state snapshot.State) {
	t.Helper()
	assert.Equal(t, state, got.gpu(uuid).State)
	assert.NotEmpty(t, got.gpu(uuid).Detail)
	assert.Equal(t, "Stand-in GPU", got.gpu(uuid).Model)
	assert.Zero(t, got.gpu(uuid).Columns()&^lasting)
	assert.Zero(t, got.process(uuid, 100))
}

func TestNoLibraryIsQuietUntilOneIsInstalled(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	library := filepath.Join(r.library, "libnvidia-ml.so.1")
	require.NoError(t, os.Rename(library, library+".absent"))
	got := r.read()
	if got.collector().Model != "" {
		t.Skip("this machine has a real driver")
	}
	assert.Len(t, got, 1)
	assert.Equal(t, snapshot.NoDriver, got.collector().State)
	assert.Empty(t, r.log.String())
	waitFor(t, func() bool { return !running(r.children()[0]) })

	require.NoError(t, os.Rename(library+".absent", library))
	assert.Len(t, r.readUntil(healthy), 5)
}

func TestFailedStartIsNamedAndRetriedInAFreshProcess(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[nvmltest.Scenario]snapshot.State{
		nvmltest.NotLoaded:       snapshot.NoDriver,
		nvmltest.NoGPUs:          snapshot.NoDriver,
		nvmltest.VersionMismatch: snapshot.DriverMismatch,
	} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, scenario)
			assert.Equal(t, want, r.read().collector().State)
			r.become(nvmltest.Complete)
			r.readUntil(healthy)
			assert.Len(t, r.children(), 2)
		})
	}
}

func TestRetriesWaitForASignOfAGPU(t *testing.T) {
	t.Parallel()
	r, proc := newRig(t, nvmltest.NotLoaded), t.TempDir()
	r.proc = procDir(proc)
	childrenAfter := func(wait time.Duration, files treetest.Files) int {
		treetest.Write(t, proc, files)
		r.retiredAt = r.retiredAt.Add(-wait)
		r.read()
		<-r.child.exited
		return len(r.children())
	}
	const bridge, h100 = "0000\t808610de\t0\n", "1800\t10de2330\t10\n"

	assert.Equal(t, 1, childrenAfter(0, nil))
	assert.Equal(t, 1, childrenAfter(maxBackoff, nil), "no bus")
	assert.Equal(t, 1, childrenAfter(maxBackoff, treetest.Files{"bus/pci/devices": bridge}))
	assert.Equal(t, 1, childrenAfter(0, treetest.Files{"bus/pci/devices": bridge + h100}))
	assert.Equal(t, 2, childrenAfter(maxBackoff, nil), "a device is tried now and then")
	assert.Equal(t, 3, childrenAfter(0, loadedModule), "a module is tried at once")
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.VersionMismatch)
	r.cfg.Interval = 2 * time.Minute
	for attempt, want := range []time.Duration{2 * time.Minute, 4 * time.Minute, maxBackoff} {
		r.read()
		<-r.child.exited
		assert.Equal(t, snapshot.DriverMismatch, r.read().collector().State)
		assert.Len(t, r.children(), attempt+1)
		assert.Equal(t, want, r.backoff)
		r.retiredAt = time.Time{}
	}
	assert.Equal(t, 1, strings.Count(r.log.String(), "\n"), "one state is logged once")
}

func TestSlowStartIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.HangingInit)
	for range 3 {
		assert.Equal(t, snapshot.Stuck, r.readWithin(brief).collector().State)
	}
	r.become(nvmltest.Complete)
	got := r.read()
	assert.True(t, healthy(got))
	assert.Len(t, r.children(), 1)
}

func TestHangingGPUDoesNotHideTheOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.HangingGPU)
	got := r.readUntil(func(got reading) bool {
		return valueOf(got.gpu(gpu0), snapshot.GPUBusy) == 40*percent && got.gpu(gpu1).ID != ""
	})
	assertUnread(t, got, gpu1, snapshot.Stuck)
	assert.Equal(t, snapshot.Stuck, got.collector().State)

	r.become(nvmltest.Complete)
	assert.True(t, healthy(r.read()))
	assert.Len(t, r.children(), 1)
}

func TestLateAnswerIsNotPassedOffAsFresh(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	r.cfg.Command = r.script(`echo '{"Driver":{"Devices":1}}'; read first; read second
		for round in $first $second; do
			echo '{"Device":{"Round":'$round',"UUID":"a","Parts":[{"Key":{"Kind":3,"ID":"a"},"Values":{"2":'$round'}}]}}'
		done; read more`)
	r.readWithin(brief)
	assert.EqualValues(t, 2, valueOf(r.read().gpu("a"), snapshot.GPUBusy))
}

func TestHungChildIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	r.read()
	r.become(nvmltest.Hanging)
	r.patience = 0
	for range 2 {
		got := r.readWithin(brief)
		assertUnread(t, got, gpu0, snapshot.Stuck)
		assertUnread(t, got, gpu1, snapshot.Stuck)
	}
	waitFor(t, func() bool { return !running(r.children()[0]) })

	r.patience = defaultPatience
	r.become(nvmltest.Complete)
	r.readUntil(healthy)
	assert.Len(t, r.children(), 2)
}

func TestNoSecondChildWhileOneCannotBeKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	working := r.cfg.Command
	// Only the kernel can make a process unkillable. One whose output outlives
	// the kill looks the same from outside.
	r.cfg.Command = r.script(`while [ -e "$1/scenario" ]; do touch "$1/held"; sleep 0.05; done & wait`, r.library)
	r.patience, r.grace = 0, time.Millisecond
	r.readWithin(brief)
	waitFor(t, func() bool { _, err := os.Stat(filepath.Join(r.library, "held")); return err == nil })
	r.readWithin(brief)
	waitFor(t, func() bool { return !running(r.children()[0]) })

	r.cfg.Command, r.patience = working, defaultPatience
	assert.Equal(t, snapshot.Stuck, r.read().collector().State)
	r.Close()
	assert.Equal(t, snapshot.Stuck, r.read().collector().State)
	assert.Len(t, r.children(), 1)

	require.NoError(t, os.Remove(filepath.Join(r.library, "scenario")))
	r.readUntil(healthy)
	assert.Len(t, r.children(), 2)
}

func TestLostGPUStaysInTheInventory(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	r.read()
	check := func(got reading) {
		assertUnread(t, got, gpu1, snapshot.Lost)
		assert.EqualValues(t, 40*percent, valueOf(got.gpu(gpu0), snapshot.GPUBusy))
	}
	r.become(nvmltest.Lost)
	check(r.read())

	r.Close() // A new child cannot even identify it.
	got := r.read()
	check(got)
	assert.Equal(t, snapshot.Lost, got.collector().State)
	assert.Contains(t, got.collector().Detail, "GPU 1")

	r.Close()
	r.become(nvmltest.Removed)
	check(r.read())
}

func TestGPUsAreKeyedByUUID(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	r.read()
	r.Close()
	r.become(nvmltest.Renumbered)
	got := r.read()
	assert.Len(t, got, 5)
	assert.EqualValues(t, 0, valueOf(got.gpu(gpu1), snapshot.GPUIndex))
	assert.EqualValues(t, 41*percent, valueOf(got.gpu(gpu1), snapshot.GPUBusy))
}

func TestFailuresAreExplainedAndSurvived(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[nvmltest.Scenario]string{
		nvmltest.Crashing:     "exit status 3: the driver gave up",
		nvmltest.UnknownError: "restart the container",
	} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, nvmltest.Complete)
			r.read()
			r.become(scenario)
			got := r.readUntil(func(got reading) bool { return got.gpu(gpu0).State == snapshot.Failed })
			assertUnread(t, got, gpu0, snapshot.Failed)
			assert.Contains(t, got.collector().Detail, want)

			r.become(nvmltest.Complete)
			assert.Len(t, r.readUntil(healthy), 5)
		})
	}
}

func TestBadCommandIsAFailure(t *testing.T) {
	t.Parallel()
	for want, command := range map[string][]string{
		"no such file":      {filepath.Join(t.TempDir(), "absent")},
		"unreadable report": {"echo", "usage: something else"},
	} {
		r := NewReader(Config{Command: command})
		got := index(t, r.Read(t.Context())).collector()
		r.Close()
		assert.Equal(t, snapshot.Failed, got.State)
		assert.Contains(t, got.Detail, want)
	}
}

func TestCloseAsksBeforeKilling(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.MIG)
	r.grace = ample
	r.read()
	r.Close()
	require.EqualError(t, r.child.err, "exit status 0")

	r.cfg.Command, r.grace = r.script("exec sleep 600"), time.Millisecond
	r.readWithin(brief)
	waitFor(t, func() bool { return len(r.children()) == 2 })
	r.Close()
	<-r.child.exited
	assert.EqualError(t, r.child.err, "signal: killed")
}

func TestStuckChildDiesWithItsAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.HangingInit)
	agent := exec.CommandContext(t.Context(), os.Args[0], append([]string{"agent"}, r.cfg.Command...)...)
	require.NoError(t, agent.Start())
	waitFor(t, func() bool { return len(r.children()) == 1 })
	child := r.children()[0]
	waitFor(t, func() bool {
		loaded, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", child))
		return strings.Contains(string(loaded), "libnvidia-ml")
	})

	require.NoError(t, agent.Process.Kill())
	require.EqualError(t, agent.Wait(), "signal: killed")
	waitFor(t, func() bool { return !running(child) })
}
