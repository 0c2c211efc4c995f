package api

import (
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fleetload/fleetload/shared/token"
)

// OwnerTokenFile is where in a data folder its owner finds an admin token.
const OwnerTokenFile = "admin.token"

// KeepOwnerToken makes sure that the data folder holds a working admin token, so
// revoking or rotating that token replaces it. It has a local address, because
// the advertised name may lead nowhere yet, or to the aggregator that this one replaces.
func (s *Service) KeepOwnerToken() (err error) {
	path, t := filepath.Join(s.Store.Dir(), OwnerTokenFile), s.Local
	old, _ := token.ReadFile(path) // Without one, it is written anew.
	if t.Secret, err = s.Tokens.Owner(old.Secret); err != nil || t == old {
		return err
	}
	if err := renameio.WriteFile(path, []byte(t.Encode()+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return fmt.Errorf("write the admin token: %w", err)
	}
	return nil
}
