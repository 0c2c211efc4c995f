package kubernetes

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// quota is one ResourceQuota's limit on the requests of a whole namespace.
type quota struct {
	namespace string
	limit     resource.Vector
}

func readQuota(in *corev1.ResourceQuota, q *quota, _ time.Time) {
	*q = quota{in.Namespace, resource.Vector{}}
	if len(in.Spec.Scopes) > 0 || in.Spec.ScopeSelector != nil {
		return // It limits only some of the pods.
	}
	for key, quantity := range in.Spec.Hard {
		// With a domain but no prefix, a key is a count of objects or some storage class.
		bare, prefixed := strings.CutPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
		if name, ok := limitName(corev1.ResourceName(bare)); ok && (prefixed || !strings.Contains(bare, "/")) {
			lower(q.limit, name, amount(name, quantity))
		}
	}
}

// limitName returns the resource of an allocation that a limit applies to.
func limitName(key corev1.ResourceName) (resource.Name, bool) {
	name, ok := resourceName(key)
	if isPlainGPU(name) {
		return resource.GPU, true
	}
	return name, ok
}

func lower(limit resource.Vector, name resource.Name, amount int64) {
	if was, ok := limit[name]; !ok || amount < was {
		limit[name] = amount
	}
}

// quotaRecords gives each namespace the least of its quotas, since all of them must be met.
func (s *Scheduler) quotaRecords() (queues []record.Queue) {
	limits := map[string]resource.Vector{}
	for _, e := range s.quotas.entries {
		if !e.gone.IsZero() || len(e.value.limit) == 0 {
			continue
		}
		if limits[e.value.namespace] == nil {
			limits[e.value.namespace] = resource.Vector{}
		}
		for name, amount := range e.value.limit {
			lower(limits[e.value.namespace], name, amount)
		}
	}
	for namespace, limit := range limits {
		queues = append(queues, record.Queue{Queue: queuePath(namespace, ""), Limit: fit(limit)})
	}
	return queues
}

// queuePath returns a namespace's queue, or that of one of its LocalQueues.
func queuePath(namespace, localQueue string) string {
	if localQueue == "" {
		return record.RootQueue + "." + namespace
	}
	return record.RootQueue + "." + namespace + "." + strings.ReplaceAll(localQueue, ".", "_")
}
