package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// ask returns a whole reply, calling afterPage between its pages.
func ask(t *testing.T, conn *nats.Conn, subject, input string, afterPage func()) (text string) {
	t.Helper()
	for {
		reply, err := conn.Request(subject, []byte(input), harness.Patience)
		require.NoError(t, err, subject)
		if text, subject, input = text+string(reply.Data), reply.Header.Get("Fleetload-Next"), ""; subject == "" {
			return text
		}
		afterPage()
	}
}

// contains reports whether some JSON has all that an abridged copy shows.
func contains(whole, shown any) bool {
	switch shown := shown.(type) {
	case map[string]any:
		object, _ := whole.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(shown)), func(key string) bool { return !contains(object[key], shown[key]) })
	case []any:
		list, _ := whole.([]any)
		return slices.EqualFunc(list, shown, contains)
	default:
		return whole == shown
	}
}

// awaitMessage returns the first message that contains some JSON.
func awaitMessage(t *testing.T, sub *nats.Subscription, shown string) *nats.Msg {
	t.Helper()
	var last []byte
	for deadline := time.Now().Add(harness.Patience); ; {
		m, err := sub.NextMsg(time.Until(deadline))
		require.NoError(t, err, "%s never had %s; the last was %s", sub.Subject, shown, last)
		if last = m.Data; contains(decode[any](t, string(last)), decode[any](t, shown)) {
			return m
		}
	}
}

func requireValid(t *testing.T, schema *jsonschema.Schema, text, what string) {
	t.Helper()
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err, what)
	require.NoError(t, resolved.Validate(decode[any](t, text)), what)
}

func nodeRecords(count, gpus int) (batch record.Batch) {
	for i := range count {
		batch.Nodes = append(batch.Nodes, record.Node{
			Name: fmt.Sprint("n", i), Capacity: resource.Vector{resource.GPU: int64(gpus) * resource.Milli}, Reason: strings.Repeat("é", 400),
		})
	}
	return batch
}

func TestTheExamplesInTheNATSManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/nats.md")
	require.NoError(t, err)
	examples := regexp.MustCompile(`(?m)^\$ nats (\w+) '?([^' \n]+)'?(?: '(.*)')?\n([\[{].*)?`).FindAllStringSubmatch(string(manual), -1)
	a := harness.Serve(t, "--idle-after", "1s", "--config", writeTemp(t, "fleetload.yaml", "pools: [{name: web, select: {type: simulated}}]"))
	reader, source := stockClient(t, createToken(t, a, "--role", "reader")), stockClient(t, createToken(t, a, "--role", "source"))
	schemas := decode[api.Schemas](t, ask(t, reader, "fleetload.v1.api.schemas", "", func() {}))
	schemasOf := func(subject string) api.SubjectSchemas {
		for filter, s := range schemas {
			if server.SubjectMatchesFilter(subject, filter) {
				return s
			}
		}
		return api.SubjectSchemas{}
	}

	subs := map[string]*nats.Subscription{}
	for _, example := range examples {
		conn, verb, subject, input, shown := reader, example[1], example[2], example[3], example[4]
		if strings.HasPrefix(subject, "fleetload.v1.allocation.") {
			conn = source
		}
		switch verb {
		case "sub":
			subs[shown] = subscribe(t, conn, subject)
		case "pub":
			require.NoError(t, conn.Publish(subject, []byte(input)))
		default:
			reply := ask(t, conn, subject, input, func() {})
			require.True(t, contains(decode[any](t, reply), decode[any](t, shown)), "%s gave %.2000s", example[0], reply)
			if s := schemasOf(subject); s.Reply != nil && !strings.HasPrefix(shown, `{"error"`) {
				requireValid(t, s.Reply, reply, subject)
			}
		}
	}
	require.NoError(t, reader.Flush())
	require.NoError(t, reader.LastError())

	raiseEveryEvent(t, a)
	for shown, sub := range subs {
		requireValid(t, schemasOf(sub.Subject).Message, string(awaitMessage(t, sub, shown).Data), sub.Subject)
	}
	for filter, s := range schemas {
		assert.True(t, s.Reply != nil || slices.ContainsFunc(examples, func(e []string) bool { return server.SubjectMatchesFilter(e[2], filter) }), "%s has no example", filter)
	}
}

// raiseEveryEvent has a node with an idle GPU and a source fall quiet and come back.
func raiseEveryEvent(t *testing.T, a *harness.Aggregator) {
	t.Helper()
	events := subscribe(t, stockClient(t, createToken(t, a, "--role", "reader")), "fleetload.v1.event.>")
	poll := func() {
		harness.Call(a, api.SendRecords, record.Batch{Polls: []record.Poll{{Cluster: "lab", Scheduler: "slurm", Interval: record.Seconds(time.Second)}}})
	}
	shape := sim.Shape{Seed: 1, GPUs: 1, Slots: 1, JobTime: 1000 * time.Hour, Interval: 500 * time.Millisecond}
	fleet, err := sim.Connect(a.Token("agent"), shape, 1)
	require.NoError(t, err)
	defer fleet.Close()
	fleet.Sent = func(_ string, s *snapshot.Snapshot) {
		for i := range s.OfKind(snapshot.GPU) {
			s.Values[s.Parts[i].Offset+s.Parts[i].Columns.Rank(snapshot.GPUBusy)] = 0
		}
	}
	report := func(steps int) {
		for range steps {
			require.NoError(t, fleet.Step(t.Context(), time.Now().Add(shape.Interval)))
		}
	}
	poll()
	report(8)
	awaitMessage(t, events, `{"status": "silent"}`)
	report(4)
	awaitMessage(t, events, `{"stale": true}`)
	poll()
}

