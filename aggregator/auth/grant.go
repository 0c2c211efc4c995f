package auth

import "time"

// Role is what a token may do.
type Role string

// The roles.
const (
	Agent  Role = "agent"  // Publishes snapshots and reads its own receipts.
	Source Role = "source" // Publishes allocation records.
	Reader Role = "reader" // Reads views and results.
	Admin  Role = "admin"  // Does everything.
)

// Roles lists every role.
var Roles = []Role{Agent, Source, Reader, Admin}

// May reports whether the role includes what another may do.
func (r Role) May(other Role) bool { return r == other || r == Admin }

// Grant is a token without its secret.
type Grant struct {
	ID         string        `json:"id"                    cbor:"1,keyasint"`
	Role       Role          `json:"role"                  cbor:"2,keyasint"`
	Node       string        `json:"node,omitempty"        cbor:"3,keyasint,omitempty"`
	Note       string        `json:"note,omitempty"        cbor:"4,keyasint,omitempty"`
	Created    time.Time     `json:"created"               cbor:"5,keyasint"`
	Expires    time.Time     `json:"expires,omitzero"      cbor:"6,keyasint,omitzero"`  // Zero for never.
	Lifetime   time.Duration `json:"-"                     cbor:"7,keyasint,omitempty"` // As asked for, which a successor inherits.
	ReplacedBy string        `json:"replaced_by,omitempty" cbor:"8,keyasint,omitempty"`
	PublicKey  string        `json:"-"                     cbor:"9,keyasint,omitempty"` // Of a token that agents share. See token.Bind.
	// ShutOut marks what stands in for a node's revoked tokens. It has no id and no secret.
	ShutOut bool `json:"shut_out,omitempty" cbor:"10,keyasint,omitempty"`
}

// Expired reports whether the token's time is up.
func (g Grant) Expired(now time.Time) bool { return !g.Expires.IsZero() && !now.Before(g.Expires) }
