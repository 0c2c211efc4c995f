package container

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/account"
	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const passwd = `root:x:0:0::/root:
www:x:33:33::/var/www:
ada:x:1000:1000::/home/ada:
bob:x:1001:1001::/nfs/users/bob:
nobody:x:65534:65534::/:
`

// node is a made-up machine with a Reader on it.
type node struct {
	*Reader
	t testing.TB
}

func newNode(t testing.TB) node {
	root, err := os.MkdirTemp("", "") // A socket's path must be short.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	treetest.Write(t, root, treetest.Files{"etc/passwd": passwd})
	return node{NewReader(root, KubeletSocket, account.New(root)), t}
}

func (n node) serve(socket string, handler http.HandlerFunc) {
	path := filepath.Join(n.root, socket)
	require.NoError(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.Listen("unix", path)
	require.NoError(n.t, err)
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(socket != KubeletSocket)
	server.Protocols.SetUnencryptedHTTP2(socket == KubeletSocket)
	go server.Serve(listener) //nolint:errcheck // It ends when closed.
	n.t.Cleanup(func() { server.Close() })
}

// describe takes workloads as ID or ID@UID, and returns the facts of those and of the collector.
func (n node) describe(ctx context.Context, workloads ...string) (map[string]snapshot.Facts, []gpu.Assignment) {
	var items []snapshot.Item
	for _, w := range workloads {
		id, uid, _ := strings.Cut(w, "@")
		items = append(items, snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: id}, Facts: snapshot.Facts{User: uid}})
	}
	items, assigned := n.Describe(ctx, items)
	facts := map[string]snapshot.Facts{}
	for _, item := range items {
		facts[item.ID] = item.Facts
	}
	return facts, assigned
}

func replies(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if reply, ok := byPath[r.URL.Path]; ok {
			_, _ = io.WriteString(w, reply)
		} else {
			http.NotFound(w, r)
		}
	}
}

func TestEnginesAreAskedOnce(t *testing.T) {
	n := newNode(t)
	var requests atomic.Int32
	docker := replies(map[string]string{
		"/containers/a/json": `{"Name": "/train", "Image": "sha256:1", "Config": {"User": "1001", "Labels": {"team": "vision"}},
			"HostConfig": {"DeviceRequests": [{"Count": -1, "Capabilities": [["gpu"]]}]}}`,
		"/containers/b/json":    `{"Name": "/orphan", "Image": "sha256:2", "Config": {"User": "1001"}}`,
		"/images/sha256:1/json": `{}`,
	})
	n.serve("run/docker.sock", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		docker(w, r)
	})
	n.serve("run/user/1000/podman/podman.sock", replies(map[string]string{
		"/containers/d/json": `{"Name": "/own", "Image": "3", "Config": {"Labels": {"fleetload.user": "bob"}}}`,
	}))

	for range 2 {
		facts, assigned := n.describe(t.Context(), "docker/a", "docker/b", "docker/c", "podman/d@1000", "docker/e@1001", "slurm/1")
		assert.Equal(t, map[string]snapshot.Facts{
			"docker/a": {Name: "train", User: "bob", Labels: map[string]string{"team": "vision"}},
			"docker/b": {Name: "orphan", Labels: map[string]string{}},
			"docker/c": {},
			"podman/d": {Name: "own", User: "1000", Labels: map[string]string{"fleetload.user": "bob"}},
			"docker/e": {User: "1001"},
			"slurm/1":  {},

			snapshot.ContainerCollector: {},
		}, facts)
		assert.Equal(t, []gpu.Assignment{{Workload: "docker/a", Device: "all"}}, assigned)
		assert.EqualValues(t, 5, requests.Load())
	}
	facts, _ := n.describe(t.Context(), "slurm/1")
	assert.NotContains(t, facts, snapshot.ContainerCollector)
}

