package bench

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	kubePods    = 100_000
	podsPerNode = 20
	podsPerJob  = 10
)

// kubeServer stands in for an API server, since a real one with this many pods needs a larger machine.
// It speaks the same protobuf, from files that are written beforehand, so that serving costs little.
type kubeServer struct {
	b      *testing.B
	dir    string
	began  metav1.Time
	events chan []byte
}

func serveKube(b *testing.B) (_ *kubeServer, address string) {
	k := &kubeServer{b: b, dir: b.TempDir(), began: metav1.NewTime(time.Now().Add(-time.Hour)), events: make(chan []byte)}
	k.write("kube-system", &corev1.Namespace{TypeMeta: coreKind("Namespace"), ObjectMeta: metav1.ObjectMeta{UID: "bench"}})
	k.write("resourcequotas", &corev1.ResourceQuotaList{TypeMeta: coreKind("ResourceQuotaList")})
	writePages(k, "nodes", kubePods/podsPerNode, kubeNode, func(meta metav1.ListMeta, items []corev1.Node) runtime.Object {
		return &corev1.NodeList{TypeMeta: coreKind("NodeList"), ListMeta: meta, Items: items}
	})
	writePages(k, "jobs", kubePods/podsPerJob, k.job, func(meta metav1.ListMeta, items []batchv1.Job) runtime.Object {
		return &batchv1.JobList{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}, ListMeta: meta, Items: items}
	})
	writePages(k, "pods", kubePods, k.pod, func(meta metav1.ListMeta, items []corev1.Pod) runtime.Object {
		return &corev1.PodList{TypeMeta: coreKind("PodList"), ListMeta: meta, Items: items}
	})
	server := httptest.NewServer(k)
	b.Cleanup(server.Close)
	return k, server.URL
}

func (k *kubeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	kind := path.Base(r.URL.Path)
	if !r.URL.Query().Has("watch") {
		http.ServeFile(w, r, filepath.Join(k.dir, kind+r.URL.Query().Get("continue")))
		return
	}
	for events := map[string]chan []byte{"pods": k.events}[kind]; ; {
		w.(http.Flusher).Flush()
		select {
		case data := <-events:
			_, _ = w.Write(data) // The source may have stopped.
		case <-r.Context().Done():
			return
		}
	}
}

func writePages[T any](k *kubeServer, kind string, count int, item func(int) T, list func(metav1.ListMeta, []T) runtime.Object) {
	const pageSize = 500
	for from, name := 0, kind; from < count; from += pageSize {
		var items []T
		for i := from; i < min(from+pageSize, count); i++ {
			items = append(items, item(i))
		}
		var meta metav1.ListMeta
		if from+pageSize < count {
			meta.Continue = strconv.Itoa(from + pageSize)
		}
		k.write(name, list(meta, items))
		name = kind + meta.Continue
	}
}

func (k *kubeServer) write(name string, o runtime.Object) {
	require.NoError(k.b, os.WriteFile(filepath.Join(k.dir, name), k.encode(o), 0o600))
}

func (k *kubeServer) encode(o runtime.Object) []byte {
	data, err := runtime.Encode(protobuf.NewSerializer(nil, nil), o)
	require.NoError(k.b, err)
	return data
}

// appendEvent adds a frame of a watch.
func (k *kubeServer) appendEvent(frames []byte, kind watch.EventType, pod corev1.Pod) []byte {
	pod.TypeMeta = coreKind("Pod")
	data, err := (&metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: k.encode(&pod)}}).Marshal()
	require.NoError(k.b, err)
	return append(binary.BigEndian.AppendUint32(frames, uint32(len(data))), data...)
}

func coreKind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func kubeResources(cores, gpus int64) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *apiresource.NewQuantity(cores, apiresource.DecimalSI),
		corev1.ResourceMemory: *apiresource.NewQuantity(cores<<32, apiresource.BinarySI),
	}
	if gpus > 0 {
		list["nvidia.com/gpu"] = *apiresource.NewQuantity(gpus, apiresource.DecimalSI)
	}
	return list
}

func kubeNode(i int) corev1.Node {
	name := fmt.Sprint("node", i)
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"nvidia.com/gpu.product": "H100"}},
		Status:     corev1.NodeStatus{Allocatable: kubeResources(128, 8)},
	}
}

func (k *kubeServer) meta(kind string, i, job int) metav1.ObjectMeta {
	fields := &metav1.FieldsV1{}
	require.NoError(k.b, fields.UnmarshalJSON([]byte(`{`+strings.Repeat(`"f:field":{},`, 90)+`".":{}}`)))
	return metav1.ObjectMeta{
		Name: fmt.Sprint(kind, "-", i), Namespace: fmt.Sprint("team", job%100), CreationTimestamp: k.began,
		UID:    types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", i, kind)),
		Labels: map[string]string{"user": fmt.Sprint("user", job%500), "app": "train", "batch.kubernetes.io/job-name": fmt.Sprint("job-", job)},
		ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "kube-controller-manager", Time: &k.began, FieldsV1: fields},
			{Manager: "kubelet", Subresource: "status", Time: &k.began, FieldsV1: fields},
		},
	}
}

func (k *kubeServer) job(i int) batchv1.Job {
	return batchv1.Job{ObjectMeta: k.meta("job", i, i), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: k.pod(i * podsPerJob).Spec}}}
}

// pod is a running pod of a Job, of about 4 KB, with the fields that a kubelet and admission add. One in four has a GPU.
func (k *kubeServer) pod(i int) corev1.Pod {
	job := k.meta("job", i%kubePods/podsPerJob, 0)
	list := kubeResources(2, int64(i%4/3))
	resources := corev1.ResourceRequirements{Requests: list, Limits: list}
	main := corev1.Container{
		Name: "main", Image: "registry.example/train:1.0", Command: []string{"python", "train.py"}, Resources: resources,
		VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "api", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}},
	}
	for n := range 10 {
		main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: "a value of ordinary length"})
	}
	pod := corev1.Pod{
		ObjectMeta: k.meta("pod", i, i%kubePods/podsPerJob),
		Spec: corev1.PodSpec{
			NodeName: fmt.Sprint("node", i%kubePods/podsPerNode), Containers: []corev1.Container{main},
			Volumes:     []corev1.Volume{{Name: "data"}, {Name: "api"}},
			Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeNotReady}, {Key: corev1.TaintNodeUnreachable}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &k.began, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", Image: main.Image, ContainerID: fmt.Sprintf("containerd://%064x", i), AllocatedResources: list, Resources: &resources,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: k.began}},
		}}},
	}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID, Controller: new(true)}}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: k.began})
	}
	return pod
}
