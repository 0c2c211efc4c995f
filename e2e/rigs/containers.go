package rigs

import (
	"slices"
	"testing"
)

// Engine is a box with a container engine.
type Engine struct {
	*Box
	client string
}

// StartDocker returns once the engine is ready.
func StartDocker(tb testing.TB) Engine {
	tb.Helper()
	return Engine{up(tb, "containers.sh"), "docker"}
}

// StartPodman returns once the engine is ready.
func StartPodman(tb testing.TB) Engine {
	tb.Helper()
	return Engine{up(tb, "containers-podman.sh"), "podman"}
}

// Run starts a container on a shell script, with flags for `docker run`, and returns its id.
func (e Engine) Run(script string, flags ...string) string {
	e.tb.Helper()
	return e.Output(slices.Concat(
		[]string{e.client, "run", "--detach", "--pull", "never", "--network", "none"}, flags,
		[]string{"rig/busybox", "sh", "-c", script},
	)...)
}
