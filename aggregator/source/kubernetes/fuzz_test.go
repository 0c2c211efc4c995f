package kubernetes

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetload/fleetload/shared/record"
)

func FuzzNodeGivesAValidRecord(f *testing.F) {
	f.Add("A100-MIG-1c.3g.20gb-SHARED", "4", "nvidia.com/gpu", int64(8), int8(0))
	f.Add("NVIDIA-A30", "-1", "nvidia.com/mig-2g.12gb.shared", int64(9), int8(18))
	f.Fuzz(func(t *testing.T, product, replicas, name string, digits int64, scale int8) {
		var in corev1.Node
		in.Name, in.Labels = "n1", map[string]string{productLabel: record.Cut(product, 63), gkeClientsLabel: record.Cut(replicas, 63)}
		in.Status.Allocatable = corev1.ResourceList{corev1.ResourceName(name): *apiresource.NewScaledQuantity(digits, apiresource.Scale(scale))}
		var n node
		readNode(&in, &n, time.Time{})
		require.NoError(t, n.Normalize())
	})
}

func FuzzClusterQueueGivesAValidRecord(f *testing.F) {
	f.Add(`{"cohortName": "all", "resourceGroups": [{"flavors": [{"resources": [{"name": "cpu", "nominalQuota": "9E", "borrowingLimit": 2}]}]}]}`)
	f.Fuzz(func(t *testing.T, spec string) {
		var q kueueQueue
		if json.Unmarshal([]byte(spec), &q.Spec) == nil {
			partition := q.partition()
			require.NoError(t, partition.Normalize())
		}
	})
}
