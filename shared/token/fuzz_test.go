package token_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/token"
)

func FuzzParse(f *testing.F) {
	f.Add(token.Token{NATS: "host:1", HTTP: "host:2", Secret: "secret", Node: "n1"}.Encode())
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := token.Parse(text)
		if err != nil {
			return
		}
		again, err := token.Parse(parsed.Encode())
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.Equal(t, "(a token)", token.Redact(parsed.Encode()))
	})
}

func FuzzBinding(f *testing.F) {
	shared := token.Token{Secret: "SESAME"}
	f.Add(shared.Bind("n1").Secret)
	key := token.PublicKey(shared.Secret)
	f.Fuzz(func(t *testing.T, secret string) {
		if b, ok := token.ParseBinding(secret); ok && b.Verify(key) {
			require.Equal(t, "n1", b.Node)
		}
	})
}