func TestAFailingEngineSaysWhyAndLosesNothing(t *testing.T) {
	for want, reply := range map[string]string{
		"the packaged service": "", "invalid character": "<html>", "more than 4194304 bytes": strings.Repeat(" ", 2*maxReplyBytes),
	} {
		n := newNode(t)
		if reply != "" {
			n.serve("run/docker.sock", replies(map[string]string{"/containers/a/json": reply}))
		}
		a, _ := n.authorityOf(&snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: "docker/a"}})
		a.known.Learn("a", description{name: "known", owner: "ada"}, -time.Second)

		facts, _ := n.describe(t.Context(), "docker/a", "docker/b")
		assert.Equal(t, snapshot.Facts{Name: "known", User: "ada"}, facts["docker/a"])
		assert.Equal(t, snapshot.Failed, facts[snapshot.ContainerCollector].State)
		assert.Contains(t, facts[snapshot.ContainerCollector].Detail, want)
	}
}

func TestAHungEngineHoldsUpNoOther(t *testing.T) {
	n, hung := newNode(t), make(chan struct{})
	reply := replies(map[string]string{"/containers/a/json": `{"Name": "/named", "Image": "1"}`})
	n.serve("run/podman/podman.sock", reply)
	n.serve("run/docker.sock", func(w http.ResponseWriter, r *http.Request) {
		<-hung
		reply(w, r)
	})
	describeUntil := func(id string) (facts map[string]snapshot.Facts) {
		require.Eventually(t, func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			facts, _ = n.describe(ctx, "docker/a", "podman/a")
			return facts[id].Name == "named"
		}, time.Minute, time.Millisecond)
		return facts
	}
	assert.Equal(t, snapshot.Stuck, describeUntil("podman/a")[snapshot.ContainerCollector].State)
	close(hung)
	assert.Equal(t, snapshot.OK, describeUntil("docker/a")[snapshot.ContainerCollector].State)
}

func TestAContainerEndedByAnOOMKillIsListedOnceMore(t *testing.T) {
	n := newNode(t)
	n.serve("run/docker.sock", replies(map[string]string{
		"/containers/a/json": `{"Name": "/greedy", "Image": "1"}`,
		"/events":            `{"Actor": {"ID": "a"}}` + "\n" + `{"Actor": {"ID": "unseen"}}`,
	}))
	n.describe(t.Context(), "docker/a", "docker/b")

	items, _ := n.Describe(t.Context(), nil)
	workloads := treetest.OfKind(t, items, snapshot.Workload)
	assert.Len(t, workloads, 1)
	assert.Equal(t, "greedy", workloads["docker/a"].Name)
	assert.Equal(t, treetest.Values{snapshot.WorkloadOOMKills: 1}, treetest.ValuesOf(workloads["docker/a"]))

	items, _ = n.Describe(t.Context(), nil)
	assert.Empty(t, items)
}

func inspected(t testing.TB, text string) (i *inspection) {
	require.NoError(t, json.Unmarshal([]byte("{"+text+"}"), &i))
	return i
}

func TestOwners(t *testing.T) {
	users, image := newNode(t).users, inspected(t, `"Config": {"User": "1000", "Labels": {"fleetload.user": "ada"}}`)
	bind := func(source string, writable bool) string {
		return fmt.Sprintf(`{"Type": "bind", "Source": %q, "RW": %t}`, source, writable)
	}
	mounts := func(list ...string) string { return `"Mounts": [` + strings.Join(list, ",") + `]` }
	for text, want := range map[string]string{
		``: "",
		`"Config": {"User": "1001", "Labels": {"fleetload.user": "ci"}}`:  "ci",
		`"Config": {"Labels": {"fleetload.user": "root"}}`:                "",
		`"Config": {"Labels": {"fleetload.user": "00"}}`:                  "",
		`"Config": {"Labels": {"fleetload.user": "ada"}}`:                 "ada",
		`"Config": {"User": "1001", "Labels": {"fleetload.user": "ada"}}`: "bob",
		`"Config": {"Labels": {"fleetload.user": "$USER"}}`:               "",

		`"Config": {"User": "1001:1001"}`: "bob",
		`"Config": {"User": "1000"}`:      "", // The image's own.
		`"Config": {"User": "ada"}`:       "",
		`"Config": {"User": "0"}`:         "",
		`"Config": {"User": "65534"}`:     "",
		`"Config": {"User": "4242"}`:      "",

		`"Config": {"Labels": {"com.docker.compose.project.working_dir": "/home/ada/app"}}`: "ada",

		mounts(bind("/nfs/users/bob/runs", true), bind("/data", true)): "bob",
		mounts(bind("/home/ada", true), bind("/nfs/users/bob", false)): "ada",
		mounts(bind("/home/ada", true), bind("/nfs/users/bob", true)):  "",
		mounts(bind("/data/ada", true), bind("/var/www", true)):        "",
		mounts(bind("/root/x", true), bind("/", true)):                 "",
	} {
		assert.Equal(t, want, ownerOf(inspected(t, text), image, users), text)
	}
}

