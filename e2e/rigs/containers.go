package rigs

import (
	"slices"
	"testing"
)

// Docker is a box with a Docker engine.
type Docker struct{ *Box }

// StartDocker returns once the engine is ready.
func StartDocker(tb testing.TB) Docker {
	tb.Helper()
	return Docker{up(tb, "containers.sh")}
}

// Run starts a container on a shell script, with flags for `docker run`, and returns its id.
func (d Docker) Run(script string, flags ...string) string {
	d.tb.Helper()
	return d.Output(slices.Concat(
		[]string{"docker", "run", "--detach", "--pull", "never", "--network", "none"}, flags,
		[]string{"rig/busybox", "sh", "-c", script},
	)...)
}
