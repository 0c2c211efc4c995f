package token_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/token"
)

var example = token.Token{NATS: "hub:9470", HTTP: "hub:9471", Authority: [32]byte{1}, Secret: "SESAME", Node: "n1"}

func TestATokenSurvivesBeingPasted(t *testing.T) {
	text := example.Encode()
	for _, pasted := range []string{text, "\uFEFF" + text + "\r\n", "\n  " + text[:40] + "\n" + text[40:] + "\n\n"} {
		got, err := token.Parse(pasted)
		require.NoError(t, err)
		assert.Equal(t, example, got)
	}
}

func TestErrorsAndPrintingKeepTheSecret(t *testing.T) {
	text := example.Encode()
	_, err := token.Parse(text[:len(text)-4])
	require.EqualError(t, err, "the token is damaged or cut short: copy it again, whole")
	_, err = token.Parse("SESAME")
	require.ErrorContains(t, err, "not a fleetload token")
	assert.NotContains(t, fmt.Sprintf("%v %+v", err, example), "SESAME")
	_, err = token.ReadFile(text)
	assert.Equal(t, "open (a token): no such file or directory", token.Redact(err.Error()))
}

func TestATokenSavedAsUTF16(t *testing.T) {
	want := token.Token{NATS: "host:1", Secret: "secret"}
	got, err := token.Parse("\xff\xfe" + strings.Join(strings.Split(want.Encode()+"\r\n", ""), "\x00") + "\x00")
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
