// Package nvmltest builds stand-ins for NVIDIA's management library, so that
// tests can run the real binding on a machine without a GPU. It needs the go
// command and a C compiler.
//
// A process finds a stand-in when LD_LIBRARY_PATH names its folder. Unless a
// scenario says otherwise it has two GPUs of 80 GiB with 1 GiB used, 40% and
// 41% busy. On each runs one process, which has that memory and is 40% busy.
package nvmltest

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// PIDEnv names the variable that holds the pid to report, 1 by default.
// Scenarios with further processes give them the pids that follow it.
const PIDEnv = "FAKE_NVML_PID"

// Scenario is what a stand-in pretends to be.
type Scenario string

// Drivers. These differ in their symbols, so Switch cannot change between them.
const (
	Complete       Scenario = "complete"
	MissingSymbols Scenario = "missing-symbols" // Only UUIDs, utilisation, the older memory call and compute processes.
	Bare           Scenario = "bare"            // Nothing but UUIDs.
)

// Faults of the Complete driver.
const (
	NotLoaded        Scenario = "not-loaded"       // The library is installed and the kernel module is not.
	VersionMismatch  Scenario = "version-mismatch" // The library and the kernel module differ.
	NoGPUs           Scenario = "no-gpus"
	HangingInit      Scenario = "hanging-init"  // Starting blocks until the scenario changes.
	Hanging          Scenario = "hanging"       // So does every reading.
	HangingGPU       Scenario = "hanging-gpu"   // So does every reading of GPU 1.
	Lost             Scenario = "lost"          // GPU 1 has fallen off the bus.
	Removed          Scenario = "removed"       // GPU 1 is no longer counted.
	Renumbered       Scenario = "renumbered"    // The GPUs have swapped indexes.
	UnknownError     Scenario = "unknown-error" // As in a container that has lost its devices.
	Crashing         Scenario = "crashing"      // A reading ends the process.
	XID              Scenario = "xid"           // GPU 0 raises XID 13, then 31.
	EnergyReset      Scenario = "energy-reset"  // The counter reads 5 mJ.
	EnergyFailing    Scenario = "energy-failing"
	JunkSamples      Scenario = "junk-samples"       // Impossible rows surround the good ones.
	GrowingSamples   Scenario = "growing-samples"    // Process samples outgrow the size just given.
	BlankSamples     Scenario = "blank-samples"      // The process has a second row, with no time.
	NoProcessSamples Scenario = "no-process-samples" // None is found, though the GPU is busy.
	Sentinel         Scenario = "sentinel"           // Process memory is "not available".
)

// Hardware and loads under the Complete driver.
const (
	Idle            Scenario = "idle"            // The sample buffers are empty.
	OneUnused       Scenario = "one-unused"      // GPU 1 has no process, and is idle.
	Bursty          Scenario = "bursty"          // Idle at this instant, and 50% busy on average.
	TimeSliced      Scenario = "time-sliced"     // Two processes, each credited with 40%.
	MPS             Scenario = "mps"             // The process is a server, with two clients.
	MIG             Scenario = "mig"             // GPU 0 has instances of 3/7 and 2/7, 70% and 35% busy, each with a process.
	MIGRedivided    Scenario = "mig-redivided"   // Only the second instance is left.
	MIGWithoutGPM   Scenario = "mig-without-gpm" // As on an A100, and without privileges.
	MIGMetricFails  Scenario = "mig-metric-fails"
	UnifiedMemory   Scenario = "unified-memory" // The memory calls are not supported.
	HostMemory      Scenario = "host-memory"    // They answer with the host's memory.
	NoEnergyCounter Scenario = "no-energy-counter"
)

//go:embed testdata/nvml.c
var source string

// UUID returns the UUID of GPU 0 or 1.
func UUID(gpu int) string { return fmt.Sprintf("GPU-00000000-0000-0000-0000-%012d", gpu) }

// MIGUUID returns the UUID of MIG instance 0 or 1.
func MIGUUID(instance int) string { return fmt.Sprintf("MIG-00000000-0000-0000-0000-%012d", instance) }

// Build compiles a stand-in and returns its folder, which lasts as long as the test.
func Build(tb testing.TB, scenario Scenario) (libraryDir string) {
	tb.Helper()
	module, err := bindingDir()
	require.NoError(tb, err, "locate nvml.h")

	dir := tb.TempDir()
	args := append(strings.Fields(cmp.Or(os.Getenv("CC"), "cc")),
		"-std=gnu11", "-shared", "-fPIC", "-I", filepath.Join(module, "pkg", "nvml"),
		"-DSCENARIO_FILE="+strconv.Quote(scenarioFile(dir)),
		"-DDRIVER_"+strings.ToUpper(strings.ReplaceAll(string(scenario), "-", "_")),
		"-o", filepath.Join(dir, "libnvidia-ml.so.1"), "-x", "c", "-")
	compile := exec.CommandContext(tb.Context(), args[0], args[1:]...)
	compile.Stdin = strings.NewReader(source)
	output, err := compile.CombinedOutput()
	require.NoError(tb, err, "compile the stand-in NVML:\n%s", output)

	Switch(tb, dir, scenario)
	return dir
}

// Switch changes a stand-in's scenario, also for processes that have it loaded.
func Switch(tb testing.TB, libraryDir string, scenario Scenario) {
	tb.Helper()
	file := scenarioFile(libraryDir)
	require.NoError(tb, os.WriteFile(file+".new", []byte(scenario), 0o644))
	require.NoError(tb, os.Rename(file+".new", file))
}

func scenarioFile(libraryDir string) string { return filepath.Join(libraryDir, "scenario") }

var bindingDir = sync.OnceValues(func() (string, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml").Output()
	return strings.TrimSpace(string(dir)), err
})
