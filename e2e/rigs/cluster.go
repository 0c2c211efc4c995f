package rigs

import (
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/token"
)

//go:embed cluster.conf
var clusterConfig []byte

// natsServer builds the version that go.mod names.
var natsServer = sync.OnceValues(func() (string, error) {
	path, err := filepath.Abs(filepath.Join("..", "..", ".tools", "nats-server"))
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, output)
	}
	return path, nil
})

// NATSCluster is three nats-server processes on loopback, with TLS and the accounts north and south.
type NATSCluster struct {
	Servers []*harness.Process
	URLs    string
	CAFile  string

	tb    testing.TB
	dir   string
	ports []string // For clients, then for routes.
}

// StartNATSCluster returns once JetStream has a leader.
func StartNATSCluster(tb testing.TB) *NATSCluster {
	tb.Helper()
	c := &NATSCluster{tb: tb, dir: tb.TempDir(), Servers: make([]*harness.Process, 3)}
	c.write("nats.conf", clusterConfig)

	// The standard library's test certificate is its own authority, and good for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(tb, err)
	c.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	c.CAFile = c.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))

	var held []net.Listener
	for range 2 * len(c.Servers) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(tb, err)
		held, c.ports = append(held, l), append(c.ports, l.Addr().String())
	}
	for _, l := range held {
		require.NoError(tb, l.Close())
	}
	c.URLs = strings.Join(c.ports[:len(c.Servers)], ",")
	for i := range c.Servers {
		c.Start(i)
	}
	harness.Await(tb, "JetStream has a leader", func() bool {
		return !slices.ContainsFunc(c.Servers, func(p *harness.Process) bool {
			require.False(tb, p.Exited(), "a server has stopped")
			return !strings.Contains(p.Log(), "metadata leader")
		})
	})
	return c
}

func (c *NATSCluster) write(name string, data []byte) string {
	path := filepath.Join(c.dir, name)
	require.NoError(c.tb, os.WriteFile(path, data, 0o600))
	return path
}

func serverName(i int) string { return fmt.Sprint("n", i) }

// Start starts a server, with whatever it stored before.
func (c *NATSCluster) Start(i int) {
	routes := c.ports[len(c.Servers):]
	program, err := natsServer()
	require.NoError(c.tb, err)
	cmd := exec.Command(program, "--config", "nats.conf")
	cmd.Dir, cmd.Env = c.dir, []string{
		"NAME=" + serverName(i), fmt.Sprintf("LISTEN=%q", c.ports[i]), fmt.Sprintf("ROUTE=%q", routes[i]),
		`ROUTES=["nats://` + strings.Join(routes, `", "nats://`) + `"]`,
	}
	c.Servers[i] = harness.Start(c.tb, cmd)
}

// NATSPassword is that of every user.
const NATSPassword = "correct-horse-battery"

// Credentials returns a file for a user, such as north-agent.
func (c *NATSCluster) Credentials(user string) string {
	return c.write(user, []byte(user+":"+NATSPassword+"\n"))
}

// Access returns what a user connects with.
func (c *NATSCluster) Access(user string) (t token.Token) {
	var err error
	t.NATS, err = token.ParseServers(c.URLs)
	require.NoError(c.tb, err)
	require.NoError(c.tb, t.Cluster.Load(c.CAFile, c.Credentials(user)))
	return t
}

// Connect connects as a user, with the inbox that it is allowed, until the test ends.
func (c *NATSCluster) Connect(user string, options ...nats.Option) *nats.Conn {
	_, role, _ := strings.Cut(user, "-")
	conn, err := c.Access(user).Connect(user, append(options, nats.RetryOnFailedConnect(false), nats.CustomInboxPrefix("_INBOX."+role))...)
	require.NoError(c.tb, err)
	c.tb.Cleanup(conn.Close)
	return conn
}

// Leader returns the number of the server that leads a stream, once all three have all of it.
func (c *NATSCluster) Leader(js jetstream.JetStream, stream string) (leader int) {
	harness.Await(c.tb, stream+" has a leader and two replicas", func() bool {
		s, err := js.Stream(c.tb.Context(), stream)
		if err != nil {
			return false
		}
		group := s.CachedInfo().Cluster
		_, err = fmt.Sscanf(group.Leader, "n%d", &leader)
		return err == nil && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return leader
}
