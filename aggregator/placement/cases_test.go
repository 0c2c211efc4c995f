package placement

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/resource"
)

// The cases are stated in terms of Vespa's allocator. Each is answered by calling Place.
func TestCases(t *testing.T) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	functions := map[string]func(*testing.T, json.RawMessage) any{"nodeSpec": nodeSpec, "allocate": allocate, "skewOrder": skewOrder}
	for _, c := range decode[[]struct {
		ID, Function    string
		Input, Expected json.RawMessage
	}](t, data) {
		t.Run(c.ID, func(t *testing.T) {
			got, err := json.Marshal(functions[c.Function](t, c.Input))
			require.NoError(t, err)
			assert.JSONEq(t, string(c.Expected), string(got))
		})
	}
}

func decode[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &v))
	return v
}

type caseResources struct {
	VCPU, Memory, Disk, Bandwidth int64
	Container                     *bool
}

func (r caseResources) vector() resource.Vector {
	if r.Container != nil && !*r.Container {
		return nil // A whole machine is a member by its type, with no resources of its own.
	}
	return resource.Vector{resource.CPU: r.VCPU * resource.Milli, resource.Memory: r.Memory << 30, resource.Disk: r.Disk * 1e9, "bandwidth": r.Bandwidth * resource.Milli}
}

type caseSpec struct {
	Count              int
	Resources          caseResources
	Exclusive, CanFail bool
	Type               string
}

// request switches off resizing, which the cases predate.
func (s caseSpec) request() Request {
	if s.Type != "" {
		return Request{Type: s.Type}
	}
	return Request{Count: s.Count, Resources: s.Resources.vector(), Exclusive: s.Exclusive, BestEffort: !s.CanFail, NoResize: true}
}

func roomy(name string) Host {
	all := caseResources{VCPU: 64, Memory: 512, Disk: 4000, Bandwidth: 100}.vector()
	return Host{Name: name, Capacity: all, Free: all}
}

func nodeSpec(t *testing.T, input json.RawMessage) any {
	in := decode[struct {
		Spec  caseSpec
		Calls [][]json.RawMessage
	}](t, input)
	var answers []any
	for _, call := range in.Calls {
		answers = append(answers, ask(t, in.Spec.request(), decode[string](t, call[0]), call[1:]))
	}
	return answers
}

// ask answers one of NodeSpec's questions by what a plan does.
func ask(t *testing.T, r Request, question string, args []json.RawMessage) any {
	number := func(i int) int { return decode[int](t, args[i]) }
	fleet := func(serving, flagged, empty int) (hosts []Host, members []Member) {
		for i := range serving + empty {
			if hosts = append(hosts, roomy(fmt.Sprint("h", i))); i < serving {
				members = append(members, Member{Host: hosts[i].Name, Index: i, Resources: r.Resources})
			}
			if i < flagged {
				hosts[i].State = Flagged
			}
		}
		return hosts, members
	}
	plan := func(hosts []Host, members []Member) Plan { return place(t, r, hosts, members) }
	switch question {
	case "deficit":
		return plan(fleet(number(0), 0, 0)).Deficit
	case "fulfilledBy":
		return plan(fleet(number(0), 0, 0)).Deficit == 0
	case "saturatedBy":
		return len(hostsOf(plan(fleet(number(0), 0, 1)), Add)) == 0
	case "exclusive":
		shared := roomy("h")
		shared.Shared = true
		return len(plan([]Host{shared}, nil).Steps) == 0
	case "canFail":
		return plan(nil, nil).Refused
	case "considerRetiring": // When no replacement is certain.
		return len(hostsOf(plan(fleet(1, 1, 0)), Retire)) > 0
	case "idealRetired":
		return len(hostsOf(plan(fleet(number(0), number(1), 0)), Retire))
	case "fraction":
		hosts, _ := fleet(0, 0, 9)
		whole := plan(hosts, nil)
		r.Groups = number(0)
		split, err := Place(r, hosts, nil)
		if err != nil {
			return "error"
		} else if assert.ObjectsAreEqual(whole, split) {
			return "unchanged"
		}
		return len(slices.DeleteFunc(split.Steps, func(s Step) bool { return s.Group != 0 }))
	case "compatible":
		r.Count = min(r.Count, 1)
		hosts, members := fleet(1, 0, 1)
		members[0].Resources = decode[caseResources](t, args[0]).vector()
		return len(hostsOf(plan(hosts, members), Retire)) == 0
	}
	require.FailNow(t, "unknown question", question)
	return nil
}

func allocate(t *testing.T, input json.RawMessage) any {
	in := decode[struct {
		Kind       string
		Spec       caseSpec
		Candidates []struct {
			Name, Host                  string
			Index                       *int
			Resources                   *caseResources
			WantToRetire, HostHasOthers bool
		}
	}](t, input)
	r := in.Spec.request()
	r.Drain = in.Kind == "sharded"
	var hosts []Host
	var members []Member
	names := map[string]string{} // The first candidate on each host.
	for _, c := range in.Candidates {
		h := roomy(cmp.Or(c.Host, c.Name))
		if h.Shared = c.HostHasOthers; c.WantToRetire {
			h.State = Flagged
		}
		if names[h.Name] == "" {
			hosts, names[h.Name] = append(hosts, h), c.Name
		}
		if c.Index != nil {
			members = append(members, Member{Host: h.Name, Index: *c.Index, Resources: cmp.Or(c.Resources, &in.Spec.Resources).vector()})
		}
	}
	plan := place(t, r, hosts, members)
	if plan.Refused {
		return map[string]any{"error": plan.Cause, "deficit": plan.Deficit}
	}
	named := func(actions ...Action) (list []string) {
		for _, host := range hostsOf(plan, actions...) {
			list = append(list, names[host])
		}
		return list
	}
	return map[string]any{"serving": named(Add, Keep, Resize), "retired": named(Retire), "deficit": plan.Deficit}
}

func skewOrder(t *testing.T, input json.RawMessage) any {
	in := decode[struct {
		Node  [3]int64
		Hosts []struct {
			Name        string
			Used, Total [3]int64
		}
	}](t, input)
	vector := func(v [3]int64) resource.Vector { return caseResources{VCPU: v[0], Memory: v[1], Disk: v[2]}.vector() }
	var hosts []Host
	for _, h := range in.Hosts {
		hosts = append(hosts, Host{Name: h.Name, Capacity: vector(h.Total), Free: vector(h.Total).Less(vector(h.Used))})
	}
	var order []string
	for _, step := range place(t, Request{Count: len(hosts), Resources: vector(in.Node)}, hosts, nil).Steps {
		order = append(order, step.Host)
	}
	return order
}
