package e2e

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
)

func number(t *testing.T, text, pattern string) float64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "%s in %s", pattern, text)
	n, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return n
}

func TestANodeAgreesWithTheKernel(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	startAgent(t, a, "Lab.Example", "--label", "type=test")
	node := a.AwaitNode("lab.example", "is measured", measured)

	meminfo, stat := harness.Output(t, exec.Command("cat", "/proc/meminfo")), harness.Output(t, exec.Command("cat", "/proc/stat"))
	total, available := number(t, meminfo, `MemTotal:\s+(\d+)`), number(t, meminfo, `MemAvailable:\s+(\d+)`)
	memory, _ := node.Load.Get(load.Memory)
	assert.InDelta(t, 1-available/total, memory, 0.15) // Other tests are running.
	assert.Equal(t, int64(total)*1024, node.Capacity[resource.Memory])
	assert.EqualValues(t, (strings.Count(stat, "cpu")-1)*resource.Milli, node.Capacity[resource.CPU])
	assert.Equal(t, map[string]string{"type": "test"}, node.Labels)

	root := harness.Call(a, api.GetHistory, api.HistoryInput{Filter: api.Filter{Node: node.Name}, Part: api.Part{Filesystem: "/"}, Step: "raw"})
	df := harness.Output(t, exec.Command("df", "--output=pcent", "/"))
	assert.InDelta(t, number(t, df, `(\d+)%`)/100, *root[len(root)-1].Use["disk"], 0.03)
}

func TestOnceReadsOnlyWhatIsUnderItsRoot(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	once := func() map[string]any {
		return decode[map[string]any](t, harness.Output(t, harness.Command(t, "fleetload-agent", "once", "--root", root)))
	}
	empty := once()
	assert.Subset(t, empty["memory"], map[string]any{"total_bytes": nil, "used_bytes": nil})
	assert.Equal(t, []any{[]any{}, []any{}}, []any{empty["disks"], empty["workloads"]})

	const job = "sys/fs/cgroup/system.slice/slurmstepd.scope/job_4711/"
	writeFiles(t, root, map[string]string{
		"proc/meminfo":                     "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 400 kB\n",
		"sys/fs/cgroup/cgroup.controllers": "cpu memory\n",
		job + "cpu.stat":                   "usage_usec 2500000\n",
		job + "memory.current":             "5000\n",
		job + "memory.stat":                "inactive_file 1000\n",
	})
	filled := once()
	assert.Subset(t, filled["memory"], map[string]any{"total_bytes": 1024000.0, "used_bytes": 614400.0})
	require.Len(t, filled["workloads"], 1)
	assert.Subset(t, filled["workloads"].([]any)[0], map[string]any{"kind": "slurm", "id": "4711", "cpu_seconds": 2.5, "memory_bytes": 4000.0})

	assert.Contains(t, harness.Output(t, harness.Command(t, "fleetload-agent", "once", "--root", root, "--format", "csv")), "\nslurm,4711,,,2.5,,,4000,,ok\n")
	assert.Regexp(t, `(?s)^PART +ID .*\nmemory[ -]+600 KiB +1000 KiB +ok.*\nslurm +4711[ -]+2.5[ -]+3.9 KiB +- +ok`,
		onTerminal(t, harness.Command(t, "fleetload-agent", "once", "--root", root)))
}

// onTerminal returns what a command shows a person.
func onTerminal(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	cmd.Stdout = terminal
	require.NoError(t, errors.Join(cmd.Run(), terminal.Close()))
	shown, _ := io.ReadAll(screen) // A closed terminal ends with an error.
	return string(shown)
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
}
