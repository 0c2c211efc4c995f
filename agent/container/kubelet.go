package container

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/agent/gpu"
)

// KubeletSocket is where a kubelet usually serves its pod-resources API.
const KubeletSocket = "/var/lib/kubelet/pod-resources/kubelet.sock"

// podLogsDir has a folder NAMESPACE_NAME_UID for each pod. Nothing else on the
// node joins the names that the API gives to the UIDs in cgroups.
const podLogsDir = "/var/log/pods"

// The field numbers of k8s.io/kubelet/pkg/apis/podresources/v1/api.proto.
const (
	listPods           = 1
	podName            = 1
	podNamespace       = 2
	podContainers      = 3
	containerDevices   = 2
	allocatableDevices = 1
	devicesResource    = 1
	devicesIDs         = 2
)

var errNoLogs = errors.New("a pod has no folder in " + podLogsDir + " yet")

type kubelet struct {
	socket
	logs string
}

func newKubelet(socketPath, logs string) kubelet {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return kubelet{newSocket(&protocols, socketPath), logs}
}

// lookUp is asked only about pods that have processes. So neither the finished
// pods that some kubelets list, nor the logs of a namesake, can mislead it.
func (k kubelet) lookUp(uids []string, report func(string, description)) {
	names, namesErr := podNames(k.logs)
	devices, devicesErr := k.assignments()
	for _, uid := range uids {
		d := description{name: names[uid], gpus: devices[names[uid]], err: cmp.Or(namesErr, devicesErr)}
		if d.name == "" {
			d.err = cmp.Or(d.err, errNoLogs)
		}
		report(uid, d)
	}
}

// podNames returns NAMESPACE/NAME by UID.
func podNames(logs string) (map[string]string, error) {
	folders, err := os.ReadDir(logs)
	names := make(map[string]string, len(folders))
	for _, folder := range folders {
		if parts := strings.Split(folder.Name(), "_"); len(parts) == 3 {
			names[parts[2]] = parts[0] + "/" + parts[1]
		}
	}
	return names, err
}

// assignments returns each pod's GPUs by NAMESPACE/NAME.
func (k kubelet) assignments() (map[string][]gpu.Assignment, error) {
	list, err := k.call("/v1.PodResourcesLister/List")
	if err != nil {
		return nil, err
	}
	allocatable, err := k.call("/v1.PodResourcesLister/GetAllocatableResources")
	if err != nil {
		return nil, err
	}
	return parseAssignments(list, allocatable)
}

func parseAssignments(list, allocatable []byte) (map[string][]gpu.Assignment, error) {
	var d decoder
	// The kubelet leaves unhealthy devices out of the second reply, even if they are in use.
	all := gpuIDs(&d, d.fields(allocatable, allocatableDevices))
	byPod := map[string][]string{}
	for _, pod := range d.fields(list, listPods) {
		name := d.text(pod, podNamespace) + "/" + d.text(pod, podName)
		for _, container := range d.fields(pod, podContainers) {
			ids := gpuIDs(&d, d.fields(container, containerDevices))
			byPod[name], all = append(byPod[name], ids...), append(all, ids...)
		}
	}
	if d.err != nil {
		return nil, fmt.Errorf("decode the reply: %w", d.err)
	}

	replicas := map[string]int{}
	for _, id := range distinct(all) {
		if device, isReplica := parseDeviceID(id); isReplica {
			replicas[device]++
		}
	}
	assigned := map[string][]gpu.Assignment{}
	for name, ids := range byPod {
		for _, id := range distinct(ids) { // An init container's devices are used again.
			device, _ := parseDeviceID(id)
			assigned[name] = append(assigned[name], gpu.Assignment{Device: device, Replicas: replicas[device]})
		}
	}
	return assigned, nil
}

// gpuIDs returns the ids of the NVIDIA devices in some ContainerDevices messages.
func gpuIDs(d *decoder, groups [][]byte) (ids []string) {
	for _, group := range groups {
		if strings.HasPrefix(d.text(group, devicesResource), "nvidia.com/") {
			for _, id := range d.fields(group, devicesIDs) {
				ids = append(ids, string(id))
			}
		}
	}
	return ids
}

// parseDeviceID reads UUID and UUID::REPLICA, which NVIDIA's device plugin
// writes, and GKE's nvidia0 and nvidia0/vgpu1.
func parseDeviceID(id string) (device string, isReplica bool) {
	if strings.HasPrefix(id, "nvidia") {
		device, _, isReplica = strings.Cut(id, "/vgpu")
		return "/dev/" + device, isReplica
	}
	device, _, isReplica = strings.Cut(id, "::")
	return device, isReplica
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}
