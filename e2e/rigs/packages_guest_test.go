//go:build e2e

package rigs_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/resource"
)

// services maps each unit to its user and its token.
var services = map[string]struct{ user, token string }{
	"fleetload":             {"fleetload", "/var/lib/fleetload/admin.token"},
	"fleetload-agent":       {"fleetload-agent", "/etc/fleetload/agent.token"},
	"fleetload-source@yarn": {"fleetload-source", "/etc/fleetload/source/yarn.token"},
}

func TestPackagesFromInstallToRemoval(t *testing.T) {
	old, next := makePackages(t, "VERSION=1.0.0~rc1", "ARCHES=amd64"), makePackages(t, "VERSION=1.0.0", "ARCHES=amd64")
	for _, format := range []struct{ name, install, remove string }{
		{"deb", "dpkg --install", "dpkg --remove"},
		{"rpm", "rpm --upgrade --nodeps", "rpm --erase"}, // Debian's rpm knows of no glibc.
	} {
		t.Run(format.name, func(t *testing.T) {
			n := node{rigs.StartGuest(t, filepath.Join(checkout(t), ".tools", "vm")), t}
			n.Put(filepath.Join(old, "*."+format.name), "old")
			n.Put(filepath.Join(next, "*."+format.name), "next")
			require.Equal(t, "cgroup2fs", n.Output("stat -fc %T /sys/fs/cgroup"))
			container := n.startWorkloads()

			n.Output(format.install + " old/*")
			assert.Empty(t, n.running(), "nothing listens until it is asked to")
			assert.Equal(t, "1048576", n.Output("systemctl restart systemd-sysctl; cat /proc/sys/vm/max_map_count"))
			n.Output(`
				printf 'advertise: node1\n' >>/etc/fleetload/fleetload.yaml
				printf 'labels: {type: guest}\n' >>/etc/fleetload/agent.yaml
				printf 'resource-manager: http://127.0.0.1:8088\n' >>/etc/fleetload/source/yarn.yaml
				systemctl enable --now fleetload
				fleetload token create --role agent | fleetload-agent join
				fleetload token create --role source >/etc/fleetload/source/yarn.token
				systemctl enable --now fleetload-source@yarn`)
			started := n.awaitWorkloads(container)
			n.checkServices("1.0.0~rc1")
			n.checkDevices()
			assert.False(t, n.Holds("systemctl is-active podman.socket"), "it was off")

			settings := n.Output("grep -r . /etc/fleetload | sort")
			from := time.Now()
			n.Output(format.install + " next/*")
			n.checkNoGap(from)
			n.checkServices("1.0.0")
			assert.Equal(t, settings, n.Output("grep -r . /etc/fleetload | sort"))
			assert.Equal(t, started, n.awaitWorkloads(container), "the container is still one job")

			// The owner gets in even if the advertised name no longer leads here.
			n.Output("sed -i /node1/d /etc/hosts; fleetload token create --role admin")

			n.Output(format.remove + " fleetload fleetload-agent")
			assert.Empty(t, n.running())
			assert.Empty(t, n.Output("find /usr /etc/systemd -name '*fleetload*'"))
			harness.Await(t, "the relay's sockets are gone", func() bool { return n.Output("find /run -maxdepth 1 -name 'fleetload*.sock'") == "" })
			n.Output("test -s /var/lib/fleetload/badger/MANIFEST; test -d /var/lib/fleetload-agent/node1")
			if format.name == "deb" {
				n.Output("dpkg --purge fleetload fleetload-agent; test -s /var/lib/fleetload/badger/MANIFEST")
				assert.Empty(t, n.Output("find /etc -path '/etc/fleetload*'"))
			}
		})
	}
}

// node is a guest that runs every service.
type node struct {
	*rigs.Guest
	t *testing.T
}

func ask[Out any](n node, args string) (out Out) {
	n.t.Helper()
	require.NoError(n.t, json.Unmarshal([]byte(n.Output("fleetload "+args+" --format json")), &out))
	return out
}

func (n node) running() string {
	return n.Output("ps --no-headers -o unit,args -C fleetload,fleetload-agent,exe || true")
}

// startWorkloads logs a user in and starts a container, whose id it returns. It also
// installs a driver, whose GPUs the container uses and whose tool makes the device file.
func (n node) startWorkloads() string {
	n.Put(filepath.Join(nvmltest.Build(n.t, nvmltest.Complete), "*.so.1"), "/usr/lib")
	return n.Output(`
		printf '#!/bin/sh\nmknod -m 666 /dev/nvidia0 c 195 0\n' | install /dev/stdin /usr/bin/nvidia-smi
		useradd ada
		systemctl unmask podman.socket podman.service
		systemd-run --quiet --uid ada --property PAMName=login sleep infinity
		mkdir -p box/usr && ln -s usr/bin usr/lib usr/lib64 box
		id=$(podman run --detach --network none --label fleetload.user=ada --cpus 0.25 --memory 64m --volume /usr:/usr:ro --rootfs $PWD/box sleep infinity)
		mkdir -p /run/systemd/system/fleetload-agent.service.d
		cat >/run/systemd/system/fleetload-agent.service.d/test.conf <<-EOF
			[Service]
			Environment=` + nvmltest.PIDEnv + `=$(podman inspect --format '{{.State.Pid}}' $id)
			ExecReload=-/bin/sh -c 'exec 3<>/dev/nvidia0'
		EOF
		echo $id`)
}

