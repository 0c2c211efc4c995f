package token

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// A secret that nodes share is also the seed of a signing key, and the
// aggregator stores the public half. A secret bound from it is
//
//	HASH.SIGNATURE.NODE
//
// where the hash finds the shared token, and the signature is of the node's name.
// So binding needs no word with the aggregator, gives the same secret every
// time, and leaves the node nothing from which to make another's.

var encoding = base64.RawURLEncoding

// Hash returns what the aggregator knows a secret by.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

func signingKey(secret string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(Hash("signing key of " + secret)))
}

// PublicKey returns what verifies the secrets that are bound from a shared one.
func PublicKey(secret string) string {
	return encoding.EncodeToString(signingKey(secret).Public().(ed25519.PublicKey))
}

// Shared reports whether an agent with this token could choose its node's name.
// On a cluster the token decides nothing.
func (t Token) Shared() bool { return t.Node == "" && !t.OnCluster() }

// Bind returns a token that speaks for one node alone, for as long as the shared token t works.
func (t Token) Bind(node string) Token {
	signature := ed25519.Sign(signingKey(t.Secret), []byte(node))
	t.Secret = encoding.EncodeToString([]byte(Hash(t.Secret))) + "." + encoding.EncodeToString(signature) + "." + node
	t.Node = node
	return t
}

// Binding is what a bound secret claims.
type Binding struct {
	Hash, Node string // Hash is that of the shared secret.
	signature  []byte
}

// ParseBinding reports whether a secret has the form that Bind gives it.
func ParseBinding(secret string) (Binding, bool) {
	parts := strings.SplitN(secret, ".", 3)
	if len(parts) != 3 {
		return Binding{}, false
	}
	hash, hashErr := encoding.DecodeString(parts[0])
	signature, signatureErr := encoding.DecodeString(parts[1])
	return Binding{string(hash), parts[2], signature}, hashErr == nil && signatureErr == nil
}

// Verify reports whether the claim was made with the secret whose PublicKey is given.
func (b Binding) Verify(publicKey string) bool {
	key, err := encoding.DecodeString(publicKey)
	return err == nil && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, []byte(b.Node), b.signature)
}
