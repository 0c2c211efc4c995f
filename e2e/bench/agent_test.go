package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
)

const (
	collectionInterval = 10 * time.Second // The agent's default.
	warmUpCollections  = 3
	// Five minutes hold all of the agent's slower chores: its inquiries, forced
	// garbage collections, and a look for a new GPU driver.
	timedCollections = 30
	measuredNode     = "measured"
)

const telegrafConfig = `
[agent]
  interval = "10s"
[[inputs.cpu]]
[[inputs.mem]]
[[inputs.disk]]
[[inputs.diskio]]
[[inputs.net]]
[[outputs.file]]
  files = ["stdout"]
`

// BenchmarkAgentHost compares the agent with Telegraf on this machine, which should run no containers.
func BenchmarkAgentHost(b *testing.B) {
	binary := installPureGo(b, "github.com/influxdata/telegraf/cmd/telegraf@v1.37.2",
		"-tags", "custom,inputs.cpu,inputs.mem,inputs.disk,inputs.diskio,inputs.net,outputs.file,serializers.influx")
	config := filepath.Join(b.TempDir(), "telegraf.conf")
	require.NoError(b, os.WriteFile(config, []byte(telegrafConfig), 0o600))
	aggregator := harness.Serve(b)

	telegraf := harness.Start(b, exec.Command(binary, "--config", config))
	agent := harness.Start(b, aggregator.AgentCommand("--name", measuredNode))
	timed := compareCollections(b, agent.PID(), []int{telegraf.PID()}, func() {})

	require.GreaterOrEqual(b, strings.Count(telegraf.Log(), "\nmem,"), timedCollections)
	for _, point := range deliveredIn(b, aggregator, timed, api.Part{}) {
		require.NotNil(b, point.Load)
	}
}

// BenchmarkAgentContainers compares the agent with node_exporter and cAdvisor, beside 100 Docker containers.
func BenchmarkAgentContainers(b *testing.B) {
	docker := rigs.StartDocker(b)
	exporterAddress, cadvisorAddress := freeAddress(b), freeAddress(b)
	exporter := exec.Command(installPureGo(b, "github.com/prometheus/node_exporter@v1.13.1"),
		"--web.listen-address", exporterAddress,
		// Only what the agent reads too, which costs a third of the default set.
		"--collector.disable-defaults", "--collector.cpu", "--collector.meminfo", "--collector.filesystem",
		"--collector.diskstats", "--collector.netdev", "--collector.loadavg", "--collector.pressure")
	cadvisor := exec.Command(buildCadvisor(b), cadvisorAddress)
	aggregator := harness.Serve(b)

	containers := make([]string, 100)
	for i := range containers {
		// Each runs in every interval, because the agent reads less of an idle one.
		containers[i] = docker.Run("while sleep 4; do :; done", "--cpus", "0.25", "-m", "64m")
	}
	peers := []int{docker.Watch(exporter), docker.Watch(cadvisor)}
	agent := docker.Watch(aggregator.AgentCommand("--name", measuredNode))
	timed := compareCollections(b, agent, peers, func() {
		require.Contains(b, scrape(b, exporterAddress), "node_cpu_seconds_total{")
		require.Equal(b, len(containers), strings.Count(scrape(b, cadvisorAddress), `container_memory_working_set_bytes{id="/docker/`))
	})

	for _, id := range containers {
		for _, point := range deliveredIn(b, aggregator, timed, api.Part{Workload: id}) {
			for _, measure := range []string{"cpu_cores", "memory_bytes"} {
				require.NotNil(b, point.Use[measure], "%s of %s", measure, id)
				require.Positive(b, *point.Use[measure], "%s of %s", measure, id)
			}
		}
	}
}

