package broker

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/subject"
)

// A connection's user is its token's id and, for an agent, this and its node.
const nodeSeparator = "/"

// gate admits connections by their token.
type gate struct {
	tokens    *auth.Tokens
	refusals  *refusal.Counter
	own       string // The aggregator's secret, which never leaves the process.
	rooms     *rooms
	viewers   *viewers
	log       zerolog.Logger
	admitting sync.RWMutex
}

// Check implements server.Authentication.
func (g *gate) Check(c server.ClientAuthentication) bool {
	options := c.GetOpts()
	if subtle.ConstantTimeCompare([]byte(options.Token), []byte(g.own)) == 1 {
		return true
	}
	g.admitting.RLock()
	defer g.admitting.RUnlock()
	// Clients differ in where they put the credentials of a URL.
	grant, err := g.tokens.Check(cmp.Or(options.Token, options.Password, options.Username))
	node, _ := subject.NodeName(cmp.Or(grant.Node, options.Name)) // Empty if it is no name.
	if err == nil && grant.Role == auth.Agent && grant.Node == "" {
		err = g.tokens.CheckOpen(node)
	}
	if err != nil {
		g.refusals.Add(refusal.BadToken, fmt.Errorf("NATS connection from %s: %w", c.RemoteAddress(), err))
		return false
	}
	user := &server.User{Username: grant.ID, Account: g.rooms.server.GlobalAccount()}
	switch grant.Role {
	case auth.Admin: // May do anything.
	case auth.Agent:
		user.Username, user.Permissions = grant.ID+nodeSeparator+node, g.agentPermissions(node)
	default:
		if user.Account, user.Permissions, err = g.rooms.enter(grant); err != nil {
			g.log.Error().Err(err).Str("token", grant.ID).Msg("could not set up a NATS account")
			return false
		}
	}
	if c.RegisterUser(user); grant.Role.May(auth.Reader) {
		g.viewers.add(grant.ID, user.Account)
	}
	return true
}

// agentPermissions lets an agent act for one node. With a shared token that is the node
// which the connection is named after; one with no name may publish for any that is open.
func (g *gate) agentPermissions(node string) *server.Permissions {
	if node == "" {
		publish := only(subject.Snapshot.Any())
		for _, reserved := range g.tokens.Reserved() {
			publish.Deny = append(publish.Deny, subject.Snapshot.For(reserved))
		}
		return &server.Permissions{Publish: publish, Subscribe: only()}
	}
	return &server.Permissions{
		Publish:   only(subject.Snapshot.For(node), subject.Inquiry.For(node)),
		Subscribe: only(subject.Receipt.For(node) + ".*"),
	}
}

// only allows the subjects. To NATS an empty list would allow everything.
func only(subjects ...string) *server.SubjectPermission {
	if len(subjects) == 0 {
		return &server.SubjectPermission{Deny: []string{">"}}
	}
	return &server.SubjectPermission{Allow: subjects}
}
