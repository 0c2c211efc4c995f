package yarn_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func runningApp(seconds int, more string) string {
	return fmt.Sprintf(`{"apps": {"app": {%s "id": %q, "user": "ada", "queue": "train", "state": "RUNNING", "startedTime": "%d", "elapsedTime": %d}}}`,
		more, appID, ms(0), seconds*1000)
}

func at(seconds int) time.Time { return time.UnixMilli(ms(seconds)).UTC() }

// labelledCluster has one node, n1, whose label is h100, and a queue vision.train.
func labelledCluster(t *testing.T) (rm, nm *server) {
	rm, nm = newServer(t), newServer(t)
	rm.set(api+"/nodes", `{"nodes": {"node": [{"id": "N1:1", "state": "LOST"}, {"id": "N1:2", "state": "RUNNING", "nodeLabels": "h100",
		"nodeHTTPAddress": "`+nm.Listener.Addr().String()+`", "totalResource": {"memory": 4096, "vCores": 4, "resourceInformations": {"resourceInformation": [
		{"name": "yarn.io/gpu", "value": 8, "maximumAllocation": 9223372036854775807}, {"name": "acme.com/fpga", "value": "2"}]}}}]}}`)
	rm.set(api+"/scheduler", `{"scheduler": {"schedulerInfo": {"@xsi.type": "capacityScheduler", "queueName": "root", "usedCapacity": NaN, "queues": {"queue":
		{"queueName": "vision", "queues": {"queue": {"queueName": "train", "queues": null, "capacities": {"queueCapacitiesByPartition": [
		{"partitionName": "", "effectiveMinResource": {"vCores": 1}, "effectiveMaxResource": {"vCores": 2}},
		{"partitionName": "h100", "absoluteCapacity": 25, "absoluteMaxCapacity": "INF"}]}}}}}}}}`)
	return rm, nm
}

func TestPartitionsCustomResourcesAndFigures(t *testing.T) {
	rm, nm := labelledCluster(t)
	nm.set("/jmx", `{"beans": [{"name": "Hadoop:service=NodeManager,name=NodeManagerMetrics", "TotalBytesDeleted": 30, "BadLogDirs": 1,
		"GoodLocalDirsDiskUtilizationPerc": 35, "ContainerLaunchDurationAvgTime": "NaN"}]}`)
	scheduler := connect(t, rm.URL, "--node-managers")
	batch, size := poll(t, scheduler, start), vector(t, "cpu=4,memory=4Gi,gpu=8,acme.com/fpga=2")
	assert.Equal(t, []record.Node{{
		Name: "n1", State: record.Up, Capacity: size, Partitions: []string{"h100"},
		Figures: map[string]float64{"cache_deleted_bytes": 30, "bad_log_dirs": 1, "good_local_dirs_utilization": 0.35},
	}}, batch.Nodes)
	assert.Equal(t, []record.Queue{
		{Queue: "root"},
		{Queue: "root.vision"},
		{Queue: "root.vision.train", Partition: "h100", Guaranteed: vector(t, "cpu=1,memory=1Gi,gpu=2,acme.com/fpga=0.5")},
		{Queue: "root.vision.train", Guaranteed: vector(t, "cpu=2,memory=1Gi,gpu=2,acme.com/fpga=0.5"), Limit: vector(t, "cpu=2")},
	}, batch.Queues)

	nm.Close()
	assert.Empty(t, poll(t, scheduler, start).Nodes[0].Figures)
	rm.set(api+"/nodes", `{"nodes": {"node": [{"id": "n1:2", "state": "LOST", "usedMemoryMB": 0, "availMemoryMB": 0}]}}`)
	assert.Equal(t, []record.Node{{Name: "n1", State: record.Down, Reason: "lost", Capacity: size}}, poll(t, scheduler, start).Nodes)
}

