//go:build e2e

package rigs_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

// prometheusCommand returns Debian's prometheus or promtool. The package is only
// unpacked, because installing it would start a service.
func prometheusCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	dir, err := filepath.Abs("../../.tools/prometheus")
	require.NoError(t, err)
	if _, err := os.Stat(dir); err != nil {
		const script = `set -e
			mkdir -p "$0.part" && cd "$0.part"
			apt-get -qq download prometheus || { apt-get -qq update; apt-get -qq download prometheus; }
			dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb
			mv "$0.part" "$0"`
		harness.Output(t, exec.Command("sh", "-c", script, dir))
	}
	return exec.Command(filepath.Join(dir, "usr", "bin", program), args...)
}

// prometheusServer is a running Prometheus.
type prometheusServer struct {
	t       *testing.T
	address string
}

// startPrometheus follows the manual, with a scrape every second, and returns once Prometheus is ready.
func startPrometheus(t *testing.T, a *harness.Aggregator) prometheusServer {
	t.Helper()
	_, config, _ := strings.Cut(contentsOf(t, prometheusManual), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"prometheus.yml":  "global: {scrape_interval: 1s, evaluation_interval: 1s}\n" + strings.ReplaceAll(config, "HOST:9471", a.Admin.HTTP),
		"fleetload.token": harness.Output(t, a.Command("token", "create", "--role", "reader")),
		"ca.pem":          contentsOf(t, filepath.Join(a.Dir, "ca.pem")),
		"alerts.yml":      contentsOf(t, monitoringDir+"alerts.yml"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	process := harness.Start(t, prometheusCommand(t, "prometheus", "--web.listen-address", "127.0.0.1:0",
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", filepath.Join(dir, "data")))
	listening := regexp.MustCompile(`msg="Listening on" address=(\S+)`)
	harness.Await(t, "Prometheus is ready", func() bool {
		require.False(t, process.Exited(), "Prometheus has stopped")
		return strings.Contains(process.Log(), "Server is ready") && listening.MatchString(process.Log())
	})
	return prometheusServer{t, listening.FindStringSubmatch(process.Log())[1]}
}

// query returns the labels of each series of an expression's present value.
func (p prometheusServer) query(expression string) (series []map[string]string) {
	p.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	require.NoError(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Metric map[string]string }
		}
	}
	require.NoError(p.t, json.NewDecoder(response.Body).Decode(&answer))
	require.Empty(p.t, answer.Error, expression)
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

// await returns once an expression has data.
func (p prometheusServer) await(expression string) (series []map[string]string) {
	p.t.Helper()
	harness.Await(p.t, "there is data for "+expression, func() bool {
		series = p.query(expression)
		return len(series) > 0
	})
	return series
}

func contentsOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
