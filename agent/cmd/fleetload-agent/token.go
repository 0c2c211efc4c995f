package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// loadToken is resolve for the token in the token file.
func (s *settings) loadToken() (token.Token, string, error) {
	t, err := token.ReadFile(s.tokenFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return t, "", fmt.Errorf("%w; run `fleetload-agent join TOKEN` first, or name the file with --token-file", err)
	case errors.Is(err, fs.ErrPermission):
		return t, "", fmt.Errorf("%w; give the file to the agent's user, as `fleetload-agent join` does", err)
	case err != nil:
		return t, "", err
	}
	return s.resolve(t)
}

// resolve returns the token as it is to be used, and the node's name.
func (s *settings) resolve(t token.Token) (token.Token, string, error) {
	hostname, _ := os.Hostname() // If it fails, the name is refused below.
	name, err := subject.NodeName(cmp.Or(s.name, t.Node, hostname))
	if err != nil {
		return t, "", fmt.Errorf("%w; set it with --name", err)
	}
	if t.Node != "" && name != t.Node {
		return t, "", fmt.Errorf("the token is bound to the node %s, not %s: leave out the setting name, or join again under the new one", t.Node, name)
	}
	err = s.redirect(&t)
	return t, name, err
}

// redirect applies the settings that say where NATS is, and how to get in.
func (s *settings) redirect(t *token.Token) (err error) {
	wasCluster := t.OnCluster()
	if t.NATS = cmp.Or(s.aggregator, t.NATS); !wasCluster && !t.OnCluster() {
		if s.natsCA != "" || s.natsCredentials != "" {
			return errors.New("nats-credentials and nats-ca are for an existing NATS cluster, and this token is for an aggregator's own server: leave them out")
		}
		return nil
	}
	if t.NATS, err = token.ParseServers(t.NATS); err != nil {
		return fmt.Errorf("aggregator: %w", err)
	}
	return t.Cluster.Load(s.natsCA, s.natsCredentials)
}

// reloadToken reads the token file again, for an agent that is running as node.
func (s *settings) reloadToken(node string) (token.Token, error) {
	t, name, err := s.loadToken()
	if err == nil && t.Node != "" && name != node {
		err = fmt.Errorf("it is bound to the node %s: restart the agent to take that name", name)
	}
	return t, err
}
