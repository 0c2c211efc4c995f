//go:build e2e

package rigs_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/token"
)

func checkout(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs("../..")
	require.NoError(t, err)
	return dir
}

// makePackages runs `make packages` with variables, and returns the folder that it filled.
func makePackages(t *testing.T, variables ...string) string {
	t.Helper()
	dist := t.TempDir()
	printed(t, "make", append([]string{"-C", checkout(t), "packages", "DIST=" + dist}, variables...)...)
	return dist
}

func printed(t *testing.T, program string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(harness.Output(t, exec.Command(program, args...)))
}

// need installs Debian packages.
func need(t *testing.T, packages ...string) {
	t.Helper()
	printed(t, "bash", append([]string{"-c", `source box.sh && install_packages "$@"`, "bash"}, packages...)...)
}

func glob(t *testing.T, dir, pattern string, count int) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, paths, count, pattern)
	return paths
}

// unpack returns the folder of programs that the debs of an architecture install.
func unpack(t *testing.T, dist, arch string) string {
	t.Helper()
	root := t.TempDir()
	for _, deb := range glob(t, dist, "*_"+arch+".deb", 2) {
		printed(t, "dpkg-deb", "--extract", deb, root)
	}
	return filepath.Join(root, "usr", "bin")
}

// checkMainJob has the programs in a folder, each run by a launcher if one is given, report this machine.
func checkMainJob(t *testing.T, bin string, launcher ...string) {
	t.Helper()
	dir := t.TempDir()
	command := func(program string, args ...string) *exec.Cmd {
		args = slices.Concat(launcher, []string{filepath.Join(bin, program)}, args)
		cmd := exec.Command(args[0], args[1:]...)
		// With more processors the agent would execute itself again, without the launcher.
		cmd.Dir, cmd.Env = dir, []string{"GOMAXPROCS=1", "XDG_CONFIG_HOME=" + dir, "XDG_STATE_HOME=" + dir}
		return cmd
	}
	server := harness.Start(t, command("fleetload", "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"))
	harness.Await(t, "the aggregator is ready", func() bool { return strings.Contains(server.Log(), `"ready"`) })
	admin, err := token.ReadFile(filepath.Join(dir, "fleetload", api.OwnerTokenFile))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(harness.Output(t, command("fleetload", "token", "create", "--role", "agent"))), 0o600))
	agent := harness.Start(t, command("fleetload-agent", "run", "--token-file", "token", "--interval", "500ms"))

	client := api.NewClient(admin)
	defer client.Close()
	harness.Await(t, "the node has a CPU load", func() bool {
		nodes, err := api.ListNodes.Call(t.Context(), client, api.NodesInput{})
		require.NoError(t, err)
		if len(nodes) == 0 {
			return false
		}
		_, known := nodes[0].Load.Get(load.CPU)
		return known
	})
	agent.Stop()
	server.Stop()
}

func TestPackagesPassLintianAndRunOnAnOldGlibc(t *testing.T) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("the compilers for an old glibc come from micromamba")
	}
	need(t, "lintian", "qemu-user", "rpm")
	dist := makePackages(t)
	printed(t, "lintian", append([]string{"--allow-root", "--fail-on", "error"}, glob(t, dist, "*.deb", 4)...)...)

	for arch, machine := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
		t.Run(arch, func(t *testing.T) {
			bin := unpack(t, dist, arch)
			agent, err := elf.Open(filepath.Join(bin, "fleetload-agent"))
			require.NoError(t, err)
			defer agent.Close()
			for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
				paths, err := agent.DynString(tag)
				require.NoError(t, err)
				assert.Empty(t, paths)
			}
			assert.Regexp(t, `(?m)^glibc >= 2\.(17|3\.3)$`, printed(t, "rpm", "--query", "--requires", glob(t, dist, "fleetload-agent*."+machine+".rpm", 1)[0]))

			// The compiler came with glibc 2.17 itself.
			sysroot := filepath.Join(checkout(t), ".tools", "gcc-"+arch, machine+"-conda-linux-gnu", "sysroot")
			checkMainJob(t, bin, "/usr/bin/qemu-"+machine, "-L", sysroot, "-E", "LD_LIBRARY_PATH="+filepath.Join(sysroot, "lib64"))
		})
	}
}

func TestPackagesFromTheHostsCompilerDeclareItsGlibc(t *testing.T) {
	need(t, "rpm")
	dist := makePackages(t, "CC=cc")
	glob(t, dist, "*", 4)
	bin := unpack(t, dist, runtime.GOARCH)
	glibc := printed(t, "sh", "-c", `objdump -T "$0" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1`, filepath.Join(bin, "fleetload-agent"))
	assert.Equal(t, "libc6 (>= "+glibc+")", printed(t, "dpkg-deb", "--field", glob(t, dist, "fleetload-agent*.deb", 1)[0], "Depends"))
	assert.Contains(t, printed(t, "rpm", "--query", "--requires", glob(t, dist, "fleetload-agent*.rpm", 1)[0]), "glibc >= "+glibc+"\n")
	checkMainJob(t, bin)
}

func TestPackageFreeInstallWithMake(t *testing.T) {
	root := t.TempDir()
	printed(t, "make", "-C", checkout(t), "install", "DESTDIR="+root, "PREFIX=/opt/x", "VERSION=1.2.3")
	bin := filepath.Join(root, "opt/x/bin")
	assert.Equal(t, "fleetload version 1.2.3", printed(t, filepath.Join(bin, "fleetload"), "--version"))
	checkMainJob(t, bin)
}

// Git serves the module's URL from this checkout's last commit, and Go's own cache serves the libraries.
func TestPackageFreeInstallWithGo(t *testing.T) {
	const module = "github.com/fleetload/fleetload"
	printed(t, "go", "mod", "download")
	bin, commit := t.TempDir(), printed(t, "git", "rev-parse", "HEAD")
	env := append(os.Environ(), "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath",
		"GOPROXY=file://"+printed(t, "go", "env", "GOMODCACHE")+"/cache/download", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY="+module,
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+checkout(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	for program, cgo := range map[string]string{"aggregator/cmd/fleetload": "0", "agent/cmd/fleetload-agent": "1"} {
		install := exec.Command("go", "install", module+"/"+program+"@"+commit)
		install.Dir, install.Env = t.TempDir(), append(slices.Clone(env), "CGO_ENABLED="+cgo)
		harness.Output(t, install)
	}
	assert.Regexp(t, `^fleetload-agent version \d+\.\d+\.\d+`, printed(t, filepath.Join(bin, "fleetload-agent"), "--version"))
	checkMainJob(t, bin)
}
