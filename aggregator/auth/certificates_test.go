package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

const host = "fleet.example.org"

// withAuthority runs a test under a clock that jumps when it sleeps.
func withAuthority(t *testing.T, test func(*testing.T, *auth.Authority)) {
	s, err := store.Open(t.TempDir(), 0, zerolog.Nop())
	require.NoError(t, err)
	authority, err := auth.OpenAuthority(s)
	require.NoError(t, errors.Join(err, s.Close()))
	synctest.Test(t, func(t *testing.T) { test(t, authority) })
}

func serverConfig(t *testing.T, authority *auth.Authority, hosts ...string) *tls.Config {
	t.Helper()
	config, err := authority.ServerConfig(hosts)
	require.NoError(t, err)
	return config
}

// shown shakes hands, and returns the certificate that the client accepted.
func shown(t *testing.T, server, client *tls.Config) *x509.Certificate {
	t.Helper()
	near, far := net.Pipe()
	defer near.Close()
	go func() { _ = tls.Server(far, server).Handshake() }() // The client reports a failure.
	conn := tls.Client(near, client)
	require.NoError(t, conn.Handshake())
	return conn.ConnectionState().PeerCertificates[0]
}

func stockClient(authority *auth.Authority, name string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.PEM())
	return &tls.Config{RootCAs: roots, ServerName: name}
}

// writeSite saves the certificate of other settings as a site's files.
func writeSite(t *testing.T, site auth.Site, from *tls.Config) {
	t.Helper()
	certificate, err := from.GetCertificate(nil)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(site.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	require.NoError(t, os.WriteFile(site.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func newSite(t *testing.T) auth.Site {
	dir := t.TempDir()
	return auth.Site{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
}

func TestTheCertificateRenewsItself(t *testing.T) {
	withAuthority(t, func(t *testing.T, authority *auth.Authority) {
		config := serverConfig(t, authority, host)
		serials := map[string]bool{}
		for range 100 {
			certificate := shown(t, config, stockClient(authority, host))
			assert.GreaterOrEqual(t, time.Until(certificate.NotAfter), 60*day)
			serials[certificate.SerialNumber.String()] = true
			time.Sleep(15 * day)
		}
		assert.Len(t, serials, 50)
	})
}

func TestASitesCertificateIsForThoseWithoutATokenAndFollowsItsFiles(t *testing.T) {
	withAuthority(t, func(t *testing.T, authority *auth.Authority) {
		config := serverConfig(t, authority, "own")
		first := serverConfig(t, authority, host, "first")
		second := serverConfig(t, authority, host, "second")
		site, browser := newSite(t), stockClient(authority, host)
		var log strings.Builder
		writeSite(t, site, first)
		require.NoError(t, site.Present(config, zerolog.New(&log)))

		holder := token.Token{Authority: authority.Fingerprint()}.TLSConfig()
		holder.ServerName = host
		assert.Equal(t, []string{"own"}, shown(t, config, holder).DNSNames)
		assert.Contains(t, shown(t, config, browser).DNSNames, "first")

		require.NoError(t, os.WriteFile(site.KeyFile, []byte("half writ"), 0o600))
		time.Sleep(time.Second)
		assert.Contains(t, shown(t, config, browser).DNSNames, "first")
		assert.Contains(t, log.String(), "keeping the certificate that was read before")

		writeSite(t, site, second)
		assert.Contains(t, shown(t, config, browser).DNSNames, "second")

		time.Sleep(100 * day)
		shown(t, config, &tls.Config{InsecureSkipVerify: true})
		assert.Contains(t, log.String(), "the certificate has expired")
	})
}

func TestASitesFilesAreCheckedAtTheStart(t *testing.T) {
	withAuthority(t, func(t *testing.T, authority *auth.Authority) {
		config := serverConfig(t, authority, host)
		other := serverConfig(t, authority, host)
		a, b := newSite(t), newSite(t)
		writeSite(t, a, config)
		writeSite(t, b, other)
		for site, want := range map[auth.Site]string{
			{CertFile: a.CertFile}:                     "give both",
			{CertFile: a.CertFile, KeyFile: b.KeyFile}: "does not match",
			{CertFile: a.KeyFile, KeyFile: a.CertFile}: "may have been switched",
			newSite(t): "no such file",
		} {
			assert.ErrorContains(t, site.Present(config, zerolog.Nop()), want)
		}
	})
}
