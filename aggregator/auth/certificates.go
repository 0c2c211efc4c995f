package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/token"
)

const (
	certificateLife = 90 * 24 * time.Hour
	renewAfter      = 30 * 24 * time.Hour
	rereadAfter     = time.Second // A site's files. Reading them costs less than a handshake.
)

// ServerConfig returns TLS settings whose certificate, for the given names and addresses, renews itself.
func (a *Authority) ServerConfig(hosts []string) (*tls.Config, error) {
	own := &renewing{every: renewAfter, obtain: func() (*tls.Certificate, error) { return a.issue(hosts) }}
	_, err := own.get(nil)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: own.get}, err
}

func (a *Authority) issue(hosts []string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "fleetload aggregator"},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().Add(certificateLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make the server's key: %w", err)
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("make the server's certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{leaf, a.certificate.Raw}, PrivateKey: key}, nil
}

// Site is the PEM files of a certificate from the site's own authority. The zero value is none.
type Site struct{ CertFile, KeyFile string }

// Present makes settings from ServerConfig show the site's certificate to
// browsers and stock clients. Holders of a token keep seeing the authority's,
// so no fault in these files can cut off an agent. If the files are replaced
// by ones that cannot be used, the last good pair stays in service.
func (s Site) Present(config *tls.Config, log zerolog.Logger) error {
	if s == (Site{}) {
		return nil
	}
	if s.CertFile == "" || s.KeyFile == "" {
		return errors.New("give both tls-cert and tls-key, or neither")
	}
	log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	site := &renewing{every: rereadAfter, obtain: func() (*tls.Certificate, error) { return s.read(log) }}
	if _, err := site.get(nil); err != nil {
		return err
	}
	own := config.GetCertificate
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if slices.Contains(hello.SupportedProtos, token.Protocol) {
			return own(hello)
		}
		certificate, err := site.get(hello)
		if err != nil {
			log.Warn().Err(err).Msg("keeping the certificate that was read before")
		}
		return certificate, nil
	}
	return nil
}

func (s Site) read(log zerolog.Logger) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s with the key %s: %w; both must be PEM that this user can read, and the key must have no passphrase",
			s.CertFile, s.KeyFile, err)
	}
	if end := certificate.Leaf.NotAfter; time.Now().After(end) {
		log.Warn().Str("file", s.CertFile).Time("expired", end).Msg("the certificate has expired, so browsers and stock clients will refuse it")
	}
	return &certificate, nil
}

// renewing obtains a certificate again when a handshake finds it old.
type renewing struct {
	every  time.Duration
	obtain func() (*tls.Certificate, error)

	mu          sync.Mutex
	certificate *tls.Certificate
	obtained    time.Time
}

// get returns the last good certificate, along with any error.
func (r *renewing) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Certificates go by the wall clock, so this must too, when it is set forward or back.
	now := time.Now().Round(0)
	if age := now.Sub(r.obtained); age < 0 || age >= r.every {
		fresh, err := r.obtain()
		if err != nil {
			return r.certificate, err
		}
		r.certificate, r.obtained = fresh, now
	}
	return r.certificate, nil
}
