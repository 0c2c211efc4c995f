package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// spooled returns the headers of the snapshots in a node's spool.
func spooled(t *testing.T, stateDir string) (headers []snapshot.Header) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(stateDir, "*", "*.spool"))
	require.NoError(t, err)
	for _, file := range files {
		data, _ := os.ReadFile(file) // It may have just been released.
		for record := range strings.SplitSeq(string(data), "FLS1") {
			if h, err := snapshot.DecodeHeader([]byte(record[min(9, len(record)):])); err == nil {
				headers = append(headers, h)
			}
		}
	}
	return headers
}

// awaitSpooled waits for an agent to take some more snapshots.
func awaitSpooled(t *testing.T, stateDir string, more int) {
	t.Helper()
	want := len(spooled(t, stateDir)) + more
	harness.Await(t, "more snapshots are taken", func() bool { return len(spooled(t, stateDir)) >= want })
}

// requireAllOnce stops an agent that has caught up, and checks that history has as many snapshots as it took.
func requireAllOnce(t *testing.T, a *harness.Aggregator, agent *harness.Process, stateDir string, earlierRuns int) {
	t.Helper()
	since := time.Now()
	a.AwaitNode("n1", "has caught up", func(n api.Node) bool { return n.LastSeen.After(since) && n.Missing == 0 })
	agent.Stop()
	harness.Call(a, api.Flush, api.FlushInput{})
	taken := spooled(t, stateDir)
	history := rawHistory(a, "n1")
	require.Len(t, history, earlierRuns+int(taken[len(taken)-1].Seq))
	assert.Len(t, slices.CompactFunc(history, func(a, b api.Point) bool { return a.Time.Equal(b.Time) }), len(history))
}

func TestNothingIsLostOrRepeatedWhenEitherProgramIsKilled(t *testing.T) {
	t.Parallel()
	a, state := harness.Serve(t), t.TempDir()
	cmd := agentCommand(a, "n1", "--state-dir", state)
	agent := harness.Start(t, cmd)
	a.AwaitNode("n1", "is measured", measured)
	harness.Call(a, api.Flush, api.FlushInput{})
	awaitSpooled(t, state, 3)

	a.Kill()
	awaitSpooled(t, state, 5)
	agent.Kill()
	firstRun := spooled(t, state)
	agent = harness.Start(t, harness.Again(cmd))
	awaitSpooled(t, state, 5)
	a.Restart()
	a.AwaitNode("n1", "is back", func(n api.Node) bool { return n.LastSeen.UnixMilli() > firstRun[len(firstRun)-1].Time+1000 })

	// A power cut also takes the stream, which was never synced.
	a.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(a.Dir, "jetstream")))
	a.Restart()
	requireAllOnce(t, a, agent, state, int(firstRun[len(firstRun)-1].Seq))
}

func TestAtTheFreeSpaceFloorAgentsKeepTheirBacklog(t *testing.T) {
	t.Parallel()
	a, state := harness.Serve(t), t.TempDir()
	cmd := agentCommand(a, "n1", "--state-dir", state)
	free := harness.Call(a, api.GetStatus, api.None{}).Storage.FreeBytes
	a.Stop()
	a.Restart("--min-free", fmt.Sprint(2*free))

	agent := harness.Start(t, cmd)
	harness.Await(t, "the agent is told why", func() bool { return strings.Contains(agent.Log(), "low on disk space") })
	assert.Regexp(t, `Accepting +no: the aggregator is low on disk space`, harness.Output(t, a.Command("status")))
	assert.Empty(t, harness.Call(a, api.ListNodes, api.NodesInput{}))
	a.Stop()
	a.Restart()
	requireAllOnce(t, a, agent, state, 0)
}

