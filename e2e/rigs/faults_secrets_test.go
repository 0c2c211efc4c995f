//go:build e2e

package rigs_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/token"
)

func TestFaultsTokensStayOutOfLogsArgumentsAndData(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--log-level", "debug")
	tokens := []token.Token{a.Admin}
	fileWith := func(tok token.Token) string {
		tokens = append(tokens, tok)
		file := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(file, []byte(tok.Encode()), 0o600))
		return file
	}
	stateDir, processes := t.TempDir(), []*harness.Process{a.Process}
	start := func(cmd *exec.Cmd, logs string) {
		p := harness.Start(t, cmd)
		harness.Await(t, "the log says "+logs, func() bool { return strings.Contains(p.Log(), logs) })
		processes = append(processes, p)
	}
	agent := func(node string, tok token.Token) *exec.Cmd {
		return harness.Command(t, "fleetload-agent", "run", "--log-level", "debug", "--name", node, "--token-file", fileWith(tok), "--state-dir", stateDir)
	}
	unknown := a.Token("agent")
	unknown.Secret = strings.ToLower(unknown.Secret) + "x"
	start(agent("n1", a.Token("agent")), "connected")
	start(agent("n2", a.Token("reader")), "not an agent's token")
	start(agent("n3", unknown), "the token is unknown")

	// This scheduler's commands show what they were given.
	scheduler, shown := t.TempDir(), filepath.Join(t.TempDir(), "shown")
	for _, name := range []string{"sacct", "sacctmgr", "scontrol", "squeue"} {
		require.NoError(t, os.WriteFile(filepath.Join(scheduler, name), []byte("#!/bin/sh\n{ echo \"$@\"; set; } >>"+shown+"\nexit 1\n"), 0o755))
	}
	source := harness.Command(t, "fleetload", "source", "slurm", "--log-level", "debug", "--token-file", fileWith(a.Token("source")))
	source.Env = append(source.Env, "PATH="+scheduler)
	start(source, "failed")

	status := func(tok token.Token) *exec.Cmd {
		tokens = append(tokens, tok)
		cmd := harness.Command(t, "fleetload", "status")
		cmd.Env = append(cmd.Env, "FLEETLOAD_TOKEN="+tok.Encode())
		return cmd
	}
	seen := map[string]string{}
	for i, cmd := range []*exec.Cmd{
		status(unknown), status(a.Token("agent")),
		// A token typed in the wrong place is not repeated.
		harness.Command(t, "fleetload-agent", "run", "--token-file", a.Admin.Encode(), "--state-dir", stateDir),
		harness.Command(t, "fleetload-agent", "run", a.Admin.Encode(), "--state-dir", stateDir),
		a.Command("token", "revoke", a.Admin.Encode()+"x"),
		a.Command("history", a.Admin.Encode()),
	} {
		seen[fmt.Sprint("message ", i)] = harness.Failure(t, cmd)
	}
	seen["status"] = harness.Output(t, a.Command("status", "--format", "json"))
	seen["token list"] = harness.Output(t, a.Command("token", "list", "--format", "json"))
	read := func(path string) {
		data, _ := os.ReadFile(path) // A child may have ended.
		seen[path] = string(data)
	}
	for _, p := range processes {
		for _, pid := range append(rigs.Children(t, p.PID()), p.PID()) {
			read(fmt.Sprintf("/proc/%d/cmdline", pid))
		}
	}
	for i, p := range slices.Backward(processes) {
		p.Stop()
		seen[fmt.Sprint("log ", i)] = p.Log()
	}
	read(shown)
	require.NotEmpty(t, seen[shown])
	for _, dir := range []string{a.Dir, stateDir} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && entry.Name() != api.OwnerTokenFile {
				read(path)
			}
			return err
		}))
	}

	for where, text := range seen {
		for _, tok := range tokens {
			assert.False(t, strings.Contains(text, tok.Secret) || strings.Contains(text, tok.Encode()), "a token is in %s: %.300s", where, text)
		}
	}
}
