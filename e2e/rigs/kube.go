package rigs

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

// Kubernetes is a control plane with no kubelet: a test makes the nodes and writes each pod's status.
type Kubernetes struct {
	tb        testing.TB
	dir       string
	env       []string
	apiServer *harness.Process
}

// StartKubernetes returns once the API server is ready. It skips the test if it cannot install one.
func StartKubernetes(tb testing.TB) *Kubernetes {
	tb.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil {
		tb.Skip("the Kubernetes rig is installed with micromamba")
	}
	tools, err := filepath.Abs(filepath.Join("..", "..", ".tools"))
	require.NoError(tb, err)
	k := &Kubernetes{tb: tb, dir: tb.TempDir()}
	k.env = slices.Concat(os.Environ(), []string{"TOOLS=" + tools}, freePorts(tb, "API_PORT", "STORE_PORT", "PEER_PORT"))
	require.NoError(tb, os.CopyFS(k.dir, scripts))
	harness.Output(tb, k.command("prepare"))

	harness.Start(tb, k.command("etcd"))
	k.StartAPIServer()
	harness.Start(tb, k.command("kube-scheduler"))
	harness.Start(tb, k.command("kube-controller-manager"))
	return k
}

// freePorts returns a setting for each name, with a port of its own.
func freePorts(tb testing.TB, names ...string) (settings []string) {
	tb.Helper()
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(tb, err)
		defer listener.Close()
		settings = append(settings, fmt.Sprintf("%s=%d", name, listener.Addr().(*net.TCPAddr).Port))
	}
	return settings
}

// KillAPIServer breaks every connection to the cluster.
func (k *Kubernetes) KillAPIServer() { k.apiServer.Kill() }

// StartAPIServer returns once it is ready.
func (k *Kubernetes) StartAPIServer() {
	k.tb.Helper()
	k.apiServer = harness.Start(k.tb, k.command("kube-apiserver"))
	k.Await("get", "--raw", "/readyz")
}

// Kubectl runs a command as the administrator. It must succeed.
func (k *Kubernetes) Kubectl(args ...string) string {
	k.tb.Helper()
	return strings.TrimSpace(harness.Output(k.tb, k.command("kubectl", args...)))
}

// Await repeats a kubectl command until it succeeds.
func (k *Kubernetes) Await(args ...string) {
	k.tb.Helper()
	harness.Await(k.tb, fmt.Sprint("kubectl can ", args), func() bool {
		require.False(k.tb, k.apiServer.Exited(), "the API server has stopped")
		if k.command("kubectl", args...).Run() == nil {
			return true
		}
		time.Sleep(500 * time.Millisecond) // Each try takes the CPU that the server needs.
		return false
	})
}

// Create makes the objects of a manifest.
func (k *Kubernetes) Create(manifest string) {
	k.tb.Helper()
	cmd := k.command("kubectl", "create", "--validate=false", "--filename", "-")
	cmd.Stdin = strings.NewReader("---\n" + manifest) // A leading brace would be taken for JSON.
	harness.Output(k.tb, cmd)
}

// Kubeconfig returns a file that has the rights of a service account, and no others.
func (k *Kubernetes) Kubeconfig(namespace, account string) string {
	k.tb.Helper()
	admin := k.Kubectl("config", "view", "--raw", "--output", "jsonpath={.users[0].user.token}")
	config := strings.Replace(k.Kubectl("config", "view", "--raw"), admin, k.Kubectl("create", "token", account, "--namespace", namespace), 1)
	file := filepath.Join(k.tb.TempDir(), "kubeconfig")
	require.NoError(k.tb, os.WriteFile(file, []byte(config), 0o600))
	return file
}

func (k *Kubernetes) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("bash", slices.Concat([]string{filepath.Join(k.dir, "kube.sh"), program, k.dir}, args)...)
	cmd.Env = k.env
	return cmd
}
