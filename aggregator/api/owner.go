package api

import (
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/token"
)

// OwnerTokenFile is where in a data folder its owner finds an admin token.
const OwnerTokenFile = "admin.token"

// KeepOwnerToken makes sure that the data folder holds a working admin token
// with the present address. Revoking that token therefore replaces it.
func (s *Service) KeepOwnerToken() error {
	path, t := filepath.Join(s.Store.Dir(), OwnerTokenFile), s.Address
	old, _ := token.ReadFile(path) // Without one, a new one is made.
	t.Secret = old.Secret
	if g, err := s.Tokens.Check(t.Secret); err != nil || g.Role != auth.Admin {
		if _, t.Secret, err = s.Tokens.Create(auth.Admin, "", "in the data folder"); err != nil {
			return err
		}
	}
	if t == old {
		return nil
	}
	if err := renameio.WriteFile(path, []byte(t.Encode()+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return fmt.Errorf("write the admin token: %w", err)
	}
	return nil
}
