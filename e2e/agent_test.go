package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
)

func awaitLog(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	harness.Await(t, "the log says "+text, func() bool { return strings.Contains(p.Log(), text) })
}

func awaitSnapshot(a *harness.Aggregator, node string) {
	now := time.Now()
	a.AwaitNode(node, "sends another snapshot", func(n api.Node) bool { return n.LastSeen.After(now) })
}

func TestJoinAndRunAsThePackageDoes(t *testing.T) {
	t.Parallel()
	a, home := harness.Serve(t), t.TempDir()
	moved := a.Token("agent")
	moved.NATS = "old-address.invalid:9470"
	writeFiles(t, home, map[string]string{"fleetload/agent.yaml": "name: packaged\ninterval: 200ms\n"})
	folders := []string{"XDG_CONFIG_HOME=" + home, "XDG_STATE_HOME=" + home}

	join := harness.Command(t, "fleetload-agent", "join", "--aggregator", a.Admin.NATS, "--token-file", filepath.Join(home, "fleetload/agent.token"))
	join.Env, join.Stdin = append(join.Env, folders...), strings.NewReader(moved.Encode()+"\r\n")
	harness.Output(t, join)

	address := fmt.Sprint("@fleetload-test-", os.Getpid())
	systemd, err := net.ListenPacket("unixgram", address)
	require.NoError(t, err)
	defer systemd.Close()
	require.NoError(t, systemd.SetDeadline(time.Now().Add(harness.Patience)))
	next := func() string {
		buf := make([]byte, 64)
		n, _, err := systemd.ReadFrom(buf)
		require.NoError(t, err)
		return string(buf[:n])
	}

	run := harness.Command(t, "fleetload-agent", "run")
	run.Env = append(append(run.Env, folders...), "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=1500000")
	agent := harness.Start(t, run)
	assert.Equal(t, []string{"READY=1", "WATCHDOG=1"}, []string{next(), next()})
	awaitSnapshot(a, "packaged")
	go func() { // A full queue would block the agent.
		for err == nil {
			_, _, err = systemd.ReadFrom(nil)
		}
	}()
	agent.Stop()
}

func TestOnlyAWorkingTokenReplacesTheOld(t *testing.T) {
	t.Parallel()
	a, dir := harness.Serve(t), t.TempDir()
	old, unknown := harness.Call(a, api.CreateToken, api.TokenInput{Role: "agent"}), a.Token("agent")
	unknown.Secret = "mistyped"
	writeFiles(t, dir, map[string]string{"token": old.Token})
	agent := startAgent(t, a, "n1", "--token-file", filepath.Join(dir, "token"))
	awaitSnapshot(a, "n1")

	writeFiles(t, dir, map[string]string{"token": unknown.Encode()})
	awaitLog(t, agent, "unknown, revoked")
	awaitSnapshot(a, "n1")

	writeFiles(t, dir, map[string]string{"token": a.Token("agent").Encode()})
	awaitLog(t, agent, "switched to the new token")
	harness.Output(t, a.Command("token", "revoke", old.ID))
	awaitSnapshot(a, "n1")
	assert.NotContains(t, agent.Log(), "fl1_")
}

func TestTheGPUDriverIsReleasedOnRequest(t *testing.T) {
	t.Parallel()
	a, state, node := harness.Serve(t), t.TempDir(), strings.Repeat("long-name.", 20)+"example"
	tell := func(args ...string) {
		harness.Output(t, harness.Command(t, "fleetload-agent", append(args, "--state-dir", state)...))
	}
	readsGPUs := func(n api.Node) bool {
		_, known := n.Load.Get(load.GPU)
		return known
	}
	assert.Contains(t, harness.Failure(t, harness.Command(t, "fleetload-agent", "release", "--state-dir", state)), "no agent is running")

	agent := harness.Start(t, withDriver(agentCommand(a, node, "--state-dir", state, "--interval", "500ms"), nvmltest.Build(t, nvmltest.Complete)))
	a.AwaitNode(node, "reads its GPUs", readsGPUs)
	require.Len(t, rigs.Children(t, agent.PID()), 1)

	tell("release")
	assert.Empty(t, rigs.Children(t, agent.PID()))
	a.AwaitNode(node, "says that they are released", func(n api.Node) bool {
		return measured(n) && !readsGPUs(n) && strings.Contains(strings.Join(n.Problems, "\n"), nvmltest.UUID(0)+" is released")
	})
	assert.Empty(t, rigs.Children(t, agent.PID()))
	tell("resume")
	a.AwaitNode(node, "reads them again", readsGPUs)

	tell("release", "--for", "1s")
	harness.Await(t, "the release ends by itself", func() bool { return len(rigs.Children(t, agent.PID())) == 1 })
}
