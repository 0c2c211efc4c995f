package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestThereIsNoRoomNearTheLimitOnMappings(t *testing.T) {
	s, err := Open(t.TempDir(), 0, zerolog.Nop())
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Room())
	limit := filepath.Join(t.TempDir(), "max_map_count")
	require.NoError(t, os.WriteFile(limit, []byte("4000\n"), 0o600))
	require.ErrorContains(t, s.checkMappings(limit), "raise vm.max_map_count")
}
