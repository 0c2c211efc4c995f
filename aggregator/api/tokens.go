package api

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/subject"
)

// TokenInput describes a token to make.
type TokenInput struct {
	Role string `json:"role"`
	Node string `json:"node,omitempty"` // Binds an agent's token to one name.
	Note string `json:"note,omitempty"`
}

// NewToken is a token at the one time that it can be seen.
type NewToken struct {
	auth.Grant
	Token   string `json:"token"`
	NATSURL string `json:"nats_url"` // With credentials, for stock clients.
	HTTPURL string `json:"http_url"`
	CA      string `json:"ca"`
}

const maxNoteBytes = 200

func (s *Service) createToken(_ context.Context, in TokenInput) (NewToken, error) {
	role, t := auth.Role(strings.ToLower(in.Role)), s.Address
	var err error
	switch {
	case !slices.Contains(auth.Roles, role):
		return NewToken{}, invalid("%q is not a role: choose agent, source, reader or admin", in.Role)
	case len(in.Note) > maxNoteBytes:
		return NewToken{}, invalid("the note has %d bytes, and the limit is %d", len(in.Note), maxNoteBytes)
	case in.Node != "" && role != auth.Agent:
		return NewToken{}, invalid("only an agent's token can be bound to a node")
	case in.Node != "":
		if t.Node, err = subject.NodeName(in.Node); err != nil {
			return NewToken{}, invalid("%v", err)
		}
	}
	out := NewToken{HTTPURL: "https://" + t.HTTP, CA: string(s.Certificate)}
	if out.Grant, t.Secret, err = s.Tokens.Create(role, t.Node, in.Note); err != nil {
		return NewToken{}, err
	}
	out.Token, out.NATSURL = t.Encode(), (&url.URL{Scheme: "tls", User: url.User(t.Secret), Host: t.NATS}).String()
	return out, nil
}

func (s *Service) listTokens(context.Context, None) ([]auth.Grant, error) {
	return s.Tokens.List(), nil
}

// RevokeInput names a token.
type RevokeInput struct {
	Token string `json:"token"` // Its id, or the token itself.
}

func (s *Service) revokeToken(_ context.Context, in RevokeInput) (auth.Grant, error) {
	g, err := s.Tokens.Revoke(in.Token)
	if errors.Is(err, auth.ErrNotFound) {
		return g, notFound("%v: `fleetload token list` shows their ids", err)
	} else if err != nil {
		return g, err
	}
	return g, errors.Join(s.Broker.Disconnect(g.ID), s.KeepOwnerToken())
}
