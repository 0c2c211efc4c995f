// Package bench measures the built programs, beside their peers where there
// are any. It fails on wrong answers and never on speed. See docs/performance.md.
package bench

import (
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// install builds a peer from its module, once, and returns its path.
func install(b *testing.B, pkgAtVersion string, flags ...string) string {
	b.Helper()
	pkg, version, _ := strings.Cut(pkgAtVersion, "@")
	dir, err := filepath.Abs(filepath.Join("..", "..", ".tools", path.Base(pkg)+"-"+version))
	require.NoError(b, err)
	binary := filepath.Join(dir, path.Base(pkg))
	if _, err := os.Stat(binary); err != nil {
		cmd := exec.Command("go", append(append([]string{"install"}, flags...), pkgAtVersion)...)
		cmd.Env = append(os.Environ(), "GOBIN="+dir)
		harness.Output(b, cmd)
	}
	return binary
}

func freeAddress(b *testing.B) string {
	b.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

// report replaces the time of the whole benchmark, which means nothing, with named figures.
func report(b *testing.B, figures map[string]float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}