func TestBadMessagesAreCountedAndStopNothing(t *testing.T) {
	t.Parallel()
	a, state := harness.Serve(t), t.TempDir()
	writeFiles(t, state, map[string]string{"n1/0000000000000001.spool": "what a bad disk left"})
	agent := startAgent(t, a, "n1", "--state-dir", state)
	token := createToken(t, a, "--role", "agent")
	conn := stockClient(t, token)
	for _, msg := range [][]byte{nil, []byte(`{"cpu": 1}`), make([]byte, 1<<20-100)} {
		require.NoError(t, conn.Publish("fleetload.v1.snapshot.n1", msg))
	}
	require.NoError(t, conn.Publish("fleetload.v1.snapshot.n/a", nil))
	require.NoError(t, conn.PublishMsg(&nats.Msg{Subject: "fleetload.v1.snapshot.n1", Header: nats.Header{"Status": {"409"}}}))
	sendUnchecked(t, token, "PUB fleetload.v1.snapshot.n1 2000000\r\n")

	harness.Await(t, "all are counted", func() bool {
		refused := harness.Call(a, api.GetStatus, api.None{}).Refused
		return refused[refusal.Malformed].Count == 4 && refused[refusal.Oversized].Count == 2
	})
	a.AwaitNode("n1", "reports its spool", func(n api.Node) bool { return slices.Contains(n.Problems, "the spool was damaged in 1 places") })
	requireAllOnce(t, a, agent, state, 0)
}

// sendUnchecked sends what a client library would refuse to.
func sendUnchecked(t *testing.T, token api.NewToken, protocol string) {
	t.Helper()
	address, err := url.Parse(token.NATSURL)
	require.NoError(t, err)
	conn, err := net.Dial("tcp", address.Host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = bufio.NewReader(conn).ReadString('\n') // The server's greeting.
	require.NoError(t, err)
	config := trusting(token)
	config.ServerName = address.Hostname()
	_, err = fmt.Fprintf(tls.Client(conn, config), "CONNECT {\"auth_token\":%q}\r\n%s", token.Token, protocol)
	require.NoError(t, err)
}

func TestIngestMendsItsStreamAndConsumer(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	startAgent(t, a, "n1")
	admin := stockClient(t, createToken(t, a, "--role", "admin"))
	for _, order := range []string{"$JS.API.CONSUMER.DELETE.SNAPSHOTS.aggregator", "$JS.API.STREAM.DELETE.SNAPSHOTS"} {
		reply, err := admin.Request(order, nil, harness.Patience)
		require.NoError(t, err)
		require.Contains(t, string(reply.Data), `"success":true`)
		since := time.Now()
		a.AwaitNode("n1", "is heard again", func(n api.Node) bool { return n.LastSeen.After(since) && n.Missing == 0 })
	}
}

func TestOneTokenEnrolsManyAndAClashIsReported(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	image := t.TempDir()
	writeFiles(t, image, map[string]string{"token": a.Token("agent").Encode()})
	boot := func(name, label string) *harness.Process {
		return startAgent(t, a, name, "--token-file", filepath.Join(image, "token"), "--label", "machine="+label)
	}
	boot("n1", "first")
	quitter := boot("n2", "second")
	a.AwaitNode("n1", "is measured", measured)
	a.AwaitNode("n2", "is measured", measured)

	twin := boot("n1", "twin")
	quitter.Kill()
	node := a.AwaitNode("n1", "is reported", func(n api.Node) bool { return n.Status == fleet.Clash })
	assert.Equal(t, "first", node.Labels["machine"])
	harness.Await(t, "the twin is told", func() bool { return strings.Contains(twin.Log(), "give the other its own with --name") })

	silent := a.AwaitNode("n2", "is silent", func(n api.Node) bool { return n.Status == fleet.Silent })
	assert.Zero(t, silent.Load)
	assert.Nil(t, silent.Available)
	boot("n2", "rebooted")
	a.AwaitNode("n2", "is the same node", func(n api.Node) bool { return n.Status == fleet.Up && n.Labels["machine"] == "rebooted" })
}
