package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
)

// Authority is the certificate authority that tokens name. It certifies only this aggregator.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

type storedAuthority struct {
	Certificate []byte `cbor:"1,keyasint"`
	Key         []byte `cbor:"2,keyasint"`
}

// OpenAuthority loads the authority, making it on first use.
func OpenAuthority(s *store.Store) (*Authority, error) {
	var stored storedAuthority
	r := s.Read()
	err := r.Record(store.Authority.Key(""), &stored)
	r.Close()
	if err == nil && stored.Key == nil {
		stored, err = createAuthority(s)
	}
	var a Authority
	if err == nil {
		a.certificate, err = x509.ParseCertificate(stored.Certificate)
	}
	if err == nil {
		a.key, err = x509.ParseECPrivateKey(stored.Key)
	}
	if err != nil {
		return nil, fmt.Errorf("open the certificate authority: %w", err)
	}
	return &a, nil
}

func createAuthority(s *store.Store) (stored storedAuthority, err error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "fleetload authority " + rand.Text()[:8]},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Now().AddDate(100, 0, 0), // Every token depends on it.
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return stored, err
	}
	if stored.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return stored, err
	}
	if stored.Key, err = x509.MarshalECPrivateKey(key); err != nil {
		return stored, err
	}
	var batch store.Batch
	batch.SetRecord(store.Authority.Key(""), stored)
	return stored, s.Write(&batch)
}

// Fingerprint returns the hash by which tokens name the authority.
func (a *Authority) Fingerprint() [sha256.Size]byte { return sha256.Sum256(a.certificate.Raw) }

// PEM returns the authority's certificate, for clients that do not read tokens.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}
