package container

import (
	"encoding/binary"
	"io"
	"net/http"
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// recorded returns a reply as encoded by k8s.io/kubelet v0.37.2. Beside each is its text form.
func recorded(t testing.TB, method string) []byte {
	message, err := os.ReadFile("testdata/" + method + ".pb")
	assert.NoError(t, err)
	return message
}

func newKubernetesNode(t *testing.T, handler http.HandlerFunc) node {
	n := newNode(t)
	logs := treetest.Files{}
	for _, folder := range []string{"ml_train_1", "ml_train_0", "ml_notebook_2", "ml_slice_3", "web_shop_4", "ml_gke_5", "ml_finished_6"} {
		logs[path.Join(podLogsDir, folder, "0.log")] = ""
	}
	treetest.Write(t, n.root, logs)
	n.serve(KubeletSocket, handler)
	return n
}

func TestPodsGetTheirNamesAndDevices(t *testing.T) {
	n := newKubernetesNode(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		assert.Equal(t, make([]byte, grpcPrefixBytes), request)
		message := recorded(t, path.Base(r.URL.Path))
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
		w.Header().Set("Grpc-Status", "0")
	})
	facts, assigned := n.describe(t.Context(), "kubernetes/1", "kubernetes/2", "kubernetes/3", "kubernetes/4", "kubernetes/5")
	assert.Zero(t, facts[snapshot.ContainerCollector])
	assert.Equal(t, snapshot.Facts{Name: "web/shop"}, facts["kubernetes/4"])
	assert.Equal(t, []gpu.Assignment{
		{Workload: "kubernetes/1", Device: "GPU-a"},
		{Workload: "kubernetes/1", Device: "GPU-b"},
		{Workload: "kubernetes/2", Device: "GPU-c", Replicas: 4},
		{Workload: "kubernetes/3", Device: "MIG-d"},
		{Workload: "kubernetes/5", Device: "/dev/nvidia4", Replicas: 2},
	}, assigned)
}

func TestAKubeletThatRefuses(t *testing.T) {
	n := newKubernetesNode(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Grpc-Status", "8")
		w.Header().Set("Grpc-Message", "rejected by rate limit")
	})
	facts, assigned := n.describe(t.Context(), "kubernetes/1")
	assert.Equal(t, "ml/train", facts["kubernetes/1"].Name)
	assert.Contains(t, facts[snapshot.ContainerCollector].Detail, "rejected by rate limit")
	assert.Empty(t, assigned)

	list := recorded(t, "List")
	_, err := parseAssignments(list[:len(list)-1], nil)
	require.Error(t, err)
}

func FuzzAssignments(f *testing.F) {
	f.Add(recorded(f, "List"), recorded(f, "GetAllocatableResources"))
	f.Fuzz(func(t *testing.T, list, allocatable []byte) {
		if message, err := unframe(list); err == nil {
			list = message
		}
		byPod, _ := parseAssignments(list, allocatable)
		for _, assigned := range byPod {
			for _, a := range assigned {
				require.LessOrEqual(t, a.Replicas, len(list)+len(allocatable))
			}
		}
	})
}
