package container

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestTheRelayOnlyReadsAndGivesOutNoSecret(t *testing.T) {
	n, asked := newNode(t), make(chan string, 100)
	n.serve("run/docker.sock", func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.URL.Path
		_, _ = io.WriteString(w, `{"Name": "/train", "Args": ["hunter2"], "Actor": {"ID": "a", "Attributes": {"key": "hunter2"}},
			"Config": {"Env": ["KEY=hunter2", "NVIDIA_VISIBLE_DEVICES=1"], "Labels": {"team": "vision", "db": "pg://u:hunter2@db",
				"dsn": "u:hunter2@tcp(db)", "DB_PASSWORD": "hunter2", "wandb.api-key": "hunter2", "hfToken": "hunter2", "tokenizer": "bpe"}},
			"Mounts": [{"Type": "bind", "Source": "/keys/hunter2"}]}`)
	})
	path := filepath.Join(n.root, "run", relaySocket)
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Relay(ctx, listener, n.root) }()
	relay, id := newSocket(nil, path), strings.Repeat("a", 64)
	relay.host = snapshot.Docker

	for _, path := range []string{"/containers/" + id + "/json", "/images/sha256:" + id + "/json", "/events?since=1.5"} {
		data, _, err := relay.exchange(http.MethodGet, path, nil, nil)
		require.NoError(t, err)
		assert.NotContains(t, string(data), "hunter2")
	}
	c, err := engine{socket: relay}.inspect("containers", id)
	require.NoError(t, err)
	assert.Equal(t, []any{"/train", []string{"NVIDIA_VISIBLE_DEVICES=1"}, map[string]string{"team": "vision", "tokenizer": "bpe"}}, []any{c.Name, c.Config.Env, c.Config.Labels})
	assert.Equal(t, map[string]int64{"docker/a": 1}, oomKills(engine{socket: relay}, time.Now()))

	answered := len(asked)
	for _, request := range [][2]string{
		{http.MethodPost, "/containers/create"},
		{http.MethodDelete, "/containers/" + id + "/json"},
		{http.MethodGet, "/containers/a/json"},
		{http.MethodGet, "/events?since=NaN"},
		{http.MethodGet, "/events?since=1&padding=" + strings.Repeat("a", 16<<10)},
		{http.MethodGet, "/containers/json"},
		{http.MethodGet, "/containers/" + id + "/archive"},
		{http.MethodGet, "/containers/" + id + "%2Flogs%3F/json"},
	} {
		_, _, err := relay.exchange(request[0], request[1], nil, nil)
		require.Error(t, err, request)
	}
	assert.Len(t, asked, answered)

	relay.host = snapshot.Podman
	_, err = engine{socket: relay}.inspect("containers", id)
	require.ErrorContains(t, err, "podman/podman.sock: connect: no such file")
	n.serve("run/"+privatePodmanSocket, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"Name": "/private"}`) })
	c, err = engine{socket: engineSocket(n.root, snapshot.Podman)}.inspect("containers", id)
	require.NoError(t, err, "with podman.socket off")
	assert.Equal(t, "/private", c.Name)
	stop()
	require.NoError(t, <-ended)
}