// awaitWorkloads returns when the container started, once the aggregator shows both workloads.
func (n node) awaitWorkloads(container string) (started time.Time) {
	n.t.Helper()
	harness.Await(n.t, "the user and the container are seen", func() bool {
		jobs := ask[[]api.Job](n, "jobs")
		i := slices.IndexFunc(jobs, func(j api.Job) bool { return j.Kind == "podman" && strings.Contains(j.Job, container[:12]) })
		if i < 0 || jobs[i].Resources[resource.GPU] == 0 || jobs[i].User == nil {
			return false
		}
		started = jobs[i].Started
		assert.Equal(n.t, "ada", *jobs[i].User, "the relay tells the agent whose it is")
		assert.Subset(n.t, jobs[i].Resources, resource.Vector{resource.CPU: 250, resource.Memory: 64 << 20, resource.GPU: 2000})
		return slices.ContainsFunc(jobs, func(j api.Job) bool { return j.Kind == "user" && j.User != nil && *j.User == "ada" })
	})
	assert.Equal(n.t, map[string]string{"type": "guest"}, ask[[]api.Node](n, "nodes")[0].Labels)
	// An emulated guest can be too slow to read its disks in time for any one snapshot.
	harness.Await(n.t, "the sandbox's read-only mounts do not hide the disk", func() bool {
		return ask[[]api.Node](n, "nodes")[0].Capacity[resource.Disk] > 0
	})
	return started
}

// checkServices checks that each service runs a version, unprivileged, feeds its watchdog and has its token to itself.
func (n node) checkServices(version string) {
	n.t.Helper()
	for unit, service := range services {
		show := func(property string) string {
			return fmt.Sprintf("$(systemctl show --value --property %s %s)", property, unit)
		}
		process := "/proc/" + show("MainPID")
		assert.True(n.t, strings.HasSuffix(n.Output(process+"/exe --version"), " version "+version), unit)
		assert.Equal(n.t, service.user+" CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2 0 enabled",
			n.Output(fmt.Sprintf("echo $(stat -c %%U %s) $(grep -E '^(CapBnd|NoNewPrivs|Seccomp):' %[1]s/status) %s %s", process, show("NRestarts"), show("UnitFileState"))))
		assert.Equal(n.t, service.user+" 600", n.Output("stat -c '%U %a' "+service.token))
		harness.Await(n.t, unit+" feeds its watchdog", func() bool {
			time.Sleep(time.Second)
			return n.Holds("test " + show("WatchdogTimestampMonotonic") + " -gt $((" + show("ActiveEnterTimestampMonotonic") + " + 10000000))")
		})
		n.t.Log(n.Output("systemd-analyze security " + unit + " | tail -1"))
	}
}

// checkDevices opens a GPU from within the agent's sandbox. With no module loaded,
// the kernel's answer differs from those for a missing file and for a forbidden one.
func (n node) checkDevices() {
	n.t.Helper()
	assert.Contains(n.t, n.Output("systemctl reload fleetload-agent; journalctl --sync; journalctl --grep /dev/nvidia0"), "No such device or address")
}

// checkNoGap checks that snapshots cover all the time from before a moment until now.
func (n node) checkNoGap(from time.Time) {
	n.t.Helper()
	from, to := from.Add(-10*time.Second), time.Now()
	harness.Await(n.t, "the upgraded agent reports", func() bool {
		time.Sleep(time.Second)
		return ask[[]api.Node](n, "nodes")[0].LastSeen.After(to.Add(10 * time.Second))
	})
	assert.Zero(n.t, ask[[]api.Node](n, "nodes")[0].Missing)
	steps := ask[[]api.Point](n, fmt.Sprintf("history node1 --step 5s --from %s --to %s", from.Format(time.RFC3339), to.Format(time.RFC3339)))
	require.NotEmpty(n.t, steps)
	assert.WithinDuration(n.t, from, steps[0].Time, time.Second)
	for _, step := range steps {
		if assert.NotNil(n.t, step.Coverage, "at %s", step.Time) {
			assert.InDelta(n.t, 1, *step.Coverage, 0.01, "at %s", step.Time)
		}
	}
}
