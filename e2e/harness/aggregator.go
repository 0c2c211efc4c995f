package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/token"
)

// Aggregator is `fleetload serve` on free loopback ports, which it keeps across restarts.
type Aggregator struct {
	*Process
	Dir   string
	Admin token.Token
	args  []string
}

// Serve starts an aggregator in a new folder, and returns once it is ready.
func Serve(tb testing.TB, args ...string) *Aggregator {
	tb.Helper()
	return ServeIn(tb, filepath.Join(tb.TempDir(), "data"), args...)
}

// ServeIn is Serve for a given folder.
func ServeIn(tb testing.TB, dir string, args ...string) *Aggregator {
	tb.Helper()
	a := &Aggregator{Process: &Process{tb: tb}, Dir: dir, Admin: token.Token{NATS: "127.0.0.1:0", HTTP: "127.0.0.1:0"}, args: args}
	a.Restart()
	return a
}

// Restart starts the aggregator again after it was stopped or killed, with any further arguments.
func (a *Aggregator) Restart(args ...string) {
	a.tb.Helper()
	a.Launch(args...)
	Await(a.tb, "the aggregator is ready", func() bool {
		require.False(a.tb, a.Exited(), "the aggregator has stopped")
		return strings.Contains(a.Log(), `"message":"ready"`)
	})
	var err error
	a.Admin, err = token.ReadFile(filepath.Join(a.Dir, api.OwnerTokenFile))
	require.NoError(a.tb, err)
}

// Launch is Restart without the wait.
func (a *Aggregator) Launch(args ...string) {
	a.tb.Helper()
	a.Process = Start(a.tb, a.Command(slices.Concat([]string{"serve", "--listen", a.Admin.NATS, "--http", a.Admin.HTTP}, a.args, args)...))
}

// Command returns a fleetload command for this aggregator.
func (a *Aggregator) Command(args ...string) *exec.Cmd {
	return Command(a.tb, "fleetload", append(args, "--data-dir", a.Dir)...)
}

// Call runs an operation that must succeed.
func Call[In, Out any](a *Aggregator, op api.Operation[In, Out], in In) Out {
	a.tb.Helper()
	client := api.NewClient(a.Admin)
	defer client.Close()
	out, err := op.Call(a.tb.Context(), client, in)
	require.NoError(a.tb, err)
	return out
}

// Token makes a token with a role.
func (a *Aggregator) Token(role string) token.Token {
	a.tb.Helper()
	t, err := token.Parse(Call(a, api.CreateToken, api.TokenInput{Role: role}).Token)
	require.NoError(a.tb, err)
	return t
}

// AgentCommand returns `fleetload-agent run` with a new token and state folder.
// Arguments override those and any others.
func (a *Aggregator) AgentCommand(args ...string) *exec.Cmd {
	a.tb.Helper()
	dir := a.tb.TempDir()
	file := filepath.Join(dir, "token")
	require.NoError(a.tb, os.WriteFile(file, []byte(a.Token("agent").Encode()), 0o600))
	return Command(a.tb, "fleetload-agent", append([]string{"run", "--token-file", file, "--state-dir", dir}, args...)...)
}

// AwaitNode returns a node's row once it meets a condition.
func (a *Aggregator) AwaitNode(name, what string, condition func(api.Node) bool) (node api.Node) {
	a.tb.Helper()
	Await(a.tb, name+" "+what, func() bool {
		return slices.ContainsFunc(Call(a, api.ListNodes, api.NodesInput{}), func(n api.Node) bool {
			node = n
			return n.Name == name && condition(n)
		})
	})
	return node
}
