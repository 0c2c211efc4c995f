package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/e2e/harness"
)

func rotateToken(t *testing.T, a *harness.Aggregator, args ...string) api.NewToken {
	t.Helper()
	return decode[api.NewToken](t, harness.Output(t, a.Command(append([]string{"token", "rotate", "--format", "json"}, args...)...)))
}

func TestARotatedTokenWorksThroughItsOverlapAndIsThenCutOff(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	old := createToken(t, a, "--role", "reader", "--expires", "90d")
	assert.Equal(t, 90*24*time.Hour, old.Expires.Sub(old.Created))
	oldConn := stockClient(t, old)
	nextConn := stockClient(t, rotateToken(t, a, old.ID))
	require.NoError(t, oldConn.Flush())
	require.NoError(t, stockClient(t, old).Flush())

	rotateToken(t, a, old.ID, "--overlap", "1s")
	harness.Await(t, "the expired connection is closed", oldConn.IsClosed)
	require.NoError(t, nextConn.Flush())
	_, err := nats.Connect(old.NATSURL, nats.Secure(trusting(old)))
	require.ErrorIs(t, err, nats.ErrAuthorization)

	remote := harness.Command(t, "fleetload", "nodes")
	remote.Env = append(remote.Env, "FLEETLOAD_TOKEN="+old.Token)
	assert.Contains(t, harness.Failure(t, remote), "token "+old.ID+" expired at")
	assert.Regexp(t, old.ID+`.*\(expired\)`, harness.Output(t, a.Command("token", "list")))
}

func TestBadLifetimesMakeNoToken(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	for args, want := range map[string]string{
		"create --role agent --expires 0":          "leave it out for a token that never expires",
		"create --role agent --expires 2030-01-01": "is not a duration",
		"rotate x --overlap -1h":                   "is not a duration",
		"rotate x":                                 "no such token",
	} {
		assert.Contains(t, harness.Failure(t, a.Command(strings.Fields("token "+args)...)), want)
	}
	assert.Len(t, harness.Call(a, api.ListTokens, api.None{}), 1)
}

func TestTheOwnerIsNeverLockedOut(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	file := filepath.Join(a.Dir, api.OwnerTokenFile)
	ownerIsIn := func() bool { return a.Command("token", "list").Run() == nil }

	require.NoError(t, os.Remove(file))
	harness.Await(t, "the deleted token is back", ownerIsIn)
	require.NoError(t, os.WriteFile(file, []byte("fl1_damaged"), 0o600))
	harness.Await(t, "the damaged token is mended", ownerIsIn)
	assert.Len(t, harness.Call(a, api.ListTokens, api.None{}), 1)

	rotateToken(t, a, a.Admin.Encode(), "--overlap", "0")
	grants := decode[[]auth.Grant](t, harness.Output(t, a.Command("token", "list", "--format", "json")))
	for _, g := range grants {
		harness.Output(t, a.Command("token", "revoke", g.ID))
	}
	assert.Equal(t, auth.Admin, createToken(t, a, "--role", "admin").Role)
}

func TestASitesCertificateServesStockClientsBesideAgents(t *testing.T) {
	t.Parallel()
	// Go's test server has a certificate for 127.0.0.1, from an authority that is not the aggregator's.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	site := &tls.Config{RootCAs: x509.NewCertPool()}
	site.RootCAs.AddCert(donor.Certificate())

	a := harness.Serve(t, "--tls-cert", filepath.Join(dir, "cert.pem"), "--tls-key", filepath.Join(dir, "key.pem"))
	startAgent(t, a, "n1")
	a.AwaitNode("n1", "is measured", measured)

	reader := createToken(t, a, "--role", "reader")
	assert.Empty(t, reader.CA, "the aggregator's authority would not verify what a stock client is shown")
	conn, err := nats.Connect(reader.NATSURL, nats.Secure(site))
	require.NoError(t, err)
	conn.Close()
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: site}}).Get(reader.HTTPURL + "/healthz")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusOK, response.StatusCode)
}
