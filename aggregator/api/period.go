package api

import (
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/record"
)

// Period is a length of time up to now, or two times of which the second is excluded.
type Period struct {
	Since    string `json:"since,omitempty"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
	Timezone string `json:"timezone,omitempty"` // Such as Europe/Oslo. By default the offset in From, or UTC.
}

func (p Period) given() bool { return p.Since != "" || p.From != "" || p.To != "" }

// orSince returns the period, or if it has no times, a length up to now.
func (p Period) orSince(length string) Period {
	if !p.given() {
		p.Since = length
	}
	return p
}

// Zone returns the zone of the period's dates and days.
func (p Period) Zone() (*time.Location, error) {
	if p.Timezone == "" {
		from, _ := ParseTime(p.From, time.UTC) // Failing, it is in UTC.
		if _, offset := from.Zone(); offset != 0 {
			return time.FixedZone(from.Format("UTC-07:00"), offset), nil
		}
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(p.Timezone)
	if err != nil || zone == time.Local {
		return nil, invalid("%q is not a time zone: write one such as UTC, Europe/Oslo or America/New_York", p.Timezone)
	}
	return zone, nil
}

// span returns the period. One with no end ends now.
func (p Period) span(now time.Time) (history.Span, error) {
	zone, err := p.Zone()
	from, to := now, now
	if err == nil && p.To != "" {
		to, err = ParseTime(p.To, zone)
	}
	switch {
	case err != nil:
	case p.Since != "" && (p.From != "" || p.To != ""):
		err = invalid("give either since, or from and to, not both")
	case p.Since != "":
		var length time.Duration
		if length, err = program.ParseDuration(p.Since); err != nil {
			err = invalid("since: %v", err)
		}
		from = now.Add(-length)
	case p.From != "":
		from, err = ParseTime(p.From, zone)
	default:
		err = invalid("a period with an end needs a start too: give from (--from)")
	}
	span := history.Span{From: max(from.UnixMilli(), 0), To: to.UnixMilli()}
	if err == nil && span.To <= span.From {
		err = invalid("the period from %s to %s is empty: it must start before it ends", from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	return span, err
}

// Dates is the period that a row of a report covers.
type Dates struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Timezone string    `json:"timezone"`
}

// calendar is a report's period, in its zone.
type calendar struct {
	ledger.Span
	zone *time.Location
}

// calendar returns a report's period, which by default is all that the ledger has.
func (s *Service) calendar(p Period) (c calendar, err error) {
	if c.zone, err = p.Zone(); !p.given() {
		now := s.Now().UnixMilli()
		c.Span = ledger.Span{From: min(s.Accounts.Earliest(), now-1), To: now}
		return c, err
	}
	span, err := p.span(s.Now())
	c.Span = ledger.Span{From: span.From, To: span.To}
	return c, err
}

func (c calendar) at(t int64) time.Time { return time.UnixMilli(t).In(c.zone) }

func (c calendar) dates(from, to int64) Dates { return Dates{c.at(from), c.at(to), c.zone.String()} }

const maxReportSteps = 2000

// edges cuts the period into steps: hours, days, weeks or months of its zone, or a duration. With none it is one step.
func (c calendar) edges(step string) ([]int64, error) {
	start := c.at(c.From)
	year, month, day := start.Date()
	var nth func(n int) time.Time
	switch step = strings.ToLower(step); step {
	case "":
		return []int64{c.From, c.To}, nil
	case "day":
		nth = func(n int) time.Time { return time.Date(year, month, day+n, 0, 0, 0, 0, c.zone) }
	case "week": // From Monday.
		nth = func(n int) time.Time {
			return time.Date(year, month, day-int(start.Weekday()+6)%7+7*n, 0, 0, 0, 0, c.zone)
		}
	case "month":
		nth = func(n int) time.Time { return time.Date(year, month+time.Month(n), 1, 0, 0, 0, 0, c.zone) }
	case "hour":
		return c.edges("1h")
	default:
		length, err := program.ParseDuration(step)
		if err != nil || length < time.Second {
			return nil, invalid("step: %q is not hour, day, week, month or a duration such as 15m", step)
		}
		midnight := time.Date(year, month, day, 0, 0, 0, 0, c.zone)
		first := midnight.Add(start.Sub(midnight).Truncate(length))
		nth = func(n int) time.Time { return first.Add(time.Duration(n) * length) }
	}
	edges := []int64{c.From}
	for n := 1; nth(n).UnixMilli() < c.To; n++ {
		if edges = append(edges, nth(n).UnixMilli()); n == maxReportSteps {
			return nil, tooManyPoints(maxReportSteps)
		}
	}
	return append(edges, c.To), nil
}

// ParseTime reads a time as files may write it. One with no offset is in the given zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	t, err := record.ParseTime(text, zone)
	if err != nil {
		return t, invalid("%v", err)
	}
	return t, nil
}

func utc(unixMilli int64) time.Time { return time.UnixMilli(unixMilli).UTC() }
