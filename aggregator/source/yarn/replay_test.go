package yarn_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// recorded returns a reply of a real daemon.
func recorded(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("FLEETLOAD_TESTDATA")
	if dir == "" {
		t.Skip("FLEETLOAD_TESTDATA is not set")
	}
	reply, err := os.ReadFile(filepath.Join(dir, "tools", "yarn", name+".json"))
	require.NoError(t, err)
	return string(reply)
}

func replay(t *testing.T, files map[string]string) record.Batch {
	t.Helper()
	rm := newServer(t)
	rm.set(api+"/info", recorded(t, "knox-info"))
	for path, name := range files {
		rm.set(api+path, recorded(t, name))
	}
	return poll(t, connect(t, rm.URL), start)
}

func TestRecordedQueueTrees(t *testing.T) {
	type limits map[string][2]string
	for file, want := range map[string]limits{
		"hadoop-scheduler-fifo":                 {"root.default": {}},
		"knox-scheduler-capacity":               {"root": {}, "root.default": {"cpu=8,memory=8Gi", "cpu=8,memory=8Gi"}},
		"hadoop-scheduler-capacity-3x-abridged": {"root": {}, "root.a": {"cpu=4,memory=4Gi", "cpu=16,memory=16Gi"}},
		"datadog-scheduler-capacity": {
			"root": {}, "root.nofollowqueue": {"cpu=1.84,memory=1.84Gi"}, "root.clientqueue": {"cpu=4.17,memory=4.1696Gi", "cpu=4.17,memory=4.1696Gi"},
		},
		"hadoop-scheduler-fair": {
			"root": {"", "cpu=8,memory=8Gi"}, "root.default": {"", "cpu=8,memory=8Gi"}, "root.sample_queue": {"memory=10000Mi", "cpu=0,memory=8Gi"},
			"root.sample_queue.sample_sub_queue": {"memory=5000Mi", "cpu=8,memory=8Gi"},
		},
	} {
		queues := replay(t, map[string]string{"/scheduler": file, "/nodes": "hadoop-nodes"}).Queues
		assert.Len(t, queues, len(want), file)
		for _, q := range queues {
			require.Contains(t, want, q.Queue)
			for i, got := range []resource.Vector{q.Guaranteed, q.Limit} {
				if text := want[q.Queue][i]; text == "" {
					assert.Empty(t, got, "%s in %s", q.Queue, file)
				} else {
					assert.Equal(t, vector(t, text), got, "%s in %s", q.Queue, file)
				}
			}
		}
	}
}

func TestRecordedNodes(t *testing.T) {
	rack := map[string]string{"rack": "/default-rack"}
	assert.Equal(t, []record.Node{{Name: "host.domain.com", State: record.Up, Capacity: vector(t, "cpu=8,memory=8Gi"), Labels: rack}},
		replay(t, map[string]string{"/nodes": "hadoop-nodes"}).Nodes, "a node that is listed twice counts once")
	assert.Equal(t, []record.Node{{Name: "localhost", State: record.Up, Capacity: vector(t, "memory=8Gi"), Labels: rack}},
		replay(t, map[string]string{"/nodes": "knox-nodes"}).Nodes, "cores that are not reported are unknown")

	rm := newServer(t)
	rm.set(api+"/nodes", `{"nodes": `+recorded(t, "eagle-node")+`}`)
	assert.Equal(t, vector(t, "cpu=24,memory=48Gi"), poll(t, connect(t, rm.URL), start).Nodes[0].Capacity)
}

func TestRecordedApplicationsOfAnOldRelease(t *testing.T) {
	got := byID(replay(t, map[string]string{"/apps": "knox-apps", "/scheduler": "knox-scheduler-capacity"}))
	require.Len(t, got, 4)

	finished, rejected := got["application_1399541193872_0018"], got["application_1399541193872_0009"]
	assert.Equal(t, []any{record.Completed, "hdfs", "root.default", 1241033 * time.Millisecond},
		[]any{finished.State, finished.User, finished.Queue, finished.Ended.Sub(finished.Started)})
	assert.Empty(t, finished.Resources, "this release does not say what it held")
	assert.Equal(t, record.Failed, rejected.State)
	assert.Zero(t, rejected.Started)
	assert.Equal(t, vector(t, "cpu=2,memory=4608Mi"), got["application_1399541193872_0031/containers"].Resources)
}

func TestRecordedTotalsAreCharged(t *testing.T) {
	for file, want := range map[string]map[string][2]float64{
		"hadoop-app-finished":          {"application_1476912658570_0002": {206464, 201}},
		"datadog-apps":                 {"application_1326815542473_0002": {151730, 103}},
		"eagle-apps-mapreduce-running": {"application_1479206441898_30784": {41051800, 26728}},
		"eagle-apps-spark-running": {
			"application_1479196259121_1041": {1060342141, 443798}, "application_1478655515028_74912": {587928280103, 36318925},
		},
	} {
		rm, stored, reply := newServer(t), ledger{}, recorded(t, file)
		if file == "hadoop-app-finished" {
			reply = `{"apps": ` + reply + `}`
		}
		rm.set(api+"/apps", reply)
		stored.add(poll(t, connect(t, rm.URL), start))
		for job, total := range want {
			charged := stored.charged(job)
			assert.InEpsilon(t, total[0], charged[resource.Memory]/(1<<20), 1e-6, job)
			assert.InEpsilon(t, total[1], charged[resource.CPU]/resource.Milli, 1e-3, job)
		}
	}
}

func TestRecordedNodeManagerContainers(t *testing.T) {
	rm, nm := newServer(t), newServer(t)
	reply := regexp.MustCompile(`container_\w+_000001`).ReplaceAllString(recorded(t, "hadoop-nm-containers"), containerID(1))
	nm.set("/ws/v1/node/containers", reply)
	rm.set(api+"/nodes", `{"nodes": {"node": {"id": "n1:1", "state": "RUNNING", "nodeHTTPAddress": "`+nm.Listener.Addr().String()+`"}}}`)
	rm.set(api+"/apps", runningApp(10, ""))
	rm.set(containersPath, `{"container": {"containerId": "`+containerID(1)+`", "allocatedMB": 2048}}`)
	scheduler := connect(t, rm.URL, "--node-managers")
	assert.False(t, byID(poll(t, scheduler, start))[containerID(1)].Opportunistic)

	rm.set(containersPath, `{}`)
	assert.Equal(t, record.Completed, byID(poll(t, scheduler, start))[containerID(1)].State, "an exit code of -1000 is none yet")
}
