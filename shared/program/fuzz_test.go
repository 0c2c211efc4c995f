package program_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/program"
)

func FuzzSettings(f *testing.F) {
	f.Add("name: n1\ninterval: 1d2h\nspool-size: 1GiB\nlabels: {rack: r1}\n")
	f.Add("teams:\n  - &a {name: x, every: 5s}\n  - *a\n---\nlabel: [a=b]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := load(t, text); err != nil {
			require.ErrorContains(t, err, "f.yaml")
		}
		path := filepath.Join(t.TempDir(), "f.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var teams []struct {
			Name  string
			Every program.Duration
		}
		if err := (program.Sections{"teams": &teams}).Read(path); err != nil {
			require.ErrorContains(t, err, "f.yaml")
		}
	})
}

func FuzzDuration(f *testing.F) {
	f.Add("1d2h30m")
	f.Add("106751d23h")
	f.Fuzz(func(t *testing.T, text string) {
		var d, again program.Duration
		if d.Set(text) == nil {
			require.NoError(t, again.Set(d.String()))
			require.Equal(t, d, again)
		}
	})
}
