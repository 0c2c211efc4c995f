package importer

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

func parseSeconds(d *decoder, text string) (record.Seconds, error) {
	text, err := d.numbers.Plain(text)
	if err != nil {
		return 0, err
	}
	return record.ParseSeconds(text)
}

// longestDuration passes over the texts that are not seconds, or a duration such as 2h30m or 1-02:30:00.
func longestDuration(texts []string) (longest time.Duration) {
	for _, text := range texts {
		if strings.Count(text, ":") == 2 {
			text = strings.Replace(strings.Replace(strings.Replace(text, "-", "d", 1), ":", "h", 1), ":", "m", 1) + "s"
		}
		if length, err := record.ParseSeconds(text); err == nil {
			longest = max(longest, time.Duration(length))
		}
	}
	return longest
}

func parseBool(_ *decoder, text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "1":
		return true, nil
	case "false", "f", "no", "0":
		return false, nil
	default:
		return false, fmt.Errorf("%.40q is not true or false", text)
	}
}

func parseCount(d *decoder, text string) (int, error) {
	count, err := d.numbers.Float(text)
	if err != nil || count != math.Trunc(count) || math.Abs(count) > math.MaxInt32 {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return int(count), nil
}

func putLabel(d *decoder, key, value string) error {
	if d.draft.Labels == nil {
		d.draft.Labels = map[string]string{}
	}
	d.draft.Labels[key] = value
	return nil
}

// setNodes reads names with any punctuation between them, and a list as JSON or Python prints it.
func setNodes(d *decoder, text string) error {
	if strings.Trim(text, "0123456789") == "" {
		return fmt.Errorf("nodes: %.40s is a count: list the nodes' names, or rename it to label.nodes", text)
	}
	if text[0] == '[' {
		text = strings.Trim(text, "[]")
	}
	d.draft.Nodes = strings.FieldsFunc(text, func(r rune) bool {
		return r <= ' ' || r == ',' || r == ';' || r == '|' || r == '"' || r == '\''
	})
	return nil
}

func setPerNode(d *decoder, text string) error {
	if err := json.Unmarshal([]byte(text), &d.draft.PerNode); err != nil {
		return fmt.Errorf(`per_node: %.80q is not like {"n1": {"resources": {"gpu": 1}, "devices": ["0"]}}`, text)
	}
	return nil
}

func checkKind(_ *decoder, text string) error {
	if !strings.EqualFold(text, "allocation") {
		return fmt.Errorf("kind is %.40q, and CSV holds only allocations: use JSON Lines, or rename the column to label.kind", text)
	}
	return nil
}
