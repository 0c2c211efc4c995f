//go:build e2e

package rigs_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/source/kubernetes"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// kube is a control plane with the shipped manifests, and the source's rights from them.
type kube struct {
	*rigs.Kubernetes
	kubeconfig string
}

func startKube(t *testing.T) kube {
	k := rigs.StartKubernetes(t)
	k.Kubectl("apply", "--kustomize", "../../packaging/kubernetes", "--validate=strict", "--warnings-as-errors")
	return kube{k, k.Kubeconfig("fleetload", "fleetload-source")}
}

func TestKubernetesAdmitsTheManifestsPods(t *testing.T) {
	k := startKube(t)
	k.Create(`{apiVersion: v1, kind: Node, metadata: {name: empty, labels: {kubernetes.io/os: linux}}}`)
	var commands []string
	harness.Await(t, "a pod of each kind is admitted", func() bool {
		commands = strings.Split(k.Kubectl("get", "pods", "-n", "fleetload", "-o", `jsonpath={range .items[*]}{.spec.containers[0].command[*]}{"\n"}{end}`), "\n")
		return len(commands) == 3
	})
	for _, command := range commands {
		words := strings.Fields(command)
		assert.Contains(t, harness.Output(t, harness.Command(t, words[0], append(words[1:], "--help")...)), "Usage", "its flags exist")
	}
}

func TestKubernetesClaimsQueuesAndEvictions(t *testing.T) {
	k := startKube(t)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	open := kubernetes.Flags(flags)
	require.NoError(t, flags.Set("kubeconfig", k.kubeconfig))
	scheduler, err := open()
	require.NoError(t, err)
	defer scheduler.(io.Closer).Close()
	var batch record.Batch
	await := func(name string, condition func(record.Allocation) bool) (found record.Allocation) {
		t.Helper()
		harness.Await(t, name+" is as expected", func() bool {
			batch, err = scheduler.Poll(t.Context(), time.Time{})
			require.NoError(t, err)
			return slices.ContainsFunc(batch.Allocations, func(a record.Allocation) bool {
				found = a
				return strings.HasPrefix(a.Name, name) && condition(a)
			})
		})
		return found
	}
	is := func(state record.State) func(record.Allocation) bool {
		return func(a record.Allocation) bool { return a.State == state }
	}
	await("fleetload-source", is(record.Pending))

	k.addTeam("lab", 0)
	k.Create(kueueKind("LocalQueue", "Namespaced") + kueueKind("ClusterQueue", "Cluster"))
	k.Kubectl("wait", "--for", "condition=Established", "crd", "--all")
	k.Create(labObjects)

	claimed := await("claimed", is(record.Starting))
	assert.Equal(t, resource.Vector{resource.GPU: 1000}, claimed.Resources)
	assert.Equal(t, []string{"GPU-1234"}, claimed.PerNode["lab"].Devices)

	wait := await("nightly-1", is(record.Pending))
	assert.Equal(t, resource.Vector{resource.CPU: 2000}, wait.Resources)
	k.Kubectl("patch", "-n", "lab", "job", "nightly-1", "-p", `{"spec": {"suspend": false}}`)
	worker := await("nightly-1-", is(record.Starting))
	assert.Equal(t, []string{wait.Job, "lab/nightly", "root.lab.main", "shared"}, []string{worker.Job, worker.Pipeline, worker.Queue, worker.Partition})
	assert.ElementsMatch(t, []record.Queue{
		{Queue: "root.lab", Limit: resource.Vector{resource.GPU: 3000}},
		{Queue: "root.lab.main"},
		{Queue: "root", Partition: "shared", Guaranteed: resource.Vector{resource.CPU: 8000}, Limit: resource.Vector{resource.CPU: 8000}},
	}, batch.Queues)
	k.Kubectl("patch", "-n", "lab", "job", "nightly-1", "-p", `{"spec": {"suspend": true}}`)
	await("nightly-1-", is(record.Preempted))

	k.addPod("lab", "evicted", "cpu: 1", "")
	await("evicted", is(record.Starting))
	k.Kubectl("drain", "lab", "--force", "--pod-selector", "name=evicted")
	assert.Equal(t, "EvictionByEvictionAPI", await("evicted", is(record.Killed)).Reason)
}

// addTeam makes a namespace, and a node of the same name for its pods.
func (k kube) addTeam(name string, gpus int) {
	k.Create(fmt.Sprintf(`{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}},
		{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {team: %[1]s}},
		 status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: %d}, conditions: [{type: Ready, status: "True"}]}}]}`, name, gpus))
	k.Await("get", "-n", name, "serviceaccount", "default")
}

// addPod makes a pod whose deletion needs no kubelet.
func (k kube) addPod(team, name, limits, priority string) {
	k.Create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %[1]s, name: %[2]s, labels: {user: ada, name: %[2]s}},
		spec: {nodeSelector: {team: %[1]s}, priorityClassName: %[4]q, restartPolicy: Never, terminationGracePeriodSeconds: 0,
		       containers: [{name: main, image: none, resources: {limits: {%[3]s}}}]}}`, team, name, limits, priority))
}

// setStatus plays the kubelet.
func (k kube) setStatus(team, pod, phase, container string) {
	k.Kubectl("patch", "-n", team, "pod", pod, "--subresource", "status", "-p",
		fmt.Sprintf("status: {phase: %s, containerStatuses: [{name: main, resources: {}, state: {%s}}]}", phase, container))
}

// kueueKind stands in for one of Kueue's definitions. Kueue itself does not run here.
func kueueKind(kind, scope string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.kueue.x-k8s.io}
spec:
  {group: kueue.x-k8s.io, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss},
   versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
---`, strings.ToLower(kind), kind, scope)
}

const labObjects = `
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: shared},
 spec: {resourceGroups: [{flavors: [{resources: [{name: cpu, nominalQuota: 8}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {namespace: lab, name: main}, spec: {clusterQueue: shared}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: lab, name: gpus}, spec: {hard: {requests.nvidia.com/gpu: 3}}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: lab},
 spec: {driver: gpu.nvidia.com, nodeName: lab, pool: {name: lab, generation: 1, resourceSliceCount: 1},
        devices: [{name: gpu-0, attributes: {uuid: {string: GPU-1234}}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: lab, name: gpu},
 spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: lab, name: claimed},
 spec: {resourceClaims: [{name: gpu, resourceClaimName: gpu}], containers: [{name: main, image: none}]}}
---
{apiVersion: batch/v1, kind: Job,
 metadata: {namespace: lab, name: nightly-1, labels: {kueue.x-k8s.io/queue-name: main},
            ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: "1", controller: true}]},
 spec: {suspend: true, parallelism: 2, template: {spec: {nodeSelector: {team: lab}, restartPolicy: Never, terminationGracePeriodSeconds: 0,
        containers: [{name: main, image: none, resources: {limits: {cpu: 1}}}]}}}}
`
