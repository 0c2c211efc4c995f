package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/doctor"
	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/e2e/harness"
)

// diagnose returns each finding as "check status: detail; remedy".
func diagnose(t *testing.T, args ...string) string {
	t.Helper()
	output, err := harness.Command(t, "fleetload-agent", append([]string{"doctor", "--format", "json"}, args...)...).Output()
	findings := decode[[]doctor.Finding](t, string(output))
	assert.Equal(t, slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Problem }), err != nil)
	var text strings.Builder
	for _, f := range findings {
		assert.Equal(t, f.Status != doctor.OK, f.Remedy != "", "%+v", f)
		fmt.Fprintf(&text, "%s %s: %s; %s\n", f.Check, f.Status, f.Detail, f.Remedy)
	}
	return text.String()
}

func TestDoctorOnAnEmptyMachine(t *testing.T) {
	t.Parallel()
	empty := t.TempDir()
	findings := diagnose(t, "--root", empty, "--state-dir", empty, "--token-file", filepath.Join(empty, "token"))
	for _, want := range []string{"agent warning", "token problem: .*fleetload-agent join", "cgroups problem: .*--root", "permissions problem"} {
		assert.Regexp(t, want, findings)
	}
}

func TestDoctorExplainsWhatTheRunningAgentSees(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served 7\n") }))
	defer service.Close()
	a, root, container := harness.Serve(t), t.TempDir(), strings.Repeat("c", 64)
	token := a.Token("agent")
	writeFiles(t, root, map[string]string{
		"proc/meminfo":                     "MemTotal: 1000 kB\nMemAvailable: 400 kB\n",
		"proc/1/cgroup":                    "0::/init.scope\n",
		"proc/4242/cgroup":                 "0::/pbs_jobs.service/jobid/17\n",
		"proc/4242/status":                 "Uid:\t1000\t1000\t1000\t1000\n",
		"sys/fs/cgroup/cgroup.controllers": "cpu cpuset\n",

		"sys/fs/cgroup/docker/" + container + "/cpu.stat": "usage_usec 1\n",

		"token": token.Encode(),
		"agent.yaml": fmt.Sprintf("name: n1\ninterval: 2s\nroot: %[1]s\ntoken-file: %[1]s/token\nstate-dir: %[1]s/state\n"+
			"directories: {local: [/absent]}\nservice: {url: %s, requests: served}\n", root, service.URL),
	})
	config := []string{"--config", filepath.Join(root, "agent.yaml")}
	run := harness.Command(t, "fleetload-agent", append([]string{"run"}, config...)...)
	harness.Start(t, withDriver(run, nvmltest.Build(t, nvmltest.Lost)))

	harness.Await(t, "the doctor has the agent's whole picture", func() bool {
		findings := diagnose(t, config...)
		return !slices.ContainsFunc([]string{
			"agent ok", "token ok", "connection ok", "clock ok", "permissions ok", "service ok", "workloads ok: 1 docker",
			"directory problem: local:/absent", "driver problem: GPU 1: fallen off the bus; reset", "cgroups warning: v2, without memory",
			"not recognised: /pbs_jobs.service/jobid/17", "belong to no workload: 4242", "containers problem: ask Docker",
		}, func(want string) bool { return !strings.Contains(findings, want) })
	})

	token.Secret = "mistyped"
	require.NoError(t, os.WriteFile(filepath.Join(root, "other"), []byte(token.Encode()), 0o600))
	assert.Regexp(t, "connection problem: .*unknown, revoked.*; make a new one", diagnose(t, append(config, "--token-file", filepath.Join(root, "other"))...))

	once := decode[map[string]any](t, harness.Output(t, harness.Command(t, "fleetload-agent", append([]string{"once"}, config...)...)))
	assert.Subset(t, once["service"], map[string]any{"requests": 7.0, "writes": nil})
	assert.Subset(t, once["directories"].([]any)[0], map[string]any{"use": "local", "path": "/absent", "state": "failed"})
}
