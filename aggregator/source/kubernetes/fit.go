package kubernetes

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Kubernetes accepts more than a record can hold. What is here cuts that down,
// so that no user can keep a pod out of the ledger by the way that it is written.

// vector converts the resources that are above zero.
func vector(list corev1.ResourceList) resource.Vector {
	v := make(resource.Vector, len(list))
	for key, quantity := range list {
		if name, ok := resourceName(key); ok && quantity.Sign() > 0 {
			v[name] = amount(name, quantity)
		}
	}
	return fit(v)
}

// fit drops custom resources until there is room to add gpu. Those that count most go last.
func fit(v resource.Vector) resource.Vector {
	if len(v) < record.MaxResources {
		return v
	}
	names := v.Names()
	slices.SortStableFunc(names, func(a, b resource.Name) int { return rank(a) - rank(b) })
	for _, name := range names[record.MaxResources-1:] {
		delete(v, name)
	}
	return v
}

func rank(name resource.Name) int {
	switch {
	case name == resource.CPU || name == resource.GPU || name.InBytes() || isPlainGPU(name):
		return 0
	case strings.HasPrefix(string(name), "nvidia.com/"):
		return 1
	default:
		return 2
	}
}

func resourceName(key corev1.ResourceName) (_ resource.Name, ok bool) {
	switch key {
	case corev1.ResourceCPU:
		return resource.CPU, true
	case corev1.ResourceMemory:
		return resource.Memory, true
	case corev1.ResourceEphemeralStorage:
		return resource.Disk, true
	case nvidiaGPU:
		return nvidiaGPU, true
	}
	// The rest without a domain, such as pods, are not things that a pod asks for.
	name, err := resource.ParseName(string(key))
	return name, err == nil && (strings.Contains(string(key), "/") || strings.HasPrefix(string(key), corev1.ResourceHugePagesPrefix))
}

// amount rounds up, as the scheduler does.
func amount(name resource.Name, quantity apiresource.Quantity) int64 {
	switch {
	case quantity.AsApproximateFloat64()*float64(name.Unit()) >= record.MaxAmount:
		return record.MaxAmount
	case name.InBytes():
		return max(quantity.Value(), 0)
	default:
		return max(quantity.MilliValue(), 0)
	}
}

func times(amount, factor int64) int64 {
	if factor > 0 && amount > record.MaxAmount/factor {
		return record.MaxAmount
	}
	return amount * factor
}

func plus(a, b int64) int64 { return min(a+b, record.MaxAmount) }

// overlay returns both lists as one, in which the second wins.
func overlay(under, over corev1.ResourceList) corev1.ResourceList {
	both := corev1.ResourceList{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// labels trims a set of labels in place. Node Feature Discovery alone adds over a hundred to a node.
func labels(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool { return strings.HasPrefix(key, "feature.node.kubernetes.io/") })
	if len(all) > record.MaxLabels {
		for _, key := range slices.Sorted(maps.Keys(all))[record.MaxLabels:] {
			delete(all, key)
		}
	}
	return all
}

func text(s string) string { return record.Cut(s, record.MaxTextBytes) }
