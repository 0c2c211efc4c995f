package token

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseServers(t *testing.T) {
	servers, err := ParseServers(" a:4222, NATS://b/ tls://[::1]:1,")
	require.NoError(t, err)
	assert.Equal(t, "tls://a:4222,nats://b,tls://[::1]:1", servers)
	for _, bad := range []string{"", ",", "http://a", "tls://", "a:secret", "ada:secret@a", "tls://secret@a:1"} {
		_, err := ParseServers(bad)
		require.Error(t, err, bad)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func loadCredentials(t *testing.T, text string) (nats.Options, error) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	given := Token{NATS: "nats://a", Secret: "none"}
	if err := given.Cluster.Load("", path); err != nil {
		return nats.Options{}, err
	}
	saved, err := Parse(given.Encode())
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v", saved, saved.Cluster), saved.Cluster.Credentials)
	var options nats.Options
	for _, option := range saved.Cluster.options() {
		require.NoError(t, option(&options))
	}
	return options, nil
}

func TestCredentialsAsEditorsSaveThem(t *testing.T) {
	key, err := nkeys.CreateUser()
	require.NoError(t, err)
	seed, _ := key.Seed()
	public, _ := key.PublicKey()
	const jwt = "-----BEGIN NATS USER JWT-----\na.b.c\n------END NATS USER JWT------\n\n"
	creds := jwt + "-----BEGIN USER NKEY SEED-----\n" + string(seed) + "\n------END USER NKEY SEED------\n"
	signs := func(options nats.Options) {
		signature, err := options.SignatureCB([]byte("nonce"))
		require.NoError(t, err)
		require.NoError(t, key.Verify([]byte("nonce"), signature))
	}

	for _, saved := range []func(string) string{
		strings.TrimSpace,
		func(text string) string { return "\uFEFF" + strings.ReplaceAll(text+"\n\n", "\n", "\r\n") },
	} {
		options, err := loadCredentials(t, saved("ada:pass: word"))
		require.NoError(t, err)
		assert.Equal(t, []string{"ada", "pass: word"}, []string{options.User, options.Password})

		options, err = loadCredentials(t, saved(string(seed)))
		require.NoError(t, err)
		assert.Equal(t, public, options.Nkey)
		signs(options)

		options, err = loadCredentials(t, saved(creds))
		require.NoError(t, err)
		claims, err := options.UserJWT()
		require.NoError(t, err)
		assert.Equal(t, "a.b.c", claims)
		signs(options)
	}

	for _, bad := range []string{"", "secret", "ada:secret\nbob:secret", jwt + "secret", "a\x00:\x00secret", strings.Repeat("a:secret", 5000)} {
		_, err := loadCredentials(t, bad)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.NotContains(t, new(Cluster).Load("", "ada:secret").Error(), "secret")
}

func FuzzClusterSettings(f *testing.F) {
	f.Add("a:1,nats://b")
	f.Add("-----BEGIN NATS USER JWT-----\nSU")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = identify(text)
		if servers, err := ParseServers(text); err == nil {
			assert.True(t, Token{NATS: servers}.OnCluster())
		}
	})
}
