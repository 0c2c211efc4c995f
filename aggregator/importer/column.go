package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/resource"
)

// column is what a CSV column or a JSON key stands for.
type column struct {
	name   string // As the file spells it.
	field  *field // Nil if it is not known.
	member string // Of a map, as in resource.NAME.
	// For one that is not known, the column that it may have been meant as.
	resembles string
}

// standard lists the resources whose columns need no prefix.
var standard = []resource.Name{resource.CPU, resource.Memory, resource.GPU, resource.Disk, resource.GPUMemory}

func columnFor(name string) column {
	key := tabular.Key(name)
	for _, r := range standard {
		if key == tabular.Key(string(r)) {
			return column{name: name, field: resourcesField, member: string(r)}
		}
	}
	group, member, dotted := strings.Cut(name, ".")
	if group != strings.ToLower(group) { // The capitals are the header's style, and no part of the name.
		member = strings.ToLower(member)
	}
	group, member = tabular.Key(group), strings.TrimSpace(member)
	for _, f := range fields {
		switch known := tabular.Key(f.name); {
		case known == key:
			return column{name: name, field: f}
		case dotted && member != "" && f.put != nil && (known == group || known == group+"s"):
			return column{name: name, field: f, member: member}
		}
	}
	return column{name: name, resembles: resemblance(name)}
}

// isLength reports whether a column that is not known, such as elapsed, may say how long a run was.
func (c column) isLength() bool { return c.resembles == "ended" }

func isStandard(name resource.Name) bool { return slices.Contains(standard, name) }

// sets reports whether one of the columns is the named field or resource.
func sets(columns []column, name string) bool {
	return slices.ContainsFunc(columns, func(c column) bool {
		return c.field == resourcesField && strings.EqualFold(c.member, name) || c.field != nil && c.member == "" && c.field.name == name
	})
}

// setText reads a cell. A map is a JSON object or a list such as cpu=8,memory=32Gi.
func (c column) setText(d *decoder, text string) error {
	switch f := c.field; {
	case text == "":
		return nil
	case c.member != "":
		return f.put(d, c.member, text)
	case f.put == nil:
		return f.set(d, text)
	case text[0] == '{':
		// The decoder's own parser may be holding the record that this text is in.
		value, err := parseJSON(new(fastjson.Parser), []byte(text))
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		return c.setJSON(d, value)
	}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		member, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%s: %.40q is not NAME=VALUE", c.field.name, pair)
		}
		if err := c.field.put(d, strings.TrimSpace(member), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}