func TestLifeOfAnApplication(t *testing.T) {
	const requests = `"resourceRequests": [{"resourceName": "*", "numContainers": 3, "capability": {"memory": 1024, "vCores": 1}},
		{"resourceName": "n1", "numContainers": 3, "capability": {"memory": 1024, "vCores": 1}}],`
	rm, nm := labelledCluster(t)
	scheduler := connect(t, rm.URL, "--node-managers")
	step := func(seconds int, fields string) map[string]record.Allocation {
		rm.set(api+"/apps", runningApp(seconds, fields))
		return byID(poll(t, scheduler, at(seconds)))
	}
	holds := func(cores int) {
		rm.set(containersPath, fmt.Sprintf(`{"container": [{"containerId": %q, "assignedNodeId": "n1:2", "startedTime": %d, "allocatedVCores": %d}]}`,
			containerID(1), ms(20), cores))
	}

	got := step(10, `"state": "ACCEPTED",`+requests)
	assert.Equal(t, map[string]record.Allocation{appID: {
		ID: appID, Job: appID, User: "ada", Queue: "root.vision.train", State: record.Pending,
		Resources: vector(t, "cpu=3,memory=3Gi"), Submitted: start, Updated: start,
	}}, got)

	holds(1)
	nm.set("/ws/v1/node/containers", `{"containers": {"container": {"id": "`+containerID(1)+`", "executionType": "OPPORTUNISTIC", "exitCode": -1000}}}`)
	got = step(30, `"applicationTags": "x,pipeline:nightly", "reservedMB": 512,`+requests)
	want := record.Allocation{
		ID: containerID(1), Job: appID, Pipeline: "nightly", User: "ada", Queue: "root.vision.train", Partition: "h100", State: record.Running,
		Resources: vector(t, "cpu=1"), Nodes: []string{"n1"}, Workload: "yarn/" + containerID(1), Opportunistic: true, Started: at(20), Updated: at(20),
	}
	assert.Equal(t, want, got[containerID(1)])
	assert.Equal(t, at(20), got[appID].Started)
	assert.Empty(t, got[appID].Resources)
	assert.Equal(t, vector(t, "cpu=3,memory=3Gi"), got[appID+"/pending"].Resources)
	assert.Equal(t, record.Reserved, got[appID+"/reserved"].State)
	assert.Equal(t, got, step(40, `"reservedMB": 512,`+requests), "nothing changed")

	holds(2)
	got = step(50, `"queue": "root.other",`)
	want.Pipeline, want.Queue, want.Resources, want.Updated = "", "root.other", vector(t, "cpu=2"), at(50)
	assert.Equal(t, want, got[containerID(1)], "it was moved and resized")
	assert.Equal(t, record.Completed, got[appID+"/pending"].State)

	rm.set(containersPath, "null")
	nm.set("/ws/v1/node/containers", `{"containers": {"container": {"id": "`+containerID(1)+`", "exitCode": -104}}}`)
	got = step(60, "")
	want.State, want.Reason, want.Ended = record.Failed, record.OutOfMemory, at(50)
	assert.Equal(t, want, got[containerID(1)])

	got = step(70, `"state": "FINISHED", "finalStatus": "FAILED", "vcoreSeconds": 80,`)
	assert.Len(t, got, 2)
	assert.Equal(t, []any{record.Failed, at(70)}, []any{got[appID].State, got[appID].Ended})
	assert.Equal(t, resource.Vector{resource.CPU: 1000}, got[fmt.Sprintf("%s/remainder/%d", appID, ms(20))].Resources, "50 core-seconds over 50 seconds")
}

func TestAnApplicationThatLeavesTheListIsAskedForThenEnded(t *testing.T) {
	rm := newServer(t)
	scheduler := connect(t, rm.URL)
	rm.set(api+"/apps", runningApp(10, `"allocatedVCores": 2,`))
	poll(t, scheduler, start)

	rm.set(api+"/apps", `{"apps": {}}`)
	rm.set(api+"/apps/"+appID, strings.TrimSuffix(strings.TrimPrefix(runningApp(20, `"allocatedVCores": 2,`), `{"apps": `), "}"))
	assert.Equal(t, record.Running, byID(poll(t, scheduler, at(10)))[appID+"/containers"].State)

	delete(rm.replies, api+"/apps/"+appID)
	gone := byID(poll(t, scheduler, at(20)))
	for _, id := range []string{appID, appID + "/containers"} {
		assert.Equal(t, []any{record.Killed, at(20)}, []any{gone[id].State, gone[id].Ended}, id)
	}
	assert.Equal(t, gone, byID(poll(t, scheduler, at(20))), "they may not have been stored")
	assert.Empty(t, poll(t, scheduler, at(30)).Allocations)
}

func TestAClockThatIsFarBehindFailsThePoll(t *testing.T) {
	rm := newServer(t)
	behind := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		rm.ServeHTTP(w, r)
	}))
	defer behind.Close()
	_, err := connect(t, behind.URL).Poll(t.Context(), start)
	require.ErrorContains(t, err, "its clock is 1h0m0s behind")
}

