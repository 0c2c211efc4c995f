package kubernetes

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

const (
	kueueGroup        = "kueue.x-k8s.io"
	queueLabel        = kueueGroup + "/queue-name" // On what was submitted.
	localQueueLabel   = kueueGroup + "/local-queue-name"
	clusterQueueLabel = kueueGroup + "/cluster-queue-name"
)

// kueue is Kueue's queues. A LocalQueue is a queue beneath its namespace.
// A ClusterQueue, which many namespaces draw on, is a partition.
type kueue struct {
	queues        []record.Queue
	clusterQueues map[string]string // By the path of the LocalQueue.
}

// kueueQueue is a LocalQueue or a ClusterQueue, in version v1beta1 or v1beta2.
type kueueQueue struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		ClusterQueue       string
		Cohort, CohortName string
		ResourceGroups     []struct {
			Flavors []struct{ Resources []kueueQuota }
		}
	}
}

type kueueQuota struct {
	Name           corev1.ResourceName
	NominalQuota   apiresource.Quantity
	BorrowingLimit *apiresource.Quantity
}

// readKueue reads the queues afresh, since they are few and Kueue may be installed at any time.
func (s *Scheduler) readKueue(ctx context.Context) (kueue, error) {
	var group metav1.APIGroup
	if err := s.getJSON(ctx, kueueGroup, &group); apierrors.IsNotFound(err) {
		return kueue{}, nil
	} else if err != nil {
		return kueue{}, err
	}
	var local, cluster struct{ Items []kueueQueue }
	if err := s.getJSON(ctx, group.PreferredVersion.GroupVersion+"/localqueues", &local); err != nil {
		return kueue{}, err
	}
	if err := s.getJSON(ctx, group.PreferredVersion.GroupVersion+"/clusterqueues", &cluster); err != nil {
		return kueue{}, err
	}
	k := kueue{clusterQueues: map[string]string{}}
	for _, q := range local.Items {
		path := queuePath(q.Metadata.Namespace, q.Metadata.Name)
		k.queues, k.clusterQueues[path] = append(k.queues, record.Queue{Queue: path}), q.Spec.ClusterQueue
	}
	for _, q := range cluster.Items {
		k.queues = append(k.queues, q.partition())
	}
	return k, nil
}

// partition adds up a ClusterQueue's flavors. In a cohort it may borrow, without limit unless it has one.
func (q *kueueQueue) partition() record.Queue {
	guaranteed, limit := resource.Vector{}, resource.Vector{}
	borrows := q.Spec.Cohort != "" || q.Spec.CohortName != ""
	var unlimited []resource.Name
	for _, group := range q.Spec.ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, r := range flavor.Resources {
				name, ok := limitName(r.Name)
				if !ok {
					continue
				}
				nominal := amount(name, r.NominalQuota)
				guaranteed[name] = plus(guaranteed[name], nominal)
				limit[name] = plus(limit[name], nominal+amount(name, orZero(r.BorrowingLimit)))
				if borrows && r.BorrowingLimit == nil {
					unlimited = append(unlimited, name)
				}
			}
		}
	}
	for _, name := range unlimited {
		delete(limit, name)
	}
	return record.Queue{Queue: record.RootQueue, Partition: q.Metadata.Name, Guaranteed: fit(guaranteed), Limit: fit(limit)}
}

func (s *Scheduler) getJSON(ctx context.Context, path string, into any) error {
	reply := s.api.Get().AbsPath("/apis", path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	data, _ := reply.Raw() // Error has the same error, with the server's words.
	err := reply.Error()
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return explain("read "+path, err)
	}
	return nil
}
