// Cadvisor serves the cAdvisor library's container metrics on the address given
// as its argument. It is the least that cAdvisor can be: the raw cgroup driver,
// no runtime clients and no web pages, housekeeping every 10 s instead of every second.
package main

import (
	"log"
	"net/http"
	"os"
	"time"

	"github.com/google/cadvisor/lib/cache/memory"
	"github.com/google/cadvisor/lib/container"
	"github.com/google/cadvisor/lib/manager"
	"github.com/google/cadvisor/lib/metrics"
	"github.com/google/cadvisor/lib/model"
	"github.com/google/cadvisor/lib/utils/sysfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/utils/clock"
)

// costly are the metrics that cAdvisor's own command leaves off.
const costly = "advtcp,cpu_topology,cpuset,hugetlb,memory_numa,process,referenced_memory,resctrl,sched,tcp,udp"

func main() { log.Fatal(serve(os.Args[1])) }

func serve(address string) error {
	var disabled container.MetricSet
	if err := disabled.Set(costly); err != nil {
		return err
	}
	enabled := container.AllMetrics.Difference(disabled)

	// The default jitter stays, and stretches this to 15 s on average, in cAdvisor's favour.
	*manager.HousekeepingInterval = 10 * time.Second
	fixed := manager.HousekeepingConfig{Interval: manager.HousekeepingInterval, AllowDynamic: new(false)}
	containers, err := manager.New(memory.New(2*time.Minute, nil), sysfs.NewRealSysFs(), fixed, enabled, []string{"/"}, nil, "", 0)
	if err != nil {
		return err
	}
	if err := containers.Start(); err != nil {
		return err
	}

	newest := model.RequestOptions{IdType: model.TypeName, Count: 1, Recursive: true}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewPrometheusCollector(containers, nil, enabled, clock.RealClock{}, newest))
	return http.ListenAndServe(address, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
}
