package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/resource"
)

// resourceManager gives set replies in place of YARN.
type resourceManager struct {
	url     string
	replies sync.Map // By the path's last element, a func() string.
}

func newResourceManager(t *testing.T) *resourceManager {
	rm := &resourceManager{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply, known := rm.replies.Load(filepath.Base(r.URL.Path)); known {
			fmt.Fprint(w, reply.(func() string)())
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	rm.url = server.URL
	return rm
}

func (rm *resourceManager) set(path, reply string) {
	rm.replies.Store(path, func() string { return reply })
}

// followYARN starts a source and waits for a good poll. It leaves the NodeManagers alone, since the replies name other machines.
func followYARN(t *testing.T, a *harness.Aggregator, urls ...string) *harness.Process {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte(a.Token("source").Encode()), 0o600))
	source := harness.Start(t, harness.Command(t, "fleetload", "source", "yarn", "--token-file", file, "--interval", "1s",
		"--resource-manager", strings.Join(urls, ","), "--node-managers=false"))
	awaitLog(t, source, "following the scheduler")
	return source
}

func yarnCharges(a *harness.Aggregator, user string) (mebibyteSeconds, coreSeconds float64) {
	for _, row := range harness.Call(a, api.GetUsage, api.UsageInput{Whose: api.Whose{User: user}}) {
		mebibyteSeconds += row.Allocated[resource.Memory].Float() / (1 << 20)
		coreSeconds += row.Allocated[resource.CPU].Float()
	}
	return mebibyteSeconds, coreSeconds
}

func TestYARNsRecordedRepliesReachTheReports(t *testing.T) {
	dir := publicData(t, "tools/yarn")
	t.Parallel()
	a, rm := harness.Serve(t), newResourceManager(t)
	for path, name := range map[string]string{"info": "knox-info", "scheduler": "hadoop-scheduler-fair", "nodes": "hadoop-nodes", "apps": "hadoop-app-finished"} {
		reply, err := os.ReadFile(filepath.Join(dir, name+".json"))
		require.NoError(t, err)
		if path == "apps" {
			reply = fmt.Appendf(nil, `{"apps": %s}`, reply)
		}
		rm.set(path, string(reply))
	}
	followYARN(t, a, rm.url)

	memory, cores := yarnCharges(a, "user2")
	assert.InDelta(t, 206464, memory, 0.01)
	assert.InDelta(t, 201, cores, 0.16, "half a thousandth of a core for 305 s")

	nodes := harness.Call(a, api.ListNodes, api.NodesInput{})
	require.Len(t, nodes, 1)
	assert.Equal(t, resource.Vector{resource.CPU: 8000, resource.Memory: 8 << 30}, nodes[0].Capacity)

	queues := decode[[]api.Queue](t, harness.Output(t, a.Command("queues", "--format", "json")))
	leaf := slices.IndexFunc(queues, func(q api.Queue) bool { return q.Queue == "root.sample_queue.sample_sub_queue" })
	require.NotEqual(t, -1, leaf)
	assert.EqualValues(t, 5000<<20, queues[leaf].Guaranteed[resource.Memory])
}

func TestYARNIsChargedItsOwnTotalsAcrossAFailoverAndRestarts(t *testing.T) {
	t.Parallel()
	const id = "application_1772359200000_0001"
	a, first, second := harness.Serve(t), newResourceManager(t), newResourceManager(t)
	launched := time.Now().Add(-100 * time.Second).UnixMilli()
	application := func(state string) string {
		return fmt.Sprintf(`{"apps": {"app": [{"id": %q, "user": "ada", "queue": "default", "startedTime": %d, "launchTime": %d, "elapsedTime": %d, %s}]}}`,
			id, launched-5000, launched, time.Now().UnixMilli()-launched+5000, state)
	}
	container := func(number, cores int) string {
		return fmt.Sprintf(`{"containerId": "container_1772359200000_0001_01_00000%d", "assignedNodeId": "n1:8041", "startedTime": %d, "allocatedVCores": %d, "allocatedMB": %d}`,
			number, launched, cores, cores*1024)
	}
	for _, rm := range []*resourceManager{first, second} {
		rm.set("info", `{"clusterInfo": {"haState": "ACTIVE"}}`)
		rm.set("scheduler", `{"scheduler": {"schedulerInfo": {"type": "fifoScheduler"}}}`)
		rm.set("nodes", `{"nodes": {"node": [{"id": "n1:8041", "state": "RUNNING", "availMemoryMB": 16384, "availableVirtualCores": 16}]}}`)
		rm.set("appattempts", `{"appAttempts": {"appAttempt": [{"id": 1}]}}`)
		rm.replies.Store("apps", func() string { return application(`"state": "RUNNING"`) })
	}
	first.set("containers", `{"container": [`+container(1, 1)+`, `+container(2, 4)+`]}`)
	second.set("containers", `{"container": [`+container(1, 1)+`]}`)
	holds := func(cores int64) func(api.Node) bool {
		return func(n api.Node) bool { return n.Allocated[resource.CPU] == cores*resource.Milli }
	}

	source := followYARN(t, a, first.url, second.url)
	a.AwaitNode("n1", "has both containers", holds(5))
	first.set("info", `{"clusterInfo": {"haState": "STANDBY"}}`)
	a.AwaitNode("n1", "has only the master", holds(1))

	// The application ends while no source runs. About half of its total is from containers that no poll saw.
	source.Kill()
	second.set("apps", application(fmt.Sprintf(`"state": "FINISHED", "finalStatus": "FAILED", "finishedTime": %d, "vcoreSeconds": 1000, "memorySeconds": 1024000`,
		time.Now().UnixMilli())))
	for range 2 {
		followYARN(t, a, first.url, second.url).Stop()
		memory, cores := yarnCharges(a, "ada")
		assert.InDelta(t, 1024000, memory, 0.01)
		assert.InDelta(t, 1000, cores, 0.1)
		jobs := harness.Call(a, api.ListJobs, api.JobsInput{Job: id})
		require.Len(t, jobs, 1)
		assert.Equal(t, []string{"failed", "root.default", "n1"}, append([]string{jobs[0].State, jobs[0].Queue}, jobs[0].Nodes...))
	}
}
