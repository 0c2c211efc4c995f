package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

var kinds = map[string]struct{ kind, version string }{
	"pods": {"Pod", "v1"}, "nodes": {"Node", "v1"}, "resourcequotas": {"ResourceQuota", "v1"}, "jobs": {"Job", "batch/v1"},
	"resourceslices": {"ResourceSlice", "resource.k8s.io/v1"}, "resourceclaims": {"ResourceClaim", "resource.k8s.io/v1"},
	"localqueues": {"LocalQueue", kueueVersion}, "clusterqueues": {"ClusterQueue", kueueVersion},
}

const kueueVersion = "kueue.x-k8s.io/v1beta2"

// cluster is a Scheduler with a stand-in API server, for faults and for what only a
// kubelet or a driver would write. e2e/rigs tests it on a real one.
type cluster struct {
	*Scheduler
	t     *testing.T
	since time.Time

	lock    sync.Mutex
	objects map[string][]object
	watches map[string]chan any // A nil event closes the watch.
	refuse  map[string]int      // By "list pods" and the like.
	version int
	resumed string // The version from which pods were last watched.
}

type object map[string]any

func (o object) uid() any { return o["metadata"].(map[string]any)["uid"] }

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, objects: map[string][]object{}, watches: map[string]chan any{}, refuse: map[string]int{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	var err error
	c.Scheduler, err = New(&rest.Config{Host: server.URL}, []string{"user"})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, verb, query := path.Base(r.URL.Path), "list", r.URL.Query()
	if query.Has("watch") {
		verb = "watch"
	}
	w.Header().Set("Content-Type", "application/json")
	send := func(reply any) {
		_ = json.NewEncoder(w).Encode(reply) // The client may have gone.
		w.(http.Flusher).Flush()
	}
	c.lock.Lock()
	code, items, version, events := c.refuse[verb+" "+name], slices.Clone(c.objects[name]), c.version, make(chan any, 100)
	if verb == "watch" && code == 0 {
		if c.watches[name] = events; name == "pods" {
			c.resumed = query.Get("resourceVersion")
		}
	}
	c.lock.Unlock()

	switch {
	case code != 0:
		w.WriteHeader(code)
		send(status(code))
	case name == "kube-system":
		send(object{"kind": "Namespace", "apiVersion": "v1", "metadata": object{"uid": "0badcafe-0000"}})
	case name == kueueGroup:
		send(object{"preferredVersion": object{"groupVersion": kueueVersion}})
	case verb == "list": // Two to a page.
		from, _ := strconv.Atoi(query.Get("continue"))
		meta := object{"resourceVersion": strconv.Itoa(version)}
		if items = items[from:]; query.Has("limit") && len(items) > 2 {
			items, meta["continue"] = items[:2], strconv.Itoa(from+2)
		}
		send(object{"kind": kinds[name].kind + "List", "apiVersion": kinds[name].version, "metadata": meta, "items": items})
	default:
		w.(http.Flusher).Flush()
		for {
			select {
			case event := <-events:
				if event == nil {
					return
				}
				send(event)
			case <-r.Context().Done():
				return
			}
		}
	}
}

func status(code int) object {
	return object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": http.StatusText(code)}
}

// set adds or replaces an object. Its name is its UID, and its namespace team, unless the YAML says otherwise.
func (c *cluster) set(kind, uid, text string) {
	c.t.Helper()
	o := object{}
	require.NoError(c.t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", "")), &o))
	meta := map[string]any{"uid": uid, "name": uid, "namespace": "team", "creationTimestamp": at(0)}
	given, _ := o["metadata"].(map[string]any)
	maps.Copy(meta, given)
	o["kind"], o["apiVersion"], o["metadata"] = kinds[kind].kind, kinds[kind].version, meta
	c.change(kind, "MODIFIED", uid, o)
}

func (c *cluster) delete(kind, uid string) { c.change(kind, "DELETED", uid, nil) }

// change returns once a watch, if there is one, has delivered the event.
func (c *cluster) change(kind, event, uid string, o object) {
	c.t.Helper()
	c.lock.Lock()
	if i := slices.IndexFunc(c.objects[kind], func(o object) bool { return o.uid() == uid }); i >= 0 {
		if o == nil {
			o = c.objects[kind][i]
		}
		c.objects[kind] = slices.Delete(c.objects[kind], i, i+1)
	}
	c.version++
	o["metadata"].(map[string]any)["resourceVersion"] = strconv.Itoa(c.version)
	if event != "DELETED" {
		c.objects[kind] = append(c.objects[kind], o)
	}
	watch := c.watches[kind]
	c.lock.Unlock()
	if watch == nil {
		return
	}
	sent := time.Now()
	watch <- object{"type": event, "object": o}
	current := map[string]*time.Time{
		"pods": &c.pods.current, "nodes": &c.nodes.current, "resourcequotas": &c.quotas.current, "jobs": &c.jobs.current,
		"resourceslices": &c.slices.current, "resourceclaims": &c.claims.current,
	}[kind]
	c.await(&c.mu, func() bool { return current.After(sent) })
}

func (c *cluster) await(guard *sync.Mutex, condition func() bool) {
	c.t.Helper()
	require.Eventually(c.t, func() bool {
		guard.Lock()
		defer guard.Unlock()
		return condition()
	}, time.Minute, time.Millisecond)
}

// endWatch sends the watch of pods its last event. Changes then reach no watch until there is a new one.
func (c *cluster) endWatch(event any) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.watches["pods"] <- event
	delete(c.watches, "pods")
}

func (c *cluster) setRefusal(request string, code int) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.refuse[request] = code
}

// poll returns what a source would send, which must all be valid.
func (c *cluster) poll() record.Batch {
	c.t.Helper()
	began := time.Now()
	batch, err := c.Poll(c.t.Context(), c.since)
	require.NoError(c.t, err)
	c.since = began
	data, err := json.Marshal(batch)
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal(data, &batch))
	return batch
}

// pod polls, and returns the present state of an allocation.
func (c *cluster) pod(uid string) record.Allocation {
	c.t.Helper()
	all := find(c.poll(), uid)
	require.NotEmpty(c.t, all, "no record of %s", uid)
	return all[len(all)-1]
}

func find(batch record.Batch, uid string) []record.Allocation {
	return slices.DeleteFunc(slices.Clone(batch.Allocations), func(a record.Allocation) bool { return a.ID != uid })
}

// at returns a time some seconds into the tests' day.
func at(seconds int) time.Time { return time.Date(2026, 3, 1, 10, 0, seconds, 0, time.UTC) }

// running is a pod that was bound to n1 at 10:00:05, with some requests and any further YAML.
func running(requests, more string) string {
	return fmt.Sprintf(`spec: {nodeName: n1, containers: [{name: main, resources: {requests: {%s}}}]}
	status: {phase: Running, conditions: [%s]}
	%s`, requests, bound, more)
}

const bound = `{type: PodScheduled, status: "True", lastTransitionTime: "2026-03-01T10:00:05Z"}`

func amounts(t *testing.T, text string) resource.Vector {
	t.Helper()
	v, err := resource.ParseVector(text)
	require.NoError(t, err)
	return v
}
