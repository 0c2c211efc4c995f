// Package treetest gives tests the proc/ and sys/ trees of imaginary and
// captured machines.
package treetest

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Files maps paths to contents.
type Files map[string]string

// Write creates or overwrites files under dir, and returns dir.
func Write(t testing.TB, dir string, files Files) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

// Captured unpacks $FLEETLOAD_TESTDATA/trees/NAME.tar.gz and returns its root.
// It skips the test when the variable is unset.
func Captured(t testing.TB, name string) string {
	t.Helper()
	data := os.Getenv("FLEETLOAD_TESTDATA")
	if data == "" {
		t.Skip("FLEETLOAD_TESTDATA is not set")
	}
	dir := t.TempDir()
	out, err := exec.Command("tar", "-xzf", filepath.Join(data, "trees", name+".tar.gz"), "-C", dir).CombinedOutput()
	require.NoError(t, err, string(out))
	return dir
}

// Values are an item's known columns, in a form that tests can compare.
type Values map[frame.Column]int64

// ValuesOf returns the known columns of item: all, or those among only.
func ValuesOf(item snapshot.Item, only ...frame.Column) Values {
	values := Values(maps.Collect(item.All()))
	if len(only) > 0 {
		maps.DeleteFunc(values, func(c frame.Column, _ int64) bool { return !frame.Columns(only...).Has(c) })
	}
	return values
}

// OfKind returns the items of one kind by id, and checks the promises that
// hold for all items: unique keys and no negative value.
func OfKind(t testing.TB, items []snapshot.Item, kind frame.Kind) map[string]snapshot.Item {
	t.Helper()
	found := map[string]snapshot.Item{}
	for _, item := range items {
		if item.Kind != kind {
			continue
		}
		require.NotContains(t, found, item.ID)
		for column, value := range item.All() {
			require.GreaterOrEqual(t, value, int64(0), "column %d of %q", column, item.ID)
		}
		found[item.ID] = item
	}
	return found
}
