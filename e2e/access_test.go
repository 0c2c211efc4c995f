package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/token"
)

func createToken(t *testing.T, a *harness.Aggregator, args ...string) api.NewToken {
	t.Helper()
	return decode[api.NewToken](t, harness.Output(t, a.Command(append([]string{"token", "create", "--format", "json"}, args...)...)))
}

func trusting(token api.NewToken) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(token.CA))
	return &tls.Config{RootCAs: roots}
}

// stockClient connects knowing nothing of fleetload but a URL and a certificate.
func stockClient(t *testing.T, token api.NewToken, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(token.NATSURL, append(options,
		nats.Secure(trusting(token)), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestAStockClientReadsViewsOnlyWithAReadersToken(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	startAgent(t, a, "n1")
	reader := createToken(t, a, "--role", "reader")
	conn := stockClient(t, reader)
	for subject, want := range map[string]map[string]any{
		"fleetload.v1.view.node.n1": {"name": "n1", "status": "up"},
		"fleetload.v1.view.fleet":   {"nodes": 1.0, "accepting": true},
	} {
		a.AwaitNode("n1", "is measured", measured)
		views, err := conn.SubscribeSync(subject)
		require.NoError(t, err)
		msg, err := views.NextMsg(harness.Patience)
		require.NoError(t, err)
		view := decode[map[string]any](t, string(msg.Data))
		assert.Subset(t, view, want)
		assert.Contains(t, view["load"], "gpu_memory")
	}

	address, err := url.Parse(reader.NATSURL)
	require.NoError(t, err)
	for _, user := range []*url.Userinfo{nil, url.User("guess")} {
		address.User = user
		_, err = nats.Connect(address.String(), nats.Secure(trusting(reader)))
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
	assert.EqualValues(t, 2, harness.Call(a, api.GetStatus, api.None{}).Refused[refusal.BadToken].Count)

	harness.Output(t, a.Command("token", "revoke", reader.ID))
	harness.Await(t, "the revoked connection is closed", conn.IsClosed)
	assert.NotContains(t, harness.Output(t, a.Command("token", "list")), reader.ID)
	assert.NotContains(t, a.Log(), strings.TrimPrefix(strings.Split(reader.NATSURL, "@")[0], "tls://"))
}

func TestEachRoleHasOnlyItsOwnSubjects(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	tokens := map[string]api.NewToken{"bound": createToken(t, a, "--role", "agent", "--node", "n2")}
	for _, role := range []string{"agent", "source", "reader"} {
		tokens[role] = createToken(t, a, "--role", role)
	}
	const v1 = "fleetload.v1."
	allowed := map[string][]string{
		"agent":  {"pub " + v1 + "snapshot.n1", "sub " + v1 + "receipt.n1.1"},
		"bound":  {"pub " + v1 + "snapshot.n2", "sub " + v1 + "receipt.n2.1"},
		"source": {"pub " + v1 + "allocation.x", "pub " + v1 + "api.records", "sub _INBOX.x"},
		"reader": {"sub " + v1 + "view.node.n1", "pub " + v1 + "api.nodes", "sub _INBOX.x"},
	}
	for role, token := range tokens {
		var got []string
		for _, subject := range []string{
			v1 + "snapshot.n1", v1 + "snapshot.n2", v1 + "receipt.n1.1", v1 + "receipt.n2.1", v1 + "allocation.x", v1 + "view.node.n1",
			v1 + "api.nodes", v1 + "api.records", v1 + "api.token.create", "$JS.API.STREAM.NAMES", "fleetload.inbox.x", "_INBOX.x",
		} {
			for _, verb := range []string{"pub", "sub"} {
				conn := stockClient(t, token, nats.Name("n1"))
				var err error
				if verb == "pub" {
					err = conn.Publish(subject, nil)
				} else {
					_, err = conn.SubscribeSync(subject)
				}
				require.NoError(t, err)
				require.NoError(t, conn.Flush())
				if conn.LastError() == nil {
					got = append(got, verb+" "+subject)
				}
			}
		}
		assert.Equal(t, allowed[role], got, role)
	}
}

func subscribe(t *testing.T, conn *nats.Conn, subject string) *nats.Subscription {
	t.Helper()
	sub, err := conn.SubscribeSync(subject)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return sub
}

func TestAReplyReachesOnlyItsOwnToken(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	const v1, record = "fleetload.v1.", `{"id": "1", "resources": {"gpu": 1}}`
	senders := map[string][2]string{"reader": {v1 + "api.status"}, "source": {v1 + "allocation.x", record}, "admin": {v1 + "api.token.create", `{"role": "admin"}`}}
	bystanders := map[string]*nats.Subscription{}
	for _, role := range []string{"reader", "source"} {
		bystanders[role+"'s inbox"] = subscribe(t, stockClient(t, createToken(t, a, "--role", role)), "_INBOX.>")
	}
	targets := []string{v1 + "view.node.forged", v1 + "event.forged", v1 + "receipt.n1.1", v1 + "api.token.create", v1 + "allocation.forged"}
	admin, reader := stockClient(t, createToken(t, a, "--role", "admin")), createToken(t, a, "--role", "reader")
	for _, target := range targets[:2] {
		bystanders["a reader with the sender's token on "+target] = subscribe(t, stockClient(t, reader), target)
	}
	_, err := admin.Request(senders["admin"][0], []byte(senders["admin"][1]), harness.Patience)
	require.NoError(t, err)
	for _, target := range targets {
		bystanders["an admin on "+target] = subscribe(t, admin, target)
	}

	agent := stockClient(t, createToken(t, a, "--role", "agent"), nats.Name("n1"))
	for role, token := range map[string]api.NewToken{"reader": reader, "source": createToken(t, a, "--role", "source")} {
		conn, to, body := stockClient(t, token), senders[role][0], []byte(senders[role][1])
		for _, target := range append(targets, "_INBOX.other") {
			require.NoError(t, conn.PublishRequest(to, target, body))
			require.NoError(t, agent.PublishRequest(v1+"snapshot.n1", target, nil))
		}
		_, err := conn.Request(to, body, harness.Patience) // Answered after the others.
		require.NoError(t, err, role)
	}
	require.NoError(t, agent.Flush())
	for who, sub := range bystanders {
		_, err := sub.NextMsg(50 * time.Millisecond)
		assert.ErrorIs(t, err, nats.ErrTimeout, who)
	}
}

func TestHTTPNeedsATokenEvenOnLoopback(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	reader, agent := createToken(t, a, "--role", "reader"), createToken(t, a, "--role", "agent")
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(reader)}}
	for _, c := range []struct {
		request, token string
		want           int
	}{
		{"GET /healthz", "", http.StatusOK},
		{"GET /api/v1/nodes", "", http.StatusUnauthorized},
		{"GET /api/anything", "", http.StatusUnauthorized},
		{"GET /api/v1/nodes", agent.Token, http.StatusForbidden},
		{"GET /api/v1/nodes", reader.Token, http.StatusOK},
		{"GET /api/v1/nodes?sinse=1h", reader.Token, http.StatusBadRequest},
		{"GET /api/v1/history?node=absent", reader.Token, http.StatusNotFound},
		{"GET /api/v1/backup", reader.Token, http.StatusForbidden},
		{"POST /api/v1/token/create", reader.Token, http.StatusForbidden},
	} {
		for _, scheme := range []string{"http://", "https://"} {
			method, path, _ := strings.Cut(c.request, " ")
			request, err := http.NewRequest(method, scheme+a.Admin.HTTP+path, nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+c.token)
			response, err := client.Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, c.want, response.StatusCode, scheme+c.request)
		}
	}

	remote := harness.Command(t, "fleetload", "nodes", "--format", "json")
	remote.Env = append(remote.Env, "FLEETLOAD_TOKEN="+reader.Token)
	assert.JSONEq(t, "[]", harness.Output(t, remote))

	harness.Output(t, a.Command("token", "revoke", a.Admin.Encode()))
	assert.Contains(t, harness.Output(t, a.Command("token", "list")), "in the data folder", "the owner is never locked out")
}

func TestJoinSavesOnlyATokenThatWorks(t *testing.T) {
	t.Parallel()
	a, other, file := harness.Serve(t), harness.Serve(t), filepath.Join(t.TempDir(), "etc", "token")
	impostor, unknown := a.Token("agent"), a.Token("agent")
	impostor.NATS, unknown.Secret = other.Admin.NATS, "guess"
	for token, want := range map[string]string{
		"nonsense":                 "not a fleetload token",
		a.Token("reader").Encode(): "not an agent's token",
		unknown.Encode():           "unknown, revoked",
		impostor.Encode():          "not the aggregator that made this token",
	} {
		assert.Contains(t, harness.Failure(t, harness.Command(t, "fleetload-agent", "join", token, "--token-file", file)), want)
		assert.NoFileExists(t, file)
	}

	bound := harness.Output(t, a.Command("token", "create", "--role", "agent", "--node", "N7"))
	harness.Output(t, harness.Command(t, "fleetload-agent", "join", bound, "--token-file", file))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Contains(t, harness.Failure(t, agentCommand(a, "n8", "--token-file", file)), "bound to the node n7")
	harness.Start(t, a.AgentCommand("--token-file", file))
	a.AwaitNode("n7", "reports", func(api.Node) bool { return true })
}

func TestJoinLeavesANodeOnlyItsOwnName(t *testing.T) {
	t.Parallel()
	a, file := harness.Serve(t), filepath.Join(t.TempDir(), "the token")
	shared := createToken(t, a, "--role", "agent")
	join := func() *exec.Cmd {
		return harness.Command(t, "fleetload-agent", "join", shared.Token, "--token-file", file, "--name", "n1")
	}
	for range 2 { // As after the node is installed afresh.
		said, err := join().CombinedOutput()
		require.NoError(t, err, "%s", said)
		assert.Contains(t, string(said), "`fleetload-agent run --token-file '"+file+"' --name n1`")
	}
	own, err := token.ReadFile(file)
	require.NoError(t, err)
	_, err = courier.Check(t.Context(), own, "n2")
	require.Error(t, err)

	agent := harness.Start(t, a.AgentCommand("--token-file", file, "--interval", "200ms"))
	awaitSnapshot(a, "n1")

	// A token made for the node closes its name to all that comes from the shared one, at once.
	nameless := stockClient(t, shared)
	made := createToken(t, a, "--role", "agent", "--node", "n1")
	awaitLog(t, agent, "has a token of its own")
	harness.Await(t, "the nameless connection is closed", nameless.IsClosed)
	assert.Contains(t, harness.Failure(t, join()), "has a token of its own")
	_, err = nats.Connect(shared.NATSURL, nats.Secure(trusting(shared)), nats.Name("N1"))
	require.ErrorIs(t, err, nats.ErrAuthorization)
	for node, allowed := range map[string]bool{"n1": false, "n2": true} {
		conn := stockClient(t, shared)
		require.NoError(t, conn.Publish("fleetload.v1.snapshot."+node, nil))
		require.NoError(t, conn.Flush())
		assert.Equal(t, allowed, conn.LastError() == nil, node)
	}

	harness.Output(t, a.Command("token", "revoke", made.ID))
	_, err = courier.Check(t.Context(), own, "n1")
	require.ErrorIs(t, err, nats.ErrAuthorization, "the older token stays dead")

	whole, err := token.Parse(shared.Token)
	require.NoError(t, err)
	conn, err := whole.Bind("n2").Connect("n2", nats.RetryOnFailedConnect(false), nats.NoReconnect())
	require.NoError(t, err)
	harness.Output(t, a.Command("token", "revoke", shared.ID))
	harness.Await(t, "revoking the shared token cuts the node off", conn.IsClosed)
}

func TestANodeIsShutOutUntilItIsGivenAToken(t *testing.T) {
	t.Parallel()
	a, file := harness.Serve(t), filepath.Join(t.TempDir(), "token")
	shared := a.Token("agent")
	join := func(with string) {
		harness.Output(t, harness.Command(t, "fleetload-agent", "join", with, "--token-file", file, "--name", "n1"))
	}
	join(shared.Encode())
	agent := harness.Start(t, a.AgentCommand("--token-file", file, "--interval", "200ms"))
	awaitSnapshot(a, "n1")

	assert.Contains(t, harness.Failure(t, a.Command("token", "revoke", "n11")), "nor one node")
	harness.Output(t, a.Command("token", "revoke", "N1"))
	awaitLog(t, agent, "this node is shut out")
	assert.NotContains(t, agent.Log(), "EOF")
	harness.Output(t, a.Command("token", "revoke", shared.Bind("n2").Encode()))

	a.Kill()
	a.Restart()
	assert.Regexp(t, `(?s)n1 .*shut out.*n2 .*shut out`, harness.Output(t, a.Command("token", "list")))
	for node, allowed := range map[string]bool{"n1": false, "n2": false, "n3": true} {
		_, err := courier.Check(t.Context(), shared.Bind(node), node)
		assert.Equal(t, allowed, err == nil, "%s: %v", node, err)
	}

	join(createToken(t, a, "--role", "agent", "--node", "n1").Token)
	awaitSnapshot(a, "n1")
	assert.NotRegexp(t, `n1 .*shut out`, harness.Output(t, a.Command("token", "list")))
}
