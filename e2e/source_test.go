package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
)

func TestASourceThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte(harness.Serve(t).Token("source").Encode()), 0o600))
	for args, want := range map[string]string{
		"":                                   "name the scheduler",
		"pbs":                                `unknown command "pbs"`,
		"slurm":                              "`fleetload token create --role source`",
		"slurm --token-file " + file + ".no": "no such file",
		"slurm --interval 0s":                "between 1s and 1h",
		"slurm --backfill 9999d":             "3650d or less",
		"slurm --gpu-order bus":              "is not pci, files, none",
		"slurm --token-file " + file:         "scontrol is not on the PATH",
	} {
		cmd := harness.Command(t, "fleetload", append([]string{"source"}, strings.Fields(args)...)...)
		cmd.Env = append(cmd.Env, "PATH="+t.TempDir())
		assert.Contains(t, harness.Failure(t, cmd), want)
	}
}

func TestASourceReportsItsFailuresAndTakesUpANewToken(t *testing.T) {
	t.Parallel()
	a, dir := harness.Serve(t), t.TempDir()
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	for _, name := range []string{"sacct", "sacctmgr", "scontrol", "squeue"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!"+shell+"\necho 'the controller is down' >&2; exit 1\n"), 0o755))
	}
	file := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(file, []byte(a.Token("reader").Encode()), 0o600))
	cmd := harness.Command(t, "fleetload", "source", "slurm", "--token-file", file, "--interval", "1s")
	cmd.Env = append(cmd.Env, "PATH="+dir, "FLEETLOAD_CLUSTER=east")
	source := harness.Start(t, cmd)
	harness.Await(t, "the reader's token is refused", func() bool { return strings.Contains(source.Log(), "role") })

	require.NoError(t, os.WriteFile(file, []byte(a.Token("source").Encode()), 0o600))
	var sources []api.Source
	harness.Await(t, "status shows the source", func() bool {
		sources = harness.Call(a, api.GetStatus, api.None{}).Sources
		return len(sources) > 0
	})
	got := sources[0]
	assert.Equal(t, api.Source{Cluster: "east", Scheduler: "slurm", Stale: true, LastError: "scontrol failed: the controller is down", FailedAt: got.FailedAt}, got)
	source.Stop()
}