func TestViewsFollowTheLedgerAndReachLateSubscribers(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t, "--config", writeTemp(t, "fleetload.yaml", "pools: [{name: web, select: {role: web}}]"))
	harness.Call(a, api.SendRecords, nodeRecords(1, 8))
	token := createToken(t, a, "--role", "reader")
	browser, err := nats.Connect("wss://"+a.Admin.HTTP, nats.ProxyPath("/nats"), nats.Token(token.Token), nats.Secure(trusting(token)))
	require.NoError(t, err)
	defer browser.Close()
	_, err = nats.Connect("ws://"+a.Admin.HTTP, nats.ProxyPath("/nats"))
	require.ErrorIs(t, err, nats.ErrAuthorization)

	node := subscribe(t, browser, "fleetload.v1.view.node.n0")
	awaitMessage(t, node, `{"status": "no-agent", "available": {"gpu": 8}}`)
	awaitMessage(t, subscribe(t, browser, "fleetload.v1.view.pool.*"), `{"pool": "web"}`)
	for _, late := range []*nats.Conn{browser, stockClient(t, createToken(t, a, "--role", "admin"))} {
		views, missing := subscribe(t, late, "fleetload.v1.view.>"), []string{"fleet", "node.n0", "queue.root", "pool.web"}
		for deadline := time.Now().Add(15 * time.Second); len(missing) > 0; { // Sooner than views are repeated.
			m, err := views.NextMsg(time.Until(deadline))
			require.NoError(t, err, missing)
			missing = slices.DeleteFunc(missing, func(view string) bool { return m.Subject == "fleetload.v1.view."+view })
		}
	}

	harness.Call(a, api.SendRecords, record.Batch{Allocations: []record.Allocation{
		{ID: "1", Queue: "a b.*", Nodes: []string{"n0"}, Resources: resource.Vector{resource.GPU: resource.Milli}, Started: time.Now()},
	}})
	awaitMessage(t, node, `{"available": {"gpu": 7}}`)
	awaitMessage(t, subscribe(t, browser, "fleetload.v1.view.queue.root.a%20b.%2A"), `{"queue": "root.a b.*"}`)
	harness.Call(a, api.Decommission, api.DecommissionInput{Node: "n0"})
	awaitMessage(t, node, "null")

	a.Stop() // An open WebSocket must not hold it up.
}

func TestEveryOperationIsAnEndpointAndLongResultsArePaged(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	reader, admin := stockClient(t, createToken(t, a, "--role", "reader")), stockClient(t, createToken(t, a, "--role", "admin"))
	var subjects []string
	for _, endpoint := range decode[micro.Info](t, ask(t, reader, "$SRV.INFO.fleetload", "", func() {})).Endpoints {
		subjects = append(subjects, endpoint.Subject)
	}
	assert.Subset(t, subjects, api.SubjectsFor(auth.Admin))

	failure, err := admin.Request("fleetload.v1.api.token.create", []byte(`{"role": "secret\r\n"}`), harness.Patience)
	require.NoError(t, err)
	assert.Equal(t, "400", failure.Header.Get(micro.ErrorCodeHeader))
	assert.Contains(t, string(failure.Data), "secret")
	assert.NotContains(t, ask(t, reader, "$SRV.STATS", "", func() {}), "secret")

	harness.Call(a, api.SendRecords, nodeRecords(2000, 8))
	client := api.NewClient(a.Admin)
	defer client.Close()
	want, err := api.ListNodes.CallJSON(t.Context(), client, api.NodesInput{})
	require.NoError(t, err)
	pages := 1
	got := ask(t, reader, "fleetload.v1.api.nodes", "", func() {
		pages++
		harness.Call(a, api.SendRecords, nodeRecords(2000, pages))
	})
	assert.Greater(t, pages, 2)
	assert.True(t, strings.TrimSpace(string(want)) == got && json.Valid([]byte(got)), "the pages are the result as it was at the first")
	assert.Contains(t, ask(t, reader, "fleetload.v1.page.guess.0", "", func() {}), "call the operation again")
}

func TestASubscriberThatStopsReadingStopsNobodyElse(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	startAgent(t, a, "lab1")
	harness.Call(a, api.SendRecords, nodeRecords(1000, 8))
	token := createToken(t, a, "--role", "reader")
	views := subscribe(t, stockClient(t, token), "fleetload.v1.view.node.n0")
	var subscriptions strings.Builder
	for i := range 80 { // Together, more than the broker holds for one connection.
		fmt.Fprintf(&subscriptions, "SUB fleetload.v1.view.> %d\r\n", i)
	}
	sendUnchecked(t, token, subscriptions.String())

	for gpus := range 3 {
		harness.Call(a, api.SendRecords, nodeRecords(1000, gpus+1))
		awaitMessage(t, views, fmt.Sprintf(`{"gpus": %d}`, gpus+1))
	}
	since := time.Now()
	a.AwaitNode("lab1", "is still heard", func(n api.Node) bool { return n.LastSeen.After(since) && n.Missing == 0 })
}
