package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/resource"
)

func place(t require.TestingT, r Request, hosts []Host, members []Member) Plan {
	plan, err := Place(r, hosts, members)
	require.NoError(t, err)
	return plan
}

func hostsOf(plan Plan, actions ...Action) (hosts []string) {
	for _, step := range plan.Steps {
		if slices.Contains(actions, step.Action) {
			hosts = append(hosts, step.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

func vector(text string) resource.Vector {
	v, err := resource.ParseVector(text)
	if err != nil {
		panic(err)
	}
	return v
}

// host makes a host of which some may be held.
func host(name, capacity string, held ...string) Host {
	h := Host{Name: name, Capacity: vector(capacity), Free: vector(capacity), Shared: len(held) > 0}
	var gpus []int64
	for _, text := range held {
		h.Free, gpus = h.Free.Less(vector(text)), append(gpus, vector(text)[resource.GPU])
	}
	h.PartGPUs = PartGPUs(gpus)
	return h
}

// small makes a host of 8 cores for each state, named a, b and so on.
func small(states ...State) (hosts []Host) {
	for i, state := range states {
		hosts = append(hosts, host(string(rune('a'+i)), "cpu=8"))
		hosts[i].State = state
	}
	return hosts
}

// serving makes a member of 2 cores for each group number, on a, b and so on.
func serving(groups ...int) (members []Member) {
	for i, group := range groups {
		members = append(members, Member{Host: string(rune('a' + i)), Index: i, Group: group, Resources: cores(2)})
	}
	return members
}

func cores(n int64) resource.Vector { return resource.Vector{resource.CPU: n * resource.Milli} }

func with[T any](list []T, edit func([]T)) []T {
	edit(list)
	return list
}

// summary writes each step as action, host and group, and then any deficit.
func summary(plan Plan) string {
	var words []string
	for _, step := range plan.Steps {
		words = append(words, fmt.Sprintf("%s:%s%d", step.Action, step.Host, step.Group))
	}
	if plan.Deficit > 0 {
		words = append(words, fmt.Sprint("short:", plan.Deficit), string(plan.Cause))
	}
	return strings.Join(words, " ")
}

func TestChanges(t *testing.T) {
	open := func(n int) []Host { return small(make([]State, n)...) }
	shareFirst := func(h []Host) { h[0].Shared = true }
	drainLast := func(m []Member) { m[len(m)-1].Retired = true }
	for _, c := range []struct {
		name    string
		request Request
		hosts   []Host
		members []Member
		want    string
	}{
		{"release", Request{}, open(2), serving(0, 0), "retire:a0 retire:b0"},
		{"the lowest unused index", Request{Count: 2, Resources: cores(2)}, open(2), serving(0, 0)[1:], "add:a0 keep:b0"},
		{"all or nothing", Request{Count: 9, Resources: cores(4)}, open(2), serving(0), "keep:a0 short:7 capacity"},
		{"best effort", Request{Count: 9, Resources: cores(4), BestEffort: true}, open(2), serving(0), "resize:a0 add:b0 short:7 capacity"},
		{"one member a host", Request{Count: 3, Resources: cores(2)}, open(2), nil, "short:1 same-host"},
		{"another's exclusive host", Request{Count: 1, Resources: cores(2)}, with(open(1), func(h []Host) { h[0].Taken = true }), nil, "short:1 exclusivity"},
		{"becoming exclusive", Request{Count: 1, Resources: cores(2), Exclusive: true}, with(open(2), shareFirst), serving(0), "retire:a0 add:b0"},

		{"growing without room", Request{Count: 1, Resources: cores(4)}, append([]Host{host("a", "cpu=8", "cpu=5")}, open(2)[1]), serving(0), "retire:a0 add:b0"},
		{"growing with nowhere to go", Request{Count: 1, Resources: cores(4)}, []Host{host("a", "cpu=8", "cpu=5")}, serving(0), "keep:a0 short:1 retirement"},
		{"shrinking on a full host", Request{Count: 1, Resources: cores(1)}, []Host{host("a", "cpu=8", "cpu=9")}, serving(0), "resize:a0"},
		{"fewer and larger move", Request{Count: 1, Resources: cores(4)}, open(3), serving(0, 0), "retire:a0 retire:b0 add:c0"},
		{"unless they cannot", Request{Count: 1, Resources: cores(4)}, open(2), serving(0, 0), "resize:a0 retire:b0"},
		{"more and smaller shards move", Request{Count: 2, Resources: cores(1), Drain: true}, open(3), serving(0), "retire:a0 add:b0 add:c0"},

		{"new groups", Request{Count: 4, Groups: 2, Resources: cores(2)}, open(4), nil, "add:a0 add:b0 add:c1 add:d1"},
		{"an overfull group", Request{Count: 2, Groups: 2, Resources: cores(2)}, open(3), serving(0, 0), "keep:a0 retire:b0 add:c1"},
		{"with no other host", Request{Count: 2, Groups: 2, Resources: cores(2)}, open(2), serving(0, 0), "keep:a0 keep:b1"},
		{"a group that is gone", Request{Count: 4, Groups: 2, Resources: cores(2)}, open(4), serving(0, 1, 2), "keep:a0 keep:b1 keep:c1 add:d0"},

		{"a flagged host", Request{Count: 1, Resources: cores(2)}, small(Flagged, Open), serving(0), "retire:a0 add:b0"},
		{"with no replacement", Request{Count: 1, Resources: cores(2)}, small(Flagged, Closed), serving(0), "keep:a0"},
		{"a closed host", Request{Count: 1, Resources: cores(2)}, small(Closed, Open), serving(0), "keep:a0"},
		{"a host that is down", Request{Count: 1, Resources: cores(2), BestEffort: true}, small(Down), serving(0), "keep:a0 short:1 capacity"},
		{"a host that is gone", Request{Count: 1, Resources: cores(2)}, open(2)[1:], serving(0), "retire:a0 add:b0"},
		{"a draining member returns", Request{Count: 2, Resources: cores(2)}, open(3), with(serving(0, 0), drainLast), "keep:a0 keep:b0"},
		{"unless it is flagged", Request{Count: 1, Resources: cores(2)}, small(Flagged), with(serving(0), drainLast), "retire:a0 short:1 capacity"},

		{"a spare is held back", Request{Count: 2, Resources: cores(8), Spares: 1}, open(2), nil, "short:1 capacity"},
		{"for a failure", Request{Count: 1, Resources: cores(2), Spares: 1}, small(Down, Open), serving(0), "retire:a0 add:b0"},

		{"a type", Request{Type: "proxy"}, small(Open, Unwanted, Down, Flagged, Open), nil, "add:a0 add:e0"},
		{"too few of it", Request{Type: "proxy", AtLeast: 3}, open(2), nil, "short:1 capacity"},
	} {
		assert.Equal(t, c.want, summary(place(t, c.request, c.hosts, c.members)), c.name)
	}
}

func TestATypeRetiresOneAtATime(t *testing.T) {
	members := []Member{{Host: "a"}, {Host: "b", Index: 1}, {Host: "c", Index: 2}}
	plan := func(atLeast int, states ...State) string {
		return summary(place(t, Request{Type: "proxy", AtLeast: atLeast}, small(states...), members))
	}
	assert.Equal(t, "keep:a0 keep:b0 retire:c0", plan(0, Flagged, Flagged, Flagged))
	assert.Equal(t, "keep:a0 keep:b0 keep:c0", plan(3, Flagged, Flagged, Flagged))
	assert.Equal(t, "keep:a0 retire:b0 keep:c0", plan(0, Flagged, Down, Flagged))
	members[0].Retired = true
	assert.Equal(t, "retire:a0 keep:b0 keep:c0", plan(0, Flagged, Down, Flagged))
}

func TestChoiceOfHost(t *testing.T) {
	const big = "cpu=64,memory=256Gi,gpu=8"
	for _, c := range []struct {
		name, resources string
		worse, better   Host
	}{
		{"no GPUs for a member that needs none", "cpu=8", host("a", big), host("b", "cpu=8")},
		{"CPU that no GPU is waiting for", "cpu=16,gpu=1", host("a", big, "cpu=32,gpu=4"), host("b", big, "cpu=8,gpu=3")},
		{"whole hosts are kept whole", "cpu=4,gpu=1", host("a", big), host("b", big, "cpu=4,gpu=1")},
		{"and whole devices", "gpu=0.5", host("a", big, "gpu=7"), host("b", big, "gpu=0.5")},
		{"two halves are not a GPU", "gpu=0.8", host("a", "gpu=2", "gpu=0.6", "gpu=0.6"), host("b", big)},
		{"two of 16 GiB are not one of 32", "gpu=1,gpu_memory=32Gi", host("a", "gpu=2,gpu_memory=32Gi"), host("b", "gpu=8,gpu_memory=256Gi")},
		{"room to double", "cpu=6", host("a", "cpu=8"), host("b", "cpu=12")},
	} {
		assert.Equal(t, "add:b0", summary(place(t, Request{Count: 1, Resources: vector(c.resources)}, []Host{c.worse, c.better}, nil)), c.name)
	}

	hosts := small(Open, Open, Open, Open, Open)
	for i, domain := range []string{"s1", "s1", "s2", "s2", "s3"} {
		hosts[i].Domain = domain
	}
	assert.Equal(t, "keep:a0 add:c0 add:e0", summary(place(t, Request{Count: 3, Resources: cores(2)}, hosts, serving(0))))
}

func TestAShortfallGivesTheNumbers(t *testing.T) {
	hosts := []Host{host("a", "cpu=8,memory=64Gi", "cpu=5"), host("b", "cpu=4,memory=16Gi,gpu=2,gpu_memory=32Gi", "gpu=0.6", "gpu=0.7")}
	for resources, want := range map[string]string{
		"cpu=9":                 "a member needs 9 cpu, and no node has more than 8 cpu",
		"licence/matlab=1":      "a member needs 1 licence/matlab, and no node has more than 0 licence/matlab",
		"gpu=1,gpu_memory=24Gi": "a member needs 24 GiB gpu_memory on each GPU, and no GPU has more than 16 GiB gpu_memory",
		"memory=32Gi,gpu=1":     "a member needs 1 gpu, 32 GiB memory, and no one node has all of that",
		"gpu=0.5":               "2 nodes with at most 0.4 gpu free, where a member needs 0.5 gpu",
		"cpu=4":                 "1 node with at most 3 cpu free, where a member needs 4 cpu; 1 node with a member, and a node takes only one",
	} {
		assert.Equal(t, want, place(t, Request{Count: 2, Resources: vector(resources)}, hosts, nil).Detail)
	}
	assert.Equal(t, "the request selects none of the fleet's 1 node", place(t, Request{Count: 1, Resources: cores(1)}, small(Unwanted), nil).Detail)
}

func TestBadRequests(t *testing.T) {
	for want, r := range map[string]Request{
		"cannot be negative":                    {Count: -1},
		"cpu is -1":                             {Count: 1, Resources: cores(-1)},
		"have no resources":                     {Count: 1, Resources: cores(0)},
		"gpu is 1.5":                            {Count: 1, Resources: vector("gpu=1.5")},
		"7 members do not divide into 3 groups": {Count: 7, Groups: 3, Resources: cores(1)},
		"leave out the count":                   {Type: "proxy", Count: 1},
		"is for a type":                         {AtLeast: 1},
	} {
		_, err := Place(r, nil, nil)
		assert.ErrorContains(t, err, want)
	}
}
