package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// placeRig is an aggregator with nodes n1, n2 and so on, each of 8 cores and 2 GPUs.
type placeRig struct {
	*harness.Aggregator
	t *testing.T
}

func newPlaceRig(t *testing.T, nodes int, args ...string) placeRig {
	t.Helper()
	r := placeRig{harness.Serve(t, args...), t}
	for i := range nodes {
		r.send(`{"kind": "node", "name": "n%d", "gpu_model": "NVIDIA A100", "capacity": {"cpu": 8, "memory": "64Gi", "gpu": 2, "gpu_memory": "80Gi"}}`, i+1)
	}
	return r
}

func (r placeRig) send(format string, args ...any) {
	r.t.Helper()
	harness.Call(r.Aggregator, api.SendRecords, decode[record.Batch](r.t, fmt.Sprintf(format, args...)))
}

// start says that a job is running on a node.
func (r placeRig) start(name, node, resources string) {
	r.t.Helper()
	r.send(`{"id": "%s@%s", "name": %[1]q, "nodes": [%[2]q], "resources": %s, "started": %q}`, name, node, resources, time.Now().Add(-time.Hour).Format(time.RFC3339))
}

func (r placeRig) run(command string) string {
	r.t.Helper()
	return harness.Output(r.t, r.Command(strings.Fields(command)...))
}

// place returns the nodes to add, keep and retire, any deficit, and whether the command failed.
func (r placeRig) place(args string) string {
	r.t.Helper()
	stdout, err := r.Command(strings.Fields("place --format json " + args)...).Output()
	out := decode[api.Placement](r.t, string(stdout))
	summary := fmt.Sprint(out.Add, out.Keep, out.Retire)
	if out.Deficit > 0 {
		summary += fmt.Sprintf(" %d short: %s", out.Deficit, *out.Cause)
	}
	if err != nil {
		summary += ", failed"
	}
	return summary
}

func (r placeRig) reservedCores() float64 {
	r.t.Helper()
	root := decode[[]struct{ Reserved map[string]float64 }](r.t, r.run("queues --format json"))[0]
	return root.Reserved["cpu"]
}

func TestAPlacementIsReservedChangedAndReleased(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 3)
	assert.Equal(t, "[n1 n2] [] []", r.place("web --count 2 --resources cpu=6"))
	assert.Zero(t, r.reservedCores(), "a dry run")
	assert.Equal(t, "[n1 n2] [] []", r.place("web --count 2 --resources cpu=6 --apply"))
	assert.InDelta(t, 12, r.reservedCores(), 0)

	assert.Equal(t, "[] [] [] 1 short: capacity, failed", r.place("db --count 2 --resources cpu=6 --apply"))
	assert.InDelta(t, 12, r.reservedCores(), 0, "all or nothing")
	assert.Equal(t, "[n3] [] [] 1 short: capacity", r.place("db --count 2 --resources cpu=6 --best-effort --apply"))

	r.Kill()
	r.Restart()
	assert.Equal(t, "[] [n1 n2] []", r.place("WEB --count 2 --resources cpu=8 --apply"))
	assert.InDelta(t, 22, r.reservedCores(), 0, "resized in place")
	assert.Equal(t, "[] [n1] [n2]", r.place("web --count 1 --resources cpu=8 --drain --apply"))
	assert.InDelta(t, 22, r.reservedCores(), 0, "still draining")
	assert.Equal(t, "[] [n1] [n2]", r.place("web --count 1 --resources cpu=8 --apply"))
	assert.Equal(t, "[n2] [n1] []", r.place("web --count 2 --resources cpu=8 --groups 2 --apply"))
	assert.Regexp(t, `n1 +keep +0 +0 +8 cpu +-\nn2 +keep +1 +1 +8 cpu`, r.run("place web --count 2 --resources cpu=8 --groups 2"))
	assert.Contains(t, r.run("place web --count 0 --format csv"), "n2,retire,1,1,8,")

	assert.Equal(t, "[] [] [n1 n2]", r.place("web --count 0 --apply"))
	assert.Equal(t, "[] [] [n3]", r.place("db --count 0 --apply"))
	assert.Zero(t, r.reservedCores())
	assert.JSONEq(t, `{"name": "web", "add": [], "keep": [], "retire": [], "deficit": 0, "cause": null, "applied": false, "members": []}`,
		r.run("place web --count 0 --format json"))
}

