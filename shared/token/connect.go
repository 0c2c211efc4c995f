package token

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrWrongServer marks a server that is not the one the token was made by.
var ErrWrongServer = errors.New("the server is not the aggregator that made this token: check the address, or make a new token there")

// Protocol is what a token's holder offers in the TLS handshake (ALPN), to be
// shown the authority's certificate even where the site has one of its own.
const Protocol = "fleetload"

// TLSConfig trusts only the authority that the token names. It ignores host
// names, since that authority certifies nothing but its own aggregator, and
// the local clock, which on a node may be years out.
func (t Token) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		NextProtos:         []string{Protocol, "http/1.1"},
		InsecureSkipVerify: true, // Replaced by the stricter check below.
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return sha256.Sum256(c.Raw) == t.Authority })
			if i < 0 || chain[0].CheckSignatureFrom(chain[i]) != nil {
				return ErrWrongServer
			}
			return nil
		},
	}
}

// Connect opens a NATS connection that tries for ever to stay up. An agent
// passes its node's name, from which the broker derives its permissions.
func (t Token) Connect(name string, options ...nats.Option) (*nats.Conn, error) {
	servers, access := "tls://"+t.NATS, []nats.Option{nats.Token(t.Secret), nats.Secure(t.TLSConfig())}
	if t.OnCluster() {
		servers, access = t.NATS, t.Cluster.options()
	}
	return nats.Connect(servers, slices.Concat(access, []nats.Option{
		nats.Name(name),
		nats.Timeout(20 * time.Second), // A whole fleet may be shaking hands at once.
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(time.Second),
		nats.ReconnectJitter(0, 3*time.Second),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(30 * time.Second),
		nats.FlusherTimeout(20 * time.Second),
		nats.ReconnectBufSize(-1), // What must outlast an outage is on disk.
	}, options)...)
}
