// Package e2e tests the built programs together, as users run them.
package e2e

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// startAgent runs an agent that reports five times a second.
func startAgent(t *testing.T, a *harness.Aggregator, name string, args ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, agentCommand(a, name, args...))
}

func agentCommand(a *harness.Aggregator, name string, args ...string) *exec.Cmd {
	return a.AgentCommand(append([]string{"--name", name, "--interval", "200ms"}, args...)...)
}

func measured(n api.Node) bool {
	_, known := n.Load.Get(load.CPU)
	return known
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

func rawHistory(a *harness.Aggregator, node string) []api.Point {
	return harness.Call(a, api.GetHistory, api.HistoryInput{Filter: api.Filter{Node: node}, Period: api.Period{Since: "24h"}, Step: "raw"})
}
