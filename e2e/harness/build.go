package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/fleetload/fleetload"

var binDir string

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "fleetload-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build makes both programs once, with the race detector if the test has it.
var build = sync.OnceValue(func() error {
	args := []string{"build", "-o", binDir + "/"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	output, err := exec.Command("go", append(args, module+"/aggregator/cmd/fleetload", module+"/agent/cmd/fleetload-agent")...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("build: %w\n%s", err, output)
	}
	return nil
})

// Command returns a command for fleetload or fleetload-agent, free of the developer's own settings.
func Command(tb testing.TB, program string, args ...string) *exec.Cmd {
	tb.Helper()
	require.NoError(tb, build())
	cmd := exec.Command(filepath.Join(binDir, program), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FLEETLOAD_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Again returns a copy of a command that has been started.
func Again(cmd *exec.Cmd) *exec.Cmd { return &exec.Cmd{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env} }

// Output runs a command that must succeed, and returns its standard output.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(tb, err, "%s\n%s", cmd, &stderr)
	return string(stdout)
}

// Failure runs a command that must fail and print no result, and returns its message.
func Failure(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.Error(tb, err, "%s should fail", cmd)
	require.Empty(tb, string(stdout))
	return stderr.String()
}
