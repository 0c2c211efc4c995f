package broker

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/subject"
)

// gate admits connections by their token.
type gate struct {
	tokens    *auth.Tokens
	refusals  *refusal.Counter
	own       string // The aggregator's secret, which never leaves the process.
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
	if err != nil {
		g.refusals.Add(refusal.BadToken, fmt.Errorf("NATS connection from %s: %w", c.RemoteAddress(), err))
		return false
	}
	c.RegisterUser(&server.User{Username: grant.ID, Permissions: permissions(grant, options.Name)})
	return true
}

// permissions returns what a connection may do, or nil for everything.
func permissions(grant auth.Grant, connectionName string) *server.Permissions {
	var publish, subscribe []string
	switch grant.Role {
	case auth.Admin:
		return nil
	case auth.Reader:
		subscribe = []string{subject.AllViews, subject.AllEvents}
	case auth.Source:
		publish, subscribe = []string{subject.AllSources}, []string{nats.InboxPrefix + ">"}
	case auth.Agent:
		// A token that a whole cluster shares acts for the node that the connection is named after.
		node, err := subject.NodeName(cmp.Or(grant.Node, connectionName))
		if err != nil {
			publish = []string{subject.Snapshot.Any()}
			break
		}
		publish = []string{subject.Snapshot.For(node), subject.Inquiry.For(node)}
		subscribe = []string{subject.Receipt.For(node) + ".*"}
	}
	return &server.Permissions{Publish: only(publish), Subscribe: only(subscribe)}
}

// only allows the subjects. To NATS an empty list would allow everything.
func only(subjects []string) *server.SubjectPermission {
	if len(subjects) == 0 {
		return &server.SubjectPermission{Deny: []string{">"}}
	}
	return &server.SubjectPermission{Allow: subjects}
}
