package yarn

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/shared/record"
)

// reports is what the NodeManagers said. One that did not answer is left out.
type reports struct {
	figures    map[string]map[string]float64 // By node id.
	containers map[string]containerReport
}

type containerReport struct {
	opportunistic bool
	exited        bool
	exitCode      int
}

// figures gives the name and the unit of each NodeManager metric that is passed on.
var figures = map[string]struct {
	name    string
	divisor float64
}{
	"CacheSizeBeforeClean":             {"cache_size_before_clean_bytes", 1},
	"TotalBytesDeleted":                {"cache_deleted_bytes", 1},
	"PublicBytesDeleted":               {"cache_public_deleted_bytes", 1},
	"PrivateBytesDeleted":              {"cache_private_deleted_bytes", 1},
	"LocalizedCacheHitBytes":           {"cache_hit_bytes", 1},
	"LocalizedCacheMissBytes":          {"cache_miss_bytes", 1},
	"LocalizedCacheHitFiles":           {"cache_hit_files", 1},
	"LocalizedCacheMissFiles":          {"cache_miss_files", 1},
	"BadLocalDirs":                     {"bad_local_dirs", 1},
	"BadLogDirs":                       {"bad_log_dirs", 1},
	"GoodLocalDirsDiskUtilizationPerc": {"good_local_dirs_utilization", 100},
	"GoodLogDirsDiskUtilizationPerc":   {"good_log_dirs_utilization", 100},
	"ContainersLaunched":               {"containers_launched", 1},
	"ContainersCompleted":              {"containers_completed", 1},
	"ContainersFailed":                 {"containers_failed", 1},
	"ContainersKilled":                 {"containers_killed", 1},
	"ContainersRolledBackOnFailure":    {"containers_rolled_back", 1},
	"ContainersIniting":                {"containers_starting", 1},
	"ContainersRunning":                {"containers_running", 1},
	"ContainersReIniting":              {"containers_reinitializing", 1},
	"ContainersPaused":                 {"containers_paused", 1},
	"ContainersGuaranteedQueued":       {"guaranteed_containers_queued", 1},
	"ContainersOpportunisticQueued":    {"opportunistic_containers_queued", 1},
	"RunningOpportunisticContainers":   {"opportunistic_containers_running", 1},
	"ContainerLaunchDurationAvgTime":   {"mean_launch_seconds", 1000},
}

// askNodeManagers takes probeTimeout at most, however many of them hang.
func askNodeManagers(ctx context.Context, rm daemon, nodes []value) reports {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var (
		all   = reports{figures: map[string]map[string]float64{}, containers: map[string]containerReport{}}
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(4 * concurrency)
	for _, n := range nodes {
		id, address, state := n.text("id"), n.text("nodeHTTPAddress"), n.text("state")
		if address == "" || state != "RUNNING" && state != "UNHEALTHY" && state != "DECOMMISSIONING" {
			continue
		}
		nm := daemon{http: rm.http, base: &url.URL{Scheme: rm.base.Scheme, Host: address}}
		group.Go(func() error {
			// A failed request leaves its part unknown, and the ResourceManager says whether the node is down.
			jmx, _ := nm.get(ctx, "/jmx", "qry", "Hadoop:service=NodeManager,name=NodeManagerMetrics")
			containers, _ := nm.object(ctx, "containers", "/ws/v1/node/containers")
			mu.Lock()
			defer mu.Unlock()
			all.add(id, jmx, containers)
			return nil
		})
	}
	_ = group.Wait()
	return all
}

func (r reports) add(node string, jmx, containers value) {
	for _, bean := range jmx.list("beans") {
		if !strings.HasSuffix(bean.text("name"), "name=NodeManagerMetrics") {
			continue
		}
		r.figures[node] = map[string]float64{}
		for metric, figure := range figures {
			if n, ok := bean.number(metric); ok {
				r.figures[node][figure.name] = n / figure.divisor
			}
		}
	}
	for _, c := range containers.list("container") {
		code, known := c.number("exitCode")
		r.containers[c.text("id")] = containerReport{
			opportunistic: c.text("executionType") == "OPPORTUNISTIC", exited: known && code != stillRunning, exitCode: int(code),
		}
	}
}

const stillRunning = -1000

// exits explains YARN's own exit codes. Any other is the program's failure.
var exits = map[int]struct {
	state  record.State
	reason string
}{
	0:    {record.Completed, ""},
	-100: {record.Killed, "released or lost"},
	-101: {record.Failed, "disks failed"},
	-102: {record.Preempted, ""},
	-103: {record.Failed, record.OutOfMemory},
	-104: {record.Failed, record.OutOfMemory},
	-105: {record.Killed, "stopped by its master"},
	-106: {record.Killed, "stopped by the ResourceManager"},
	-107: {record.Killed, "its application ended"},
	-108: {record.Preempted, "evicted by its node"},
}

// outcome says how a container ended, if its NodeManager still knows.
func (r reports) outcome(id string) (record.State, string) {
	c := r.containers[id]
	if !c.exited {
		return "", ""
	}
	if exit, known := exits[c.exitCode]; known {
		return exit.state, exit.reason
	}
	return record.Failed, "exit code " + strconv.Itoa(c.exitCode)
}
