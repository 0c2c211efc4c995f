// Package token is the one string that lets a program reach an aggregator:
// where it is, how to recognise it, and the secret to show it.
//
// The secret is only ever sent over TLS, to a server whose certificate was
// issued by the authority that the token names.
package token

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/fxamacker/cbor/v2"
)

const prefix = "fl1_"

// Token is a parsed token.
type Token struct {
	NATS      string            `cbor:"1,keyasint"` // host:port, or the URLs of an existing cluster.
	HTTP      string            `cbor:"2,keyasint"` // host:port
	Authority [sha256.Size]byte `cbor:"3,keyasint"` // The hash of its certificate.
	Secret    string            `cbor:"4,keyasint"`
	Node      string            `cbor:"5,keyasint,omitempty"` // The only name an agent may use, if it is bound to one.
	Cluster   Cluster           `cbor:"6,keyasint,omitzero"`
}

// Encode returns the token as text. It is not called String, so that printing
// a Token never gives something that can be pasted and used.
func (t Token) Encode() string {
	data, err := cbor.Marshal(t)
	if err != nil {
		panic(fmt.Sprintf("BUG: a token cannot be encoded: %v", err))
	}
	return prefix + encoding.EncodeToString(data)
}

// String describes the token without its secret.
func (t Token) String() string { return "token for " + t.NATS }

// Parse reads a token. Errors never quote it.
func Parse(text string) (Token, error) {
	// Editors add byte-order marks, PowerShell saves UTF-16, and mail and chat programs break long lines.
	text = strings.Map(func(r rune) rune {
		if r <= ' ' || r > unicode.MaxASCII {
			return -1
		}
		return r
	}, text)
	encoded, ok := strings.CutPrefix(text, prefix)
	if !ok {
		return Token{}, errors.New("not a fleetload token: it should start with " + prefix + "; make one with `fleetload token create`")
	}
	var t Token
	data, err := encoding.DecodeString(encoded)
	if err != nil || cbor.Unmarshal(data, &t) != nil || t.Secret == "" {
		return Token{}, errors.New("the token is damaged or cut short: copy it again, whole")
	}
	return t, nil
}

var pattern = regexp.MustCompile(prefix + `[\w-]{20,}`)

// Redact removes tokens from a message, which may quote one that was typed in the wrong place.
func Redact(message string) string { return pattern.ReplaceAllString(message, "(a token)") }

// Read reads a token that is all of r.
func Read(r io.Reader) (Token, error) {
	text, err := io.ReadAll(io.LimitReader(r, 64<<10)) // Far more than a token, in case this is some other file.
	if err != nil {
		return Token{}, err
	}
	return Parse(string(text))
}

// ReadFile reads a file that holds a token.
func ReadFile(path string) (Token, error) {
	file, err := os.Open(path)
	if err != nil {
		return Token{}, err
	}
	defer file.Close()
	t, err := Read(file)
	if err != nil {
		return Token{}, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}
