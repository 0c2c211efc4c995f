// Package subject names nodes and the NATS subjects that fleetload uses.
package subject

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Prefix is the start of a family of subjects that end in a node's name.
type Prefix string

// The families of subjects, and the subjects that stand alone.
const (
	Snapshot   Prefix = "fleetload.v1.snapshot."
	Inquiry    Prefix = "fleetload.v1.inquiry."
	Receipt    Prefix = "fleetload.v1.receipt."
	NodeView   Prefix = "fleetload.v1.view.node."
	FleetView         = "fleetload.v1.view.fleet"
	AllViews          = "fleetload.v1.view.>"
	AllEvents         = "fleetload.v1.event.>"
	AllSources        = "fleetload.v1.allocation.*"
	Refresh           = "fleetload.v1.refresh" // Asks for the views that match the subject in its body.
	AllPages          = pages + "*.*"

	pages = "fleetload.v1.page."
)

// The kinds of event.
const (
	GPUIdle       = "gpu_idle"
	AdviceChanged = "advice_changed"
	NodeSilent    = "node_silent"
	NodeBack      = "node_back"
	SourceStale   = "source_stale"
	SourceBack    = "source_back"
)

// Event returns the subject for a kind of event.
func Event(kind string) string { return "fleetload.v1.event." + kind }

// The starts of the subjects that PoolView and QueueView return.
const (
	PoolViews  = "fleetload.v1.view.pool."
	QueueViews = "fleetload.v1.view.queue."
)

// PoolView returns the subject for a pool's view.
func PoolView(pool string) string { return PoolViews + Token(pool) }

// QueueView returns the subject for a queue's view, which has a token for each level of its path.
func QueueView(path string) string {
	levels := strings.Split(path, ".")
	for i := range levels {
		levels[i] = Token(levels[i])
	}
	return QueueViews + strings.Join(levels, ".")
}

// Operation returns the subject for an operation, such as token/list.
func Operation(name string) string { return "fleetload.v1.api." + strings.ReplaceAll(name, "/", ".") }

// Page returns the subject for the page of a result that starts at an offset.
func Page(result string, offset int) string { return pages + result + "." + strconv.Itoa(offset) }

// ParsePage is the inverse of Page.
func ParsePage(subject string) (result string, offset int, ok bool) {
	result, digits, _ := strings.Cut(strings.TrimPrefix(subject, pages), ".")
	offset, err := strconv.Atoi(digits)
	return result, offset, err == nil && offset >= 0
}

// Token writes a user's text as one token of a subject. Any byte but a letter,
// a digit, a dash or an underscore becomes % and two hexadecimal digits.
func Token(text string) string {
	var token strings.Builder
	for _, b := range []byte(text) {
		if r := unicode.ToLower(rune(b)); b != '.' && b < utf8.RuneSelf && !isForeign(r) {
			token.WriteByte(b)
		} else {
			fmt.Fprintf(&token, "%%%02X", b)
		}
	}
	return token.String()
}

// A dot would split the name over several tokens, and no name holds a tilde.
const dotInSubject = "~"

// For returns the subject for a node whose name is normalised.
func (p Prefix) For(node string) string {
	return string(p) + strings.ReplaceAll(node, ".", dotInSubject)
}

// Any returns the wildcard that matches the subject of every node.
func (p Prefix) Any() string { return string(p) + "*" }

// Has reports whether a subject belongs to the family.
func (p Prefix) Has(subject string) bool { return strings.HasPrefix(subject, string(p)) }

// Node returns the name of the node that a subject of this family is for. It takes
// no other spelling than For gives, since permissions are for that one.
func (p Prefix) Node(subject string) (string, error) {
	written := strings.ReplaceAll(strings.TrimPrefix(subject, string(p)), dotInSubject, ".")
	node, err := NodeName(written)
	if err == nil && node != written {
		return "", fmt.Errorf("the subject for the node %s is %s", node, p.For(node))
	}
	return node, err
}

// RunReceipt returns the subject on which one run of an agent is answered.
func RunReceipt(node string, run uint64) string {
	return Receipt.For(node) + "." + strconv.FormatUint(run, 16)
}

const maxNameBytes = 253 // As in DNS.

// NodeName returns the one spelling of a node's name: lower case, with no final dot.
func NodeName(name string) (string, error) {
	normal := strings.TrimRight(strings.ToLower(strings.TrimSpace(name)), ".")
	if normal == "" || len(normal) > maxNameBytes || !isAlphanumeric(rune(normal[0])) || strings.ContainsFunc(normal, isForeign) {
		return "", fmt.Errorf("%.64q is not a node name: start with a letter or digit, and use up to %d letters, digits, dots, dashes and underscores",
			name, maxNameBytes)
	}
	return normal, nil
}

func isAlphanumeric(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

func isForeign(r rune) bool { return !isAlphanumeric(r) && r != '.' && r != '-' && r != '_' }