func TestPlacementWorksFromWhatIsFree(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 3)
	r.start("one", "n1", `{"cpu": 1, "gpu": 0.6}`)
	r.start("two", "n1", `{"cpu": 1, "gpu": 0.6}`)
	r.send(`{"kind": "node", "name": "n3", "state": "drained", "capacity": {"cpu": 8, "gpu": 2}}`)
	assert.Equal(t, "[n2] [] [] 2 short: capacity", r.place("web --count 3 --resources gpu=0.8 --best-effort"), "n1 has 0.4 of each GPU")
	assert.Equal(t, "[] [] [] 1 short: exclusivity, failed", r.place("web --count 2 --resources cpu=1 --exclusive"))
	assert.Equal(t, "[] [] [] 1 short: capacity, failed", r.place("web --count 1 --resources cpu=1 --gpu-model A10"))

	const web = "web --count 1 --resources cpu=4 --gpu-model a100 --apply"
	assert.Equal(t, "[n2] [] []", r.place(web+" --exclusive"))
	assert.Equal(t, "[] [] [] 1 short: exclusivity, failed", r.place("db --count 2 --resources cpu=4"))
	r.start("web", "n2", `{"cpu": 4}`)
	assert.Equal(t, "[] [n2] []", r.place(web+" --exclusive"), "its own work is no other owner")
	assert.Equal(t, "[] [n2] []", r.place(web))
	assert.Equal(t, "[n1 n2] [] []", r.place("db --count 2 --resources cpu=4"), "and does not count twice")
	assert.Equal(t, "[n1] [] [] 1 short: capacity", r.place("db --count 2 --resources cpu=4.001 --best-effort"))

	r.send(`{"kind": "node", "name": "n2", "state": "down", "capacity": {"cpu": 8}}`)
	assert.Equal(t, "[n1] [] [n2]", r.place("web --count 1 --resources cpu=4"))
}

func TestPlacementByFlavor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"settings.yaml": `flavors:
  - {name: a2, cpu: 8, memory: 66Gi, gpu: 2, gpu_memory: 40Gi, gpu_model: A100, overhead: {memory: 2Gi}}
  - {name: a1-large, cpu: 4, memory: 32Gi, gpu: 1, gpu_memory: 80Gi}
  - {name: t1, cpu: 4, memory: 16Gi, gpu: 1, gpu_model: T4}
`})
	r := newPlaceRig(t, 1, "--config", dir+"/settings.yaml")
	assert.Equal(t, "[n1] [] []", r.place("web --count 1 --flavor a2"))
	assert.Equal(t, "[] [] [] 1 short: capacity, failed", r.place("web --count 1 --flavor a1-large"))
	assert.Equal(t, "[] [] [] 1 short: capacity, failed", r.place("web --count 1 --flavor t1"))
	assert.Contains(t, harness.Failure(t, r.Command("place", "web", "--count", "1", "--flavor", "h8")), "choose from a2, a1-large, t1")
}

func TestAFlaggedNodeIsLeft(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 2)
	const web = "web --count 1 --resources cpu=1 --apply"
	assert.Equal(t, "[n1] [] []", r.place(web))
	assert.Regexp(t, `n1 .* web\n`, r.run("retire N1"))
	r.Kill()
	r.Restart()
	assert.Equal(t, "[n2] [] [n1]", r.place(web))
	assert.Regexp(t, `n1 .* -\n`, r.run("retire"))
	r.run("retire n2")
	assert.Regexp(t, `n2 +keep .* flagged to retire`, r.run("place "+web), "it has nowhere to go")
	assert.NotContains(t, r.run("retire n1 --undo"), "n1")
	assert.Equal(t, "[n1] [] [n2]", r.place(web))
}

