package api

import (
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/subject"
)

// Period is a length of time up to now, or two times of which the second is excluded.
type Period struct {
	Since string `json:"since,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (p Period) given() bool { return p != Period{} }

// span returns the period. One with no end ends now.
func (p Period) span(now time.Time) (history.Span, error) {
	var err error
	from, to := now, now
	if p.To != "" {
		if to, err = ParseTime(p.To, time.UTC); err != nil {
			return history.Span{}, err
		}
	}
	switch {
	case p.Since != "" && (p.From != "" || p.To != ""):
		err = invalid("give either since, or from and to, not both")
	case p.Since != "":
		var length time.Duration
		if length, err = program.ParseDuration(p.Since); err != nil {
			err = invalid("since: %v", err)
		}
		from = now.Add(-length)
	case p.From != "":
		from, err = ParseTime(p.From, time.UTC)
	default:
		err = invalid("a period with an end needs a start too: give from")
	}
	span := history.Span{From: max(from.UnixMilli(), 0), To: to.UnixMilli()}
	if err == nil && span.To <= span.From {
		err = invalid("the period from %s to %s is empty: it must start before it ends", from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	return span, err
}

// ParseTime reads RFC 3339, or a date with or without a time of day in the given zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	normal := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, normal, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, invalid("%q is not a time: write 2026-03-01, 2026-03-01T14:30 or 2026-03-01T14:30:00Z", text)
}

func utc(unixMilli int64) time.Time { return time.UnixMilli(unixMilli).UTC() }

// Filter chooses nodes. The zero value chooses all.
type Filter struct {
	Node   string   `json:"node,omitempty"`
	Select []string `json:"select,omitempty"` // Labels, as KEY=VALUE, that a node must all have.
}

func (f Filter) given() bool { return f.Node != "" || len(f.Select) > 0 }

// find returns the chosen nodes. Naming one that does not exist is an error.
func (s *Service) find(f Filter) ([]fleet.Node, error) {
	want, err := f.matcher()
	if err != nil {
		return nil, err
	}
	nodes := s.Fleet.Nodes(s.Now(), want)
	if f.Node != "" && len(f.Select) == 0 && len(nodes) == 0 {
		return nil, notFound("no node is called %q: `fleetload nodes` lists them", f.Node)
	}
	return nodes, nil
}

// names is find for callers that need no more than names, and so is cheaper.
func (s *Service) names(f Filter) ([]string, error) {
	want, err := f.matcher()
	if err != nil {
		return nil, err
	}
	names := s.Fleet.Names(want)
	if len(names) == 0 && f.given() {
		return nil, notFound("no node matches %s: `fleetload nodes --format json` lists them with their labels",
			strings.TrimSpace(f.Node+" "+strings.Join(f.Select, " ")))
	}
	return names, nil
}

func (f Filter) matcher() (func(*fleet.Node) bool, error) {
	var name string
	if f.Node != "" {
		var err error
		if name, err = subject.NodeName(f.Node); err != nil {
			return nil, invalid("%v", err)
		}
	}
	labels := make([][2]string, len(f.Select))
	for i, text := range f.Select {
		key, value, ok := strings.Cut(text, "=")
		if labels[i] = [2]string{key, value}; !ok {
			return nil, invalid("select: %q is not KEY=VALUE", text)
		}
	}
	return func(n *fleet.Node) bool {
		for _, label := range labels {
			if n.Latest.Labels[label[0]] != label[1] {
				return false
			}
		}
		return name == "" || n.Name == name
	}, nil
}
