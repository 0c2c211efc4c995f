//go:build e2e

package rigs_test

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
)

// container is a workload as `once` prints it.
type container struct {
	Name, User  string
	Groups      []string
	Labels      map[string]string
	CPULimit    float64 `json:"cpu_limit"`
	MemoryLimit int64   `json:"memory_limit_bytes"`
	GPUsHeld    float64 `json:"gpus_held"`
}

const secret = "hunter2"

// containersIn returns what an agent with two GPUs finds, which must not include the secret.
// As in the package, it has no privileges, and asks a relay that has no capability.
func containersIn(t *testing.T, engine rigs.Engine) []container {
	t.Helper()
	dir, err := os.MkdirTemp("", "") // Unlike the test's own, it can be opened to all.
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	require.NoError(t, err)
	defer listener.Close()
	socket, err := listener.File()
	require.NoError(t, err)
	defer socket.Close()

	relay := harness.Command(t, "fleetload-agent", "relay")
	relay.Args, relay.Stdin = append([]string{"setpriv", "--bounding-set=-all", "--inh-caps=-all"}, relay.Args...), socket
	engine.Watch(relay)
	text := engine.Output("sh", "-ec", `
		cp "$1" "$2"/*.so.1 "$0" && chmod -R a+rwX "$0" && ln -s "$0/socket" /run/fleetload-agent-engines.sock
		LD_LIBRARY_PATH=$0 setpriv --reuid 65534 --regid 65534 --clear-groups "$0/fleetload-agent" once`,
		dir, relay.Path, nvmltest.Build(t, nvmltest.Complete))
	assert.NotContains(t, text, secret)
	var output struct{ Workloads []container }
	require.NoError(t, json.Unmarshal([]byte(text), &output))
	return output.Workloads
}

func TestDockerContainersHaveNamesOwnersAndGPUs(t *testing.T) {
	docker := rigs.StartDocker(t)
	const script = "sleep 600 # " + secret
	docker.Run(script, "--name", "labelled", "--label", "fleetload.user=ada", "--gpus", "all", "--env", "KEY="+secret, "--cpus", "0.5", "-m", "64m")
	docker.Run(script, "--name", "as-ada", "--user", "42001", "--gpus", "device=1")
	docker.Run(script, "--name", "at-home", "--volume", "/run/home/ada:/work")
	docker.Run(script, "--name", "unowned", "--label", "team=speech")

	groups := []string{"vision"}
	assert.ElementsMatch(t, []container{
		{
			Name: "labelled", User: "ada", Groups: groups, Labels: map[string]string{"fleetload.user": "ada"},
			CPULimit: 0.5, MemoryLimit: 64 << 20, GPUsHeld: 1.5,
		},
		{Name: "as-ada", User: "ada", Groups: groups, Labels: map[string]string{}, GPUsHeld: 0.5},
		{Name: "at-home", User: "ada", Groups: groups, Labels: map[string]string{}},
		{Name: "unowned", Labels: map[string]string{"team": "speech"}},
	}, containersIn(t, docker))
}

func TestPodmanContainersHaveNamesOwnersAndGPUs(t *testing.T) {
	podman := rigs.StartPodman(t)
	podman.Run("sleep 600 # "+secret, "--name", "train", "--label", "fleetload.user=ci", "--device", "nvidia.com/gpu=1", "--cpus", "0.5", "-m", "64m")
	assert.Equal(t, []container{
		{Name: "train", User: "ci", Labels: map[string]string{"fleetload.user": "ci"}, CPULimit: 0.5, MemoryLimit: 64 << 20, GPUsHeld: 1},
	}, containersIn(t, podman))
}

func TestJobsShowDockersNamesAndOOMKills(t *testing.T) {
	type job struct {
		Job, Name, User, State string
		OOMKills               *int `json:"oom_kills"`
	}
	docker, aggregator := rigs.StartDocker(t), harness.Serve(t)
	// The kills come just after a snapshot, which leaves Docker time to record them before the next.
	docker.Watch(aggregator.AgentCommand("--interval", "5s"))
	await := func(what string, want ...job) {
		t.Helper()
		harness.Await(t, what, func() bool {
			got := rows[job](t, aggregator, "jobs", "--since", "1h")
			return !slices.ContainsFunc(want, func(w job) bool {
				return !slices.ContainsFunc(got, func(j job) bool { return assert.ObjectsAreEqual(w, j) })
			})
		})
	}

	const (
		wait = "until [ -e /go ]; do sleep 0.1; done; "
		hog  = "dd if=/dev/zero of=/dev/null bs=200M count=1"
	)
	start := func(name, script string) string {
		return docker.Run(wait+script, "--name", name, "--memory", "32m", "--memory-swap", "32m")
	}
	survivor, victim, calm := start("survivor", hog+"; sleep 600"), start("victim", "exec "+hog), start("calm", "true")
	await("all three are seen",
		job{survivor, "survivor", "", "running", new(0)}, job{victim, "victim", "", "running", new(0)}, job{calm, "calm", "", "running", new(0)})

	for _, id := range []string{victim, survivor, calm} {
		docker.Output("docker", "exec", "--detach", id, "touch", "/go")
	}
	await("two have had an OOM kill",
		job{survivor, "survivor", "", "running", new(1)}, job{victim, "victim", "", "failed", new(1)}, job{calm, "calm", "", "completed", new(0)})
}