func TestPlacementOnAgentsNodes(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 0)
	for name, kind := range map[string]string{"p1": "proxy", "p2": "proxy", "w1": "worker"} {
		startAgent(t, r.Aggregator, name, "--label", "type="+kind)
	}
	for _, name := range []string{"p1", "p2", "w1"} {
		r.AwaitNode(name, "is measured", measured)
	}
	assert.Equal(t, "[w1] [] []", r.place("web --count 1 --resources memory=1Mi --select type=worker"))
	const edge = "edge --type proxy --apply"
	assert.Equal(t, "[p1 p2] [] []", r.place(edge))
	r.run("retire p1")
	r.run("retire p2")
	assert.Equal(t, "[] [p1] [p2]", r.place(edge))
	assert.Equal(t, "[] [p1] []", r.place(edge+" --at-least 1"))
	assert.Equal(t, "[] [] [p1]", r.place(edge))
}

func TestPlacementsAtOnceNeverOverbook(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 3)
	client := api.NewClient(r.Admin)
	defer client.Close()
	var members atomic.Int64
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			in := api.PlaceInput{Name: fmt.Sprint("service", i/2), Count: new(2), Resources: "cpu=2", BestEffort: true}
			if out, err := api.ApplyPlacement.Call(t.Context(), client, in); assert.NoError(t, err) {
				members.Add(int64(len(out.Add)))
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 12, members.Load())
	for _, node := range harness.Call(r.Aggregator, api.ListNodes, api.NodesInput{}) {
		assert.Zero(t, node.Available[resource.CPU], node.Name)
	}
}

func TestPlacementMistakes(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 2)
	for command, want := range map[string]string{
		"place web":                                            "give either a count with resources, or a type",
		"place web --count 1 --type proxy":                     "give either a count with resources, or a type",
		"place web --count 1":                                  "give them as cpu=8",
		"place web --count 1 --resources cpu=-1":               "cpu is -1",
		"place web --count 1 --resources memory=lots":          "is not a size",
		"place web --count 3 --groups 2 --resources cpu=1":     "3 members do not divide into 2 groups",
		"place web --count 1 --resources cpu=1 --queue a..b":   "has an empty level",
		"place web --count 1 --resources cpu=1 --select rack1": "is not KEY=VALUE",
		"place 4711 --count 0":                                 "start with a letter",
		"retire n9":                                            `no node is called "n9"`,
		"retire --undo":                                        "name the node",
	} {
		assert.Contains(t, harness.Failure(t, r.Command(strings.Fields(command)...)), want)
	}
	output, err := r.Command("place", "web", "--count", "1", "--resources", "memory=1Ti").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "a member needs 1024 GiB memory, and no node has more than 64 GiB memory")

	reader := api.NewClient(r.Token("reader"))
	defer reader.Close()
	in := api.PlaceInput{Name: "web", Count: new(1), Resources: "cpu=1"}
	_, err = api.Place.Call(t.Context(), reader, in)
	require.NoError(t, err)
	_, err = api.ApplyPlacement.Call(t.Context(), reader, in)
	require.ErrorContains(t, err, "admin")
}

func TestANodeThatOnlyJobsNameIsNotCalledDown(t *testing.T) {
	t.Parallel()
	r := newPlaceRig(t, 0)
	r.start("train", "n1", `{"cpu": 1}`)
	assert.Contains(t, harness.Call(r.Aggregator, api.Place, api.PlaceInput{Name: "web", Count: new(1), Resources: "cpu=1"}).Detail, "1 node of unknown size, which an agent")
}