// compareCollections reports what a collection costs a newly started agent and
// its peers, over one and the same period, which it returns.
func compareCollections(b *testing.B, agent int, peers []int, scrapePeers func()) api.Period {
	b.Helper()
	time.Sleep(collectionInterval / 2) // The period must not begin or end within a collection.
	ticker := time.NewTicker(collectionInterval)
	defer ticker.Stop()
	collect := func(times int) {
		for range times {
			<-ticker.C
			scrapePeers()
		}
	}
	agentCPU := familyClock(b, agent)
	peerCPU := func() (total time.Duration) {
		for _, pid := range peers {
			total += harness.CPU(b, pid)
		}
		return total
	}

	collect(warmUpCollections)
	from, ours, theirs := time.Now(), agentCPU(), peerCPU()
	collect(timedCollections)
	to, ours, theirs := time.Now(), agentCPU()-ours, peerCPU()-theirs

	report(b, map[string]float64{
		"x-peer":             theirs.Seconds() / ours.Seconds(),
		"ms/collection":      ours.Seconds() * 1000 / timedCollections,
		"peer-ms/collection": theirs.Seconds() * 1000 / timedCollections,
		"resident-MiB":       harness.MemoryMiB(b, agent, "VmRSS"),
		"peak-resident-MiB":  harness.MemoryMiB(b, agent, "VmHWM"),
	})
	return api.Period{From: from.Format(time.RFC3339), To: to.Format(time.RFC3339)}
}

// familyClock returns a clock of the CPU time of an agent and its GPU children.
//
// Without a driver each child ends within milliseconds, and the kernel shows the
// time of ended children only in hundredths of a second. Their page faults it
// counts exactly, so they are charged by those, at the rate of a child run here.
func familyClock(b *testing.B, agent int) func() time.Duration {
	b.Helper()
	sample := harness.Command(b, "fleetload-agent", "gpu-child")
	harness.Output(b, sample)
	state := sample.ProcessState
	perFault := (state.UserTime() + state.SystemTime()) / time.Duration(state.SysUsage().(*syscall.Rusage).Minflt)

	return func() time.Duration {
		total := harness.CPU(b, agent) + perFault*time.Duration(faultsOfEndedChildren(b, agent))
		for _, child := range rigs.Children(b, agent) {
			total += harness.CPU(b, child)
		}
		return total
	}
}

func faultsOfEndedChildren(b *testing.B, pid int) int {
	b.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	const cminflt = 10 // See proc_pid_stat(5). The agent's name has no space.
	faults, err := strconv.Atoi(strings.Fields(string(stat))[cminflt])
	require.NoError(b, err)
	return faults
}

// deliveredIn returns the aggregator's record of a part of the node, and requires that no collection is missing.
func deliveredIn(b *testing.B, aggregator *harness.Aggregator, timed api.Period, part api.Part) []api.Point {
	b.Helper()
	points := harness.Call(aggregator, api.GetHistory, api.HistoryInput{Filter: api.Filter{Node: measuredNode}, Part: part, Period: timed, Step: "raw"})
	require.Len(b, points, timedCollections)
	return points
}

// scrape fetches metrics as Prometheus does, with gzip on a connection that stays open.
func scrape(b *testing.B, address string) string {
	b.Helper()
	response, err := http.Get("http://" + address + "/metrics")
	require.NoError(b, err)
	defer response.Body.Close()
	require.True(b, response.Uncompressed, "the reply was not in gzip")
	body, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	return string(body)
}

// installPureGo installs a peer whose releases are built without cgo.
func installPureGo(b *testing.B, pkgAtVersion string, flags ...string) string {
	b.Helper()
	defer b.Setenv("CGO_ENABLED", os.Getenv("CGO_ENABLED")) // The agent needs cgo.
	b.Setenv("CGO_ENABLED", "0")
	return install(b, pkgAtVersion, flags...)
}

func buildCadvisor(b *testing.B) string {
	b.Helper()
	binary := filepath.Join(b.TempDir(), "cadvisor")
	cmd := exec.Command("go", "build", "-C", "testdata/cadvisor", "-o", binary)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	harness.Output(b, cmd)
	return binary
}
