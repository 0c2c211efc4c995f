package record

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	digits       = "0123456789"
	maxTimeBytes = 64
)

// The usual spellings come first, since each miss costs time.
var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "2006.1.2", "20060102", "2-Jan-2006",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006",
	}
	clockLayouts  = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	offsetLayouts = []string{"Z07:00", "Z0700", "Z07"}
)

// ErrNotTime is the complaint about a text that has no known form of a time.
var ErrNotTime = errors.New("is not a time: write 2026-03-01, 2026-03-01T14:30 or 2026-03-01T14:30:00Z")

// ParseTime reads a Unix time, or a date with or without a time of day and an offset. The
// result has the text's offset, or else the given zone, in whose repeated hour it is the earlier reading.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	t, err := parseTime(strings.TrimSpace(text), zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q %w", text, err)
	}
	return t, nil
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if len(text) > maxTimeBytes {
		return time.Time{}, ErrNotTime
	}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' {
		if t, err := time.ParseInLocation(time.RFC3339, text, time.UTC); err == nil {
			return t, nil
		}
	}
	rest := strings.TrimLeft(text, digits)
	if whole := text[:len(text)-len(rest)]; len(whole) > len("20060102") && (rest == "" || rest[0] == '.' || rest[0] == ',') {
		return unixTime(whole, rest)
	}
	date, clock := strings.ToUpper(text), ""
	if colon := strings.IndexByte(date, ':'); colon >= 0 {
		hour := len(strings.TrimRight(date[:colon], digits))
		date, clock = strings.TrimRight(date[:hour], "T, "), strings.ReplaceAll(date[hour:], " ", "")
	}
	day, err := parseDate(strings.ReplaceAll(date, ",", ""))
	if err != nil {
		return day, err
	} else if clock == "" {
		start, _ := inZone(day, zone) // Where clocks skip midnight, the day begins when they do.
		return start, nil
	}
	return withClock(day, clock, zone)
}

// unixTime tells the unit from the number of digits, which is sure for the years 1973 to 2286.
func unixTime(whole, fraction string) (time.Time, error) {
	perSecond := int64(1)
	for range (len(whole) - 9) / 3 {
		perSecond *= 1000
	}
	count, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || len(whole)%3 == 2 {
		return time.Time{}, ErrNotTime
	}
	nanoseconds := count % perSecond * (1e9 / perSecond)
	if fraction != "" {
		part, err := time.ParseDuration("0." + fraction[1:] + "s")
		if err != nil || strings.Trim(fraction[1:], digits) != "" {
			return time.Time{}, ErrNotTime
		}
		nanoseconds += int64(part) / perSecond
	}
	return time.Unix(count/perSecond, nanoseconds).UTC(), nil
}

func parseDate(text string) (time.Time, error) {
	if day, ok := parseAny(text, dateLayouts...); ok {
		return day, nil
	}
	slashed := strings.ReplaceAll(text, "-", "/")
	american, monthFirst := parseAny(slashed, "1/2/2006")
	european, dayFirst := parseAny(slashed, "2/1/2006")
	switch {
	case monthFirst && dayFirst && !american.Equal(european):
		return time.Time{}, fmt.Errorf("could be %s or %s: write dates as %s",
			european.Format("2 January"), american.Format("2 January"), european.Format(time.DateOnly))
	case monthFirst:
		return american, nil
	case dayFirst:
		return european, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && text[0] <= '9' { // Not NaN or Inf.
		return time.Time{}, errors.New("is a number, but no Unix time in full: in a spreadsheet, format the column as YYYY-MM-DD hh:mm:ss")
	}
	return time.Time{}, ErrNotTime
}

// withClock adds a time of day, in upper case and without spaces, and its offset if it has one.
func withClock(day time.Time, text string, zone *time.Location) (time.Time, error) {
	if end := strings.IndexAny(text, "+-ZUG"); end >= 0 {
		offset := strings.TrimSuffix(strings.TrimPrefix(strings.Replace(text[end:], "GMT", "UTC", 1), "UTC"), "UTC")
		if text, zone = text[:end], time.UTC; offset != "" {
			zoned, ok := parseAny(offset, offsetLayouts...)
			if !ok {
				return time.Time{}, ErrNotTime
			}
			_, seconds := zoned.Zone()
			zone = time.FixedZone("", seconds)
		}
	}
	clock, ok := parseAny(text, clockLayouts...)
	if !ok {
		return time.Time{}, ErrNotTime
	}
	t, came := inZone(day.Add(clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))), zone)
	if !came {
		return t, fmt.Errorf("never came in %s, where the clocks went forward: check the time zone", zone)
	}
	return t, nil
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// inZone returns the first instant at which the zone's clocks showed what wall shows in UTC, or would have.
func inZone(wall time.Time, zone *time.Location) (_ time.Time, came bool) {
	offset := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offset(wall.Add(-24 * time.Hour))
	first := wall.Add(-before)
	after := offset(first)
	if after != before && offset(wall.Add(-after)) == after {
		return wall.Add(-after).In(zone), true
	}
	return first.In(zone), after == before
}