func TestWaysToAskForGPUs(t *testing.T) {
	image := inspected(t, `"Config": {"Env": ["NVIDIA_VISIBLE_DEVICES=all"]}`)
	request := func(fields string) string { return `"HostConfig": {"DeviceRequests": [{` + fields + `}]}` }
	variable := func(runtime, value string) string {
		return fmt.Sprintf(`"HostConfig": {"Runtime": %q}, "Config": {"Env": ["A=b", "NVIDIA_VISIBLE_DEVICES=%s"]}`, runtime, value)
	}
	for text, want := range map[string]string{
		request(`"Count": 2, "Capabilities": [["compute", "gpu"]]`):                    "0 1",
		request(`"Driver": "nvidia", "DeviceIDs": ["GPU-a", "1:0"]`):                   "GPU-a 1:0",
		request(`"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=3", "amd.com/gpu=0"]`): "3",
		request(`"Driver": "amd", "Count": -1, "Capabilities": [["gpu"]]`):             "",
		request(`"Count": -1, "Capabilities": [["tpu"]]`):                              "",

		`"HostConfig": {"Devices": [{"PathOnHost": "/dev/fuse"}, {"PathOnHost": "/dev/nvidia1"}]}`: "/dev/nvidia1",

		variable("nvidia", "0,2"): "0 2",
		variable("nvidia", "all"): "", // The image's own.
		variable("runc", "0"):     "",
	} {
		assert.Equal(t, want, strings.Join(devicesOf(inspected(t, text), image), " "), text)
	}
}

func TestLabelsAreFewAndHoldNoSecrets(t *testing.T) {
	ofImage := map[string]string{}
	for i := range 100 {
		ofImage[fmt.Sprintf("image%03d", i)] = "inherited"
	}
	all := map[string]string{
		"team.example.org/name": "Computer Vision", "RUN": "podman run --privileged IMAGE", "env": "TOKEN=abc",
		"auth": "ada:$apr1$x", "db": "postgres://ada:secret@db", "essay": strings.Repeat("x", 129),
	}
	maps.Copy(all, ofImage)
	chosen := chooseLabels(all, ofImage)
	assert.LessOrEqual(t, (&snapshot.Facts{Labels: chosen}).TagBytes(), maxLabelBytes)
	assert.Contains(t, chosen, "image000")
	maps.DeleteFunc(chosen, func(key, _ string) bool { return ofImage[key] != "" })
	assert.Equal(t, map[string]string{"team.example.org/name": "Computer Vision"}, chosen)
}

func FuzzInspection(f *testing.F) {
	f.Add(`{"Name": "/a", "Config": {"User": "1000:1", "Labels": {"a": "b"}}, "Mounts": [{"Type": "bind", "Source": "/home/ada", "RW": true}],
		"HostConfig": {"DeviceRequests": [{"Driver": "nvidia", "Count": 999999999999}]}}`)
	users := newNode(f).users
	f.Fuzz(func(t *testing.T, text string) {
		var c inspection
		if json.Unmarshal([]byte(text), &c) != nil {
			return
		}
		d := describe(&c, &inspection{}, users)
		require.NotEqual(t, "root", d.owner)
		require.LessOrEqual(t, len(d.gpus), maxDevices)
		require.LessOrEqual(t, (&snapshot.Facts{Name: d.name, Labels: d.labels}).TagBytes(), maxNameBytes+maxLabelBytes)
	})
}
