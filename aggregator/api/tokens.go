package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// TokenInput describes a token to make.
type TokenInput struct {
	Role    string `json:"role"`
	Node    string `json:"node,omitempty"` // Binds an agent's token to one name.
	Note    string `json:"note,omitempty"`
	Expires string `json:"expires,omitempty"` // A duration, such as 90d. Without it, never.
}

// NewToken is a token at the one time that it can be seen.
type NewToken struct {
	auth.Grant
	Token   string `json:"token"`
	NATSURL string `json:"nats_url"` // For stock clients. It has credentials, unless NATS is an existing cluster.
	HTTPURL string `json:"http_url"`
	CA      string `json:"ca"` // Empty where the site has its own certificate.
}

const maxNoteBytes = 200

func (s *Service) createToken(_ context.Context, in TokenInput) (NewToken, error) {
	like, err := in.grant()
	if err != nil {
		return NewToken{}, err
	}
	if like.Role != auth.Agent || !s.Address.OnCluster() {
		out, err := s.reveal(s.Tokens.Create(like))
		if err == nil && out.Node != "" {
			err = s.Broker.Disconnect(out.Node) // The name is now closed to shared tokens.
		}
		return out, err
	}
	// An agent uses only NATS, where a secret of ours would open nothing, and revoking it would stop nothing.
	if like.Node != "" || like.Lifetime != 0 {
		return NewToken{}, invalid("on a NATS cluster an agent's token only says where that is: leave out node and expires, and limit the agent's NATS user instead")
	}
	return s.reveal(auth.Grant{Role: auth.Agent, Created: s.Now().UTC().Truncate(time.Second)}, "none", nil)
}

func (in TokenInput) grant() (g auth.Grant, err error) {
	g = auth.Grant{Role: auth.Role(strings.ToLower(in.Role)), Note: in.Note}
	switch {
	case !slices.Contains(auth.Roles, g.Role):
		return g, invalid("%q is not a role: choose agent, source, reader or admin", in.Role)
	case len(in.Note) > maxNoteBytes:
		return g, invalid("the note has %d bytes, and the limit is %d", len(in.Note), maxNoteBytes)
	case in.Node != "" && g.Role != auth.Agent:
		return g, invalid("only an agent's token can be bound to a node")
	case in.Node != "":
		if g.Node, err = subject.NodeName(in.Node); err != nil {
			return g, invalid("%v", err)
		}
	}
	if in.Expires == "" {
		return g, nil
	}
	if g.Lifetime, err = program.ParseDuration(in.Expires); err != nil {
		return g, invalid("expires: %v", err)
	} else if g.Lifetime < time.Second {
		return g, invalid("expires is %s: give a second or more, or leave it out for a token that never expires", in.Expires)
	}
	return g, nil
}

// reveal puts a token together from the results of making it.
func (s *Service) reveal(g auth.Grant, secret string, err error) (NewToken, error) {
	if err != nil {
		return NewToken{}, explainUnknownToken(err)
	}
	t := s.Address
	t.Secret, t.Node = secret, g.Node
	if g.Role != auth.Agent {
		t.Cluster = token.Cluster{} // The others use HTTP, and are pasted by hand.
	}
	natsURL := t.NATS
	if !t.OnCluster() {
		natsURL = (&url.URL{Scheme: "tls", User: url.User(secret), Host: t.NATS}).String()
	}
	return NewToken{Grant: g, Token: t.Encode(), NATSURL: natsURL, HTTPURL: "https://" + t.HTTP, CA: string(s.Certificate)}, nil
}

func explainUnknownToken(err error) error {
	if errors.Is(err, auth.ErrNotFound) {
		return notFound("%v: `fleetload token list` shows the tokens' ids", err)
	}
	return err
}

func (s *Service) listTokens(context.Context, None) ([]auth.Grant, error) {
	return s.Tokens.List(), nil
}

// DefaultOverlap is long enough to reach the nodes that were down for repair.
const DefaultOverlap = "7d"

// RotateInput names a token to replace.
type RotateInput struct {
	Token   string `json:"token"`             // Its id, or the token itself.
	Overlap string `json:"overlap,omitempty"` // How long it works on. 7d by default.
}

// RotateToken makes a token's successor.
var RotateToken = Operation[RotateInput, NewToken]{Name: "token/rotate", Role: auth.Admin, Changes: true, Run: (*Service).rotateToken}

func (s *Service) rotateToken(_ context.Context, in RotateInput) (NewToken, error) {
	overlap, err := program.ParseDuration(cmp.Or(in.Overlap, DefaultOverlap))
	if err != nil {
		return NewToken{}, invalid("overlap: %v", err)
	}
	out, err := s.reveal(s.Tokens.Rotate(in.Token, overlap))
	// It may have been the owner's. A failure must not cost the new secret, and WatchTokens reports it.
	_ = s.KeepOwnerToken()
	return out, err
}

// RevokeInput names a token, or a node to shut out.
type RevokeInput struct {
	Token string `json:"token"` // Its id, the token itself, or the node's name.
}

func (s *Service) revokeToken(_ context.Context, in RevokeInput) (auth.Grant, error) {
	g, err := s.Tokens.Revoke(in.Token)
	if errors.Is(err, auth.ErrNotFound) {
		g, err = s.shutOut(in.Token, err)
	}
	if err != nil {
		return g, explainUnknownToken(err)
	}
	return g, errors.Join(s.Broker.Disconnect(cmp.Or(g.ID, g.Node)), s.KeepOwnerToken())
}

// shutOut takes only a node that is known, so that a mistyped id does not pass for one.
func (s *Service) shutOut(name string, unknown error) (auth.Grant, error) {
	node, err := subject.NodeName(name)
	if err != nil {
		return auth.Grant{}, unknown
	}
	if s.Tokens.CheckOpen(node) == nil {
		h, err := s.oneHost(node)
		if err != nil || h.Agent == nil { // The error would quote what may be a secret.
			return auth.Grant{}, fmt.Errorf("%w, nor one node with an agent by that name", unknown)
		}
		node = h.Agent.Name
	}
	if s.Address.OnCluster() {
		return auth.Grant{}, invalid("on a NATS cluster no token of ours lets %s in: revoke its NATS user instead", node)
	}
	return s.Tokens.ShutOut(node)
}

// WatchTokens closes the connections of tokens as they expire, and puts back
// the owner's if it is lost. It does so every second until ctx ends.
func (s *Service) WatchTokens(ctx context.Context, log zerolog.Logger) {
	log = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	var closed map[string]auth.Grant
	for {
		expired, err := s.Tokens.Expired(), s.KeepOwnerToken()
		for id := range expired {
			if _, done := closed[id]; !done {
				err = errors.Join(err, s.Broker.Disconnect(id))
			}
		}
		if closed = expired; err != nil {
			log.Error().Err(err).Msg("could not look after the tokens")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
