package token

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// Cluster is how to get into an existing NATS cluster, which knows nothing of a token's secret.
type Cluster struct {
	CA          string `cbor:"1,keyasint,omitempty"` // As PEM. Without it, the system's are trusted.
	Credentials string `cbor:"2,keyasint,omitempty"` // As in their file.
}

// String describes the settings without the credentials.
func (Cluster) String() string { return "access to a NATS cluster" }

// OnCluster reports whether NATS is an existing cluster, and not the aggregator's own server.
func (t Token) OnCluster() bool { return strings.Contains(t.NATS, "://") }

// ParseServers returns the one spelling of a list of NATS URLs. One
// with no scheme needs TLS. Errors never quote it, as it may hold a password.
func ParseServers(list string) (string, error) {
	servers := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if strings.Contains(list, "@") {
		return "", errors.New("other users could read credentials in a URL: put them in a file, and name it with --nats-credentials")
	}
	for i, server := range servers {
		if !strings.Contains(server, "://") {
			server = "tls://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Scheme != "tls" && u.Scheme != "nats" || u.Hostname() == "" {
			servers = nil
			break
		}
		servers[i] = u.Scheme + "://" + u.Host
	}
	if len(servers) == 0 {
		return "", errors.New("write each NATS server as tls://HOST:PORT, or nats://HOST:PORT if it has no TLS, with commas between them")
	}
	return strings.Join(servers, ","), nil
}

// Load replaces the certificates and the credentials with those in files, where one is named.
func (c *Cluster) Load(caFile, credentialsFile string) error {
	if err := load(&c.CA, caFile, trust); err != nil {
		return fmt.Errorf("nats-ca: %w", err)
	}
	if err := load(&c.Credentials, credentialsFile, identify); err != nil {
		return fmt.Errorf("nats-credentials: %w", err)
	}
	return nil
}

const maxFileBytes = 16 << 10 // Both must fit in a token.

func load(into *string, path string, parse func(string) (nats.Option, error)) error {
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("give the name of a file that can be read: %w", pathErr.Err) // What was given may be the secret itself.
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes || !utf8.Valid(data) || strings.ContainsRune(string(data), 0) {
		return fmt.Errorf("%s must be UTF-8 text of up to %d KiB", path, maxFileBytes>>10)
	}
	text := strings.TrimSpace(strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(data)))
	if _, err := parse(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	*into = text
	return nil
}

func (c Cluster) options() []nats.Option {
	var options []nats.Option
	add := func(text string, parse func(string) (nats.Option, error)) {
		if option, err := parse(text); err == nil {
			options = append(options, option)
		} else if text != "" {
			options = append(options, func(*nats.Options) error { return err })
		}
	}
	add(c.CA, trust)
	add(c.Credentials, identify)
	return options
}

func trust(certificates string) (nats.Option, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(certificates)) {
		return nil, errors.New("it holds no PEM certificate")
	}
	return secure(func(config *tls.Config) { config.RootCAs = pool }), nil
}

func secure(change func(*tls.Config)) nats.Option {
	return func(o *nats.Options) error {
		if o.Secure = true; o.TLSConfig == nil {
			o.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		change(o.TLSConfig)
		return nil
	}
}

// identify reads credentials in any of NATS's forms. Errors never quote them.
func identify(text string) (nats.Option, error) {
	if strings.Contains(text, "BEGIN NATS USER JWT") {
		if _, err := nkeys.ParseDecoratedUserNKey([]byte(text + "\n")); err != nil {
			return nil, errors.New("it has a JWT but no seed of a user: copy the .creds file again, whole")
		}
		return nats.UserCredentialBytes([]byte(text + "\n")), nil
	}
	if certificate, err := tls.X509KeyPair([]byte(text), []byte(text)); err == nil {
		return secure(func(config *tls.Config) { config.Certificates = []tls.Certificate{certificate} }), nil
	}
	if key, err := nkeys.ParseDecoratedUserNKey([]byte(text)); err == nil {
		public, err := key.PublicKey()
		return nats.Nkey(public, key.Sign), err
	}
	if user, password, ok := strings.Cut(text, ":"); ok && user != "" && password != "" && !strings.Contains(text, "\n") {
		return nats.UserInfo(user, password), nil
	}
	return nil, errors.New("it should be a .creds file, a user's NKey seed, one line of USER:PASSWORD, or a PEM certificate with its key")
}
