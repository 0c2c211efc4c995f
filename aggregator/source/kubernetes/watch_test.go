package kubernetes

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
)

func TestAPodBetweenPollsIsReportedUntilThatIsSent(t *testing.T) {
	c := newCluster(t)
	assert.Empty(t, c.poll().Allocations)
	c.set("jobs", "j", `metadata: {ownerReferences: [{kind: CronJob, name: nightly, uid: c, controller: true}]}`)
	c.set("pods", "p", running("cpu: 1", `metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, uid: j, controller: true}]}`))
	c.delete("jobs", "j")
	deleting := time.Now()
	c.delete("pods", "p")

	unsent := c.since
	for range 2 { // As if the aggregator were away.
		c.since = unsent
		p := c.pod("p")
		assert.Equal(t, record.Killed, p.State)
		assert.Equal(t, "team/nightly", p.Pipeline)
		assert.Equal(t, at(5), p.Started)
		assert.WithinRange(t, p.Ended, deleting.Truncate(time.Millisecond), time.Now())
	}
	assert.Empty(t, c.poll().Allocations)
	assert.Empty(t, c.pods.entries)
	assert.Empty(t, c.jobs.entries)
}

func TestAPodThatFinishedBeforeTheLastPollIsReportedWhenTheNewsComes(t *testing.T) {
	c := newCluster(t)
	c.poll()
	c.set("pods", "p", ended("Succeeded", "", "exitCode: 0", ""))
	assert.Equal(t, at(60), c.pod("p").Ended)
	assert.Empty(t, c.poll().Allocations)
}

func TestABrokenWatchFailsAPollAndEndsWhatWentUnseen(t *testing.T) {
	c := newCluster(t)
	for _, uid := range []string{"a", "b", "c", "d", "old"} {
		c.set("pods", uid, running("cpu: 1", "metadata: {name: web-0}"))
	}
	assert.Len(t, c.poll().Allocations, 5)
	c.poll()
	seen := c.since

	c.endWatch(object{"type": "ERROR", "object": status(http.StatusGone)})
	c.await(&c.lock, func() bool { return len(c.pods.ended) > 0 })
	broke := time.Now()
	c.delete("pods", "old")
	c.set("pods", "new", running("cpu: 2", "metadata: {name: web-0}"))
	time.Sleep(5 * time.Millisecond)

	c.setRefusal("list pods", http.StatusInternalServerError)
	for range 2 {
		_, err := c.Poll(t.Context(), c.since)
		require.ErrorContains(t, err, "list pods")
	}
	c.setRefusal("list pods", 0)
	batch := c.poll()
	assert.Len(t, batch.Allocations, 6)
	assert.Equal(t, record.Running, find(batch, "new")[0].State)
	assert.Equal(t, record.Killed, find(batch, "old")[0].State)
	assert.WithinRange(t, find(batch, "old")[0].Ended, seen.Truncate(time.Millisecond), broke)
}

func TestAWatchThatIsClosedAtOnceIsBroken(t *testing.T) {
	c := newCluster(t)
	c.poll()
	c.await(&c.lock, func() bool { // On a busy machine the first may have lasted long enough to be renewed.
		if watch := c.watches["pods"]; watch != nil {
			watch <- nil
			delete(c.watches, "pods")
		}
		return len(c.pods.ended) > 0
	})
	_, err := c.Poll(t.Context(), c.since)
	require.ErrorContains(t, err, "the watch of pods broke")
	c.poll()
}

func TestAWatchThatTimesOutIsRenewedFromWhereItWas(t *testing.T) {
	c := newCluster(t)
	c.poll()
	c.set("pods", "p", running("cpu: 1", ""))
	c.endWatch(nil)
	c.await(&c.lock, func() bool { return c.watches["pods"] != nil })
	assert.Equal(t, "1", c.resumed)
	c.delete("pods", "p")
	assert.Equal(t, record.Killed, c.pod("p").State)
}

func TestARefusalIsNeverAnEmptyCluster(t *testing.T) {
	for _, request := range []string{"list kube-system", "list nodes", "watch pods", "list resourceclaims", "list localqueues"} {
		t.Run(request, func(t *testing.T) {
			c := newCluster(t)
			c.setRefusal(request, http.StatusForbidden)
			_, err := c.Poll(t.Context(), c.since)
			require.ErrorContains(t, err, "Forbidden; grant the role")
			c.setRefusal(request, 0)
			c.poll()
		})
	}
}

func TestAClusterNeedsNeitherKueueNorClaims(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{kueueGroup, "resourceclaims", "resourceslices"} {
		c.setRefusal("list "+name, http.StatusNotFound)
	}
	c.set("pods", "p", running("cpu: 1", ""))
	assert.Equal(t, record.Running, c.pod("p").State)
	name, err := c.Cluster(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "kubernetes-0badcafe", name)
}

// Making a Scheduler connects to nothing, so none of these can reach a cluster.
func TestNoClusterIsGuessedAt(t *testing.T) {
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	empty := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	for message, args := range map[string][]string{
		"no cluster is named":        nil,
		"missing, empty or has no":   {"--kubeconfig", empty},
		"no such file":               {"--kubeconfig", empty + ".absent"},
		"outside a pod":              {"--in-cluster"},
		"--in-cluster uses no kubec": {"--in-cluster", "--kubeconfig", empty},
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		open := Flags(flags)
		require.NoError(t, flags.Parse(args))
		_, err := open()
		assert.ErrorContains(t, err, message)
	}
}
