package bench

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/aggregator/source/kubernetes"
	"github.com/fleetload/fleetload/e2e/harness"
)

// BenchmarkPollKubernetes measures the source's CPU time for whole polls of 100,000 pods on
// 5,000 nodes: reading, translating, comparing and encoding. The first poll lists and sends
// everything. Each later one includes the watch's events since the one before: 1,000 pods
// are made, bound and started, and 1,000 are deleted.
// There are enough of them to include garbage collection.
func BenchmarkPollKubernetes(b *testing.B) {
	const turnover, later = 1000, 10
	cluster, address := serveKube(b)
	scheduler, err := kubernetes.New(&rest.Config{Host: address}, []string{"user"})
	require.NoError(b, err)
	defer scheduler.Close()
	var ledger encodingLedger
	s := source.Source{Kind: "kubernetes", Scheduler: scheduler, Ledger: &ledger, Interval: 30 * time.Second}
	measure := func(work func()) float64 {
		ledger.allocations = 0
		before := harness.CPU(b, os.Getpid())
		work()
		require.NoError(b, s.Poll(b.Context()))
		return (harness.CPU(b, os.Getpid()) - before).Seconds()
	}

	runtime.GC()
	figures := map[string]float64{"cpu-s/first-poll": measure(func() {})}
	require.Equal(b, kubePods, ledger.allocations)
	for poll := range later {
		var events []byte
		for i := poll * turnover; i < (poll+1)*turnover; i++ {
			running := cluster.pod(kubePods + i)
			bound := running
			bound.Status = corev1.PodStatus{Phase: corev1.PodPending}
			made := bound
			made.Spec.NodeName = ""
			events = cluster.appendEvent(events, watch.Added, made)
			events = cluster.appendEvent(events, watch.Modified, bound)
			events = cluster.appendEvent(events, watch.Modified, running)
			events = cluster.appendEvent(events, watch.Deleted, cluster.pod(i))
		}
		figures["cpu-s/poll"] += measure(func() {
			cluster.events <- events
			time.Sleep(3 * time.Second) // As between polls, the watch has time to take them in.
		}) / later
		require.Equal(b, 2*turnover, ledger.allocations)
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	figures["heap-MiB"] = float64(memory.HeapAlloc >> 20)
	runtime.KeepAlive(&s)
	report(b, figures)
}