func TestFailoverKeepsCredentialsAtTheAddressesGiven(t *testing.T) {
	first, nm := labelledCluster(t)
	second, stranger, token := newServer(t), newServer(t), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("secret\n"), 0o600))
	scheduler := connect(t, first.URL+"/cluster/,"+second.Listener.Addr().String(), "--node-managers", "--hadoop-user", "yarn", "--delegation-token-file", token)

	assert.Len(t, poll(t, scheduler, start).Nodes, 1)
	for _, r := range first.take() {
		assert.Equal(t, []string{"GET", "yarn", "secret"}, []string{r.Method, r.FormValue("user.name"), r.Header.Get("X-Hadoop-Delegation-Token")})
	}
	requests := nm.take()
	assert.Len(t, requests, 2)
	for _, r := range requests {
		assert.Empty(t, r.FormValue("user.name")+r.Header.Get("X-Hadoop-Delegation-Token"))
	}

	first.set(api+"/apps", "307 "+stranger.URL+api+"/apps")
	_, err := scheduler.Poll(t.Context(), start)
	require.ErrorContains(t, err, "does not answer as an active ResourceManager")
	assert.Empty(t, stranger.take())

	first.set(api+"/info", strings.Replace(active, "ACTIVE", "STANDBY", 1))
	second.set(api+"/apps", runningApp(10, ""))
	assert.Len(t, poll(t, scheduler, start).Allocations, 1)

	second.Close()
	_, err = scheduler.Poll(t.Context(), start)
	assert.ErrorContains(t, err, first.URL+" is STANDBY")
}

func TestABadReplyIsNeverAnEmptyCluster(t *testing.T) {
	for _, bad := range []struct{ path, reply, want string }{
		{api + "/apps", "This is standby RM. Can not find any active RM.", "does not answer as an active"},
		{api + "/apps", `{"apps": {"app": [`, "does not answer as an active"},
		{api + "/apps", `{"error": "log in"}`, "the reply has no apps"},
		{api + "/apps", `{"apps": {"app": [{"id": "` + appID + `", "state": "RUNNING"}]}}`, "yarn.admin.acl"},
		{api + "/nodes", "", "does not answer as an active"},
		{api + "/scheduler", "{}", "describes no scheduler"},
		{containersPath, "<html>", "does not answer as an active"},
	} {
		rm := newServer(t)
		rm.set(api+"/apps", runningApp(10, ""))
		rm.set(bad.path, bad.reply)
		_, err := connect(t, rm.URL).Poll(t.Context(), start)
		assert.ErrorContains(t, err, bad.want, bad.reply)
	}
}

func TestClusterName(t *testing.T) {
	rm := newServer(t)
	for _, want := range []string{"yarn", "east"} {
		name, err := connect(t, rm.URL).Cluster(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, name)
		rm.set("/conf", `{"property": {"key": "yarn.resourcemanager.cluster-id", "value": "east"}}`)
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(runningApp(1000, `"vcoreSeconds": 5, "resourceSecondsMap": {"entry": {"key": "x", "value": "1"}},`), runningApp(2000, `"state": "KILLED",`),
		`{"container": {"containerId": "container_1", "allocatedMB": 1, "startedTime": 5, "assignedNodeId": "n:1"}}`,
		`{"nodes": {"node": {"id": "n:1", "state": "RUNNING", "availMemoryMB": 1, "nodeLabels": ["a"]}}}`,
		`{"scheduler": {"schedulerInfo": {"queueName": "root", "queues": {"queue": {"queueName": "a", "absoluteCapacity": 5}}}}}`)
	rm := newServer(f)
	f.Fuzz(func(t *testing.T, apps, later, containers, nodes, queues string) {
		rm.take()
		rm.set(containersPath, containers)
		rm.set(api+"/nodes", nodes)
		rm.set(api+"/scheduler", queues)
		scheduler := connect(t, rm.URL)
		defer rm.CloseClientConnections()
		for _, reply := range []string{apps, later} {
			rm.set(api+"/apps", reply)
			batch, _ := scheduler.Poll(t.Context(), start)
			for _, a := range batch.Allocations {
				assert.Equal(t, a.State.Ended(), !a.Ended.IsZero(), a.ID)
				assert.False(t, a.State.Ended() && a.Ended.Before(a.Started), a.ID)
				for name, amount := range a.Resources {
					assert.Positive(t, amount, name)
				}
			}
		}
	})
}

func BenchmarkPollOf100000Containers(b *testing.B) {
	rm, lives := newServer(b), make([]life, 100_000)
	for i := range lives {
		lives[i] = life{from: 10, to: 1000, cores: 2, gpus: 1}
	}
	simulate(rm, lives, 500, 1000, false)
	scheduler := connect(b, rm.URL)
	for b.Loop() {
		batch, err := scheduler.Poll(b.Context(), start)
		require.NoError(b, err)
		require.Greater(b, len(batch.Allocations), len(lives))
	}
}
