package gpu

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	gib     = 1 << 30
	percent = snapshot.Whole / 100
	// ample is a limit that only a broken test reaches, however busy the machine.
	ample = 30 * time.Second
	// brief is a deadline that a test expects to be missed.
	brief = 100 * time.Millisecond
)

var gpu0, gpu1 = nvmltest.UUID(0), nvmltest.UUID(1)

var loadedModule = treetest.Files{"driver/nvidia/version": ""}

// TestMain lets the test binary play the child, and an agent to be killed.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "child":
		if err := RunChild(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case len(os.Args) > 1 && os.Args[1] == "agent":
		NewReader(Config{Command: os.Args[2:]}).Read(context.Background())
	default:
		os.Exit(m.Run())
	}
}

// rig is a Reader whose children load a stand-in library.
type rig struct {
	*Reader
	t       *testing.T
	library string
	pidFile string
	log     strings.Builder
}

func newRig(t *testing.T, scenario nvmltest.Scenario) *rig {
	t.Helper()
	r := &rig{t: t, library: nvmltest.Build(t, scenario), pidFile: filepath.Join(t.TempDir(), "pids")}
	r.Reader = NewReader(Config{
		// The race detector would otherwise hold up each exit for a second.
		Command: r.script(`export LD_LIBRARY_PATH="$1" FAKE_NVML_PID=100 GORACE=atexit_sleep_ms=0; exec "$2" child`, r.library, os.Args[0]),
		Log:     zerolog.New(&r.log).Level(zerolog.InfoLevel),
	})
	r.proc = procDir(treetest.Write(t, t.TempDir(), loadedModule))
	t.Cleanup(r.Close)
	return r
}

// script returns a command that records its pid and then runs a shell script.
func (r *rig) script(text string, args ...string) []string {
	return append([]string{"sh", "-c", `echo $$ >>"$0"; ` + text, r.pidFile}, args...)
}

// children returns the pid of every child started so far.
func (r *rig) children() []int {
	text, _ := os.ReadFile(r.pidFile)
	var pids []int
	for field := range strings.FieldsSeq(string(text)) {
		pid, err := strconv.Atoi(field)
		require.NoError(r.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (r *rig) become(scenario nvmltest.Scenario) { nvmltest.Switch(r.t, r.library, scenario) }

func (r *rig) read() reading { return r.readWithin(ample) }

func (r *rig) readWithin(limit time.Duration) reading {
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()
	return index(r.t, r.Read(ctx))
}

// readUntil repeats short readings until one is as wanted.
func (r *rig) readUntil(wanted func(reading) bool) (got reading) {
	r.t.Helper()
	waitFor(r.t, func() bool {
		got = r.readWithin(3 * brief)
		return wanted(got)
	})
	return got
}

func healthy(got reading) bool { return got.collector().State == snapshot.OK }

func waitFor(t *testing.T, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		require.Less(t, time.Since(start), ample, "the condition never came true")
	}
}

// running treats a zombie as gone: an orphan may have nobody to reap it.
func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

type reading map[frame.Key]snapshot.Item

// index also checks what holds for any items: unique keys and no negative value.
func index(t require.TestingT, items []snapshot.Item) reading {
	got := reading{}
	for _, item := range items {
		require.NotContains(t, got, item.Key)
		for column, value := range item.All() {
			require.GreaterOrEqual(t, value, int64(0), "column %d of %v", column, item.Key)
		}
		got[item.Key] = item
	}
	return got
}

func (r reading) get(kind frame.Kind, id string) snapshot.Item {
	return r[frame.Key{Kind: kind, ID: id}]
}

func (r reading) collector() snapshot.Item { return r.get(snapshot.Collector, snapshot.GPUCollector) }

func (r reading) gpu(uuid string) snapshot.Item { return r.get(snapshot.GPU, uuid) }

func (r reading) process(uuid string, pid int) snapshot.Item {
	return r.get(snapshot.GPUProcess, snapshot.GPUProcessID(uuid, pid))
}

func (r reading) share(uuid, workload string) snapshot.Item {
	return r.get(snapshot.GPUShare, snapshot.GPUShareID(uuid, workload))
}

func valuesOf(item snapshot.Item) values { return maps.Collect(item.All()) }

const unknown int64 = -1

func valueOf(item snapshot.Item, column frame.Column) int64 { return valueOr(item, column, unknown) }
