package service

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// series is a metric's name and labels. Values stay as they are written, since
// the text format has one way to escape each.
type series struct {
	name   string
	labels map[string]string
}

var (
	metricName = regexp.MustCompile(`^\s*([a-zA-Z_:][\w:]*)\s*`)
	label      = regexp.MustCompile(`^\s*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"\s*,?`)
)

// cutSeries parses name or name{key="value",...} at the start of text.
func cutSeries(text string) (s series, rest string, ok bool) {
	m := metricName.FindStringSubmatch(text)
	if m == nil {
		return s, "", false
	}
	s = series{name: m[1], labels: map[string]string{}}
	rest, hasLabels := strings.CutPrefix(text[len(m[0]):], "{")
	if !hasLabels {
		return s, rest, true
	}
	for m := label.FindStringSubmatch(rest); m != nil; m = label.FindStringSubmatch(rest) {
		s.labels[m[1]], rest = m[2], rest[len(m[0]):]
	}
	rest, ok = strings.CutPrefix(strings.TrimSpace(rest), "}")
	return s, rest, ok
}

func parseSelector(text string) (series, bool) {
	s, rest, ok := cutSeries(text)
	return s, ok && strings.TrimSpace(rest) == ""
}

// parseSample ignores a timestamp or an exemplar after the value.
func parseSample(line string) (series, float64, bool) {
	s, rest, ok := cutSeries(line)
	fields := strings.Fields(rest)
	if !ok || len(fields) == 0 {
		return s, 0, false
	}
	value, err := strconv.ParseFloat(fields[0], 64)
	return s, value, err == nil
}

// starts reports whether a line is a sample of the metric.
func (s series) starts(line []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(line, " \t"), []byte(s.name))
	return ok && (len(rest) == 0 || rest[0] == '{' || rest[0] == ' ' || rest[0] == '\t')
}

// matches reports whether a series of the same name has all of the selector's labels.
func (s series) matches(other series) bool {
	for key, value := range s.labels {
		if other.labels[key] != value {
			return false
		}
	}
	return true
}
