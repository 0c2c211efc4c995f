package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/resource"
)

// maxKeys bounds the time that one record takes.
const maxKeys = tabular.MaxColumns

func (*jsonFile) decode(d *decoder, one jsonRecord) error {
	value, err := parseJSON(&d.parser, one.text)
	if err != nil {
		return one.at.wrap(err)
	}
	if kind, _ := scalar(value.Get("kind")); kind != "" && !strings.EqualFold(kind, "allocation") {
		return one.at.wrap(d.addOther(value))
	}
	return one.at.wrap(d.addAllocation(value.GetObject()))
}

// parseJSON uses fastjson, which is several times faster than the standard library, whose messages are clearer.
func parseJSON(parser *fastjson.Parser, text []byte) (*fastjson.Value, error) {
	if !utf8.Valid(text) {
		return nil, tabular.ErrNotUTF8
	}
	value, err := parser.ParseBytes(text)
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %.100s", cmp.Or(json.Unmarshal(text, new(json.RawMessage)), err).Error())
	}
	return value, nil
}

// addOther adds a queue, a node or a poll, after respelling its times.
func (d *decoder) addOther(value *fastjson.Value) error {
	for _, key := range []string{"updated", "watermark"} {
		if text, _ := scalar(value.Get(key)); text != "" {
			t, err := d.parseTime(text)
			if err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
			value.Set(key, new(fastjson.Arena).NewString(t.Format(time.RFC3339Nano)))
		}
	}
	return d.batch.AddJSON(value.MarshalTo(nil))
}

func (d *decoder) addAllocation(object *fastjson.Object) (err error) {
	if object.Len() > maxKeys {
		return fmt.Errorf("it has %d keys, and the limit is %d", object.Len(), maxKeys)
	}
	d.given = d.given[:0]
	object.Visit(func(key []byte, value *fastjson.Value) {
		if err == nil {
			err = d.setKey(d.columnFor(key), value)
		}
	})
	for _, c := range d.given {
		if err == nil && c.resembles != "" && d.lacks(c.resembles) {
			err = c.misnamed()
		}
	}
	if err != nil {
		return err
	}
	return d.finish()
}

// lacks reports whether the record in hand leaves out a field or resource that it could have.
func (d *decoder) lacks(name string) bool {
	if _, held := d.draft.Resources[resource.Name(name)]; held || sets(d.given, name) {
		return false
	}
	// Its state may say that it has yet to start or end.
	state := stateOf(&d.draft)
	early := name == "started" && state.Waits() || name == "ended" && state != "" && !state.Ended()
	return !early
}

func (d *decoder) setKey(c column, value *fastjson.Value) error {
	if c.field == nil {
		// Nothing is lost with a key that holds nothing.
		if c.resembles != "" && !slices.Contains([]string{"null", "0", `""`, "false"}, value.String()) {
			d.given = append(d.given, c)
		}
		if c.isLength() {
			text, _ := scalar(value)
			d.elapsed = append(d.elapsed, text)
		}
		return nil
	}
	for _, earlier := range d.given {
		if earlier.field == c.field && earlier.member == c.member {
			return fmt.Errorf("%.40q is given twice", c.name)
		}
	}
	d.given = append(d.given, c)
	return c.setJSON(d, value)
}

func (d *decoder) columnFor(key []byte) column {
	c, seen := d.keys[string(key)]
	if !seen {
		if name := string(key); !strings.HasPrefix(name, "_") { // Such as a database's own _id.
			c = columnFor(name)
		}
		d.keys[string(key)] = c
	}
	return c
}

func (c column) setJSON(d *decoder, value *fastjson.Value) error {
	if text, ok := scalar(value); ok {
		return c.setText(d, text)
	}
	switch kind := value.Type(); {
	case c.field == perNodeField:
		return c.setText(d, value.String())
	case c.field == nodesField && kind == fastjson.TypeArray:
		return setNodeList(d, value.GetArray())
	case c.field.put != nil && c.member == "" && kind == fastjson.TypeObject:
		return c.putMembers(d, value.GetObject())
	default:
		return fmt.Errorf("%.40s cannot be a JSON %s", c.name, kind)
	}
}

func (c column) putMembers(d *decoder, object *fastjson.Object) (err error) {
	if c.field == resourcesField && d.draft.Resources == nil {
		d.draft.Resources = resource.Vector{}
	}
	object.Visit(func(key []byte, value *fastjson.Value) {
		if text, ok := scalar(value); !ok {
			err = fmt.Errorf("%s: %.40q cannot be a JSON %s", c.field.name, key, value.Type())
		} else if err == nil && value.Type() != fastjson.TypeNull {
			err = c.field.put(d, string(key), text)
		}
	})
	return err
}

func setNodeList(d *decoder, names []*fastjson.Value) error {
	d.draft.Nodes = slices.Grow(d.draft.Nodes, len(names))
	for _, value := range names {
		name, ok := scalar(value)
		if !ok {
			return fmt.Errorf("nodes: a name cannot be a JSON %s", value.Type())
		}
		d.draft.Nodes = append(d.draft.Nodes, name)
	}
	return nil
}

// scalar returns the text of a value that is no array or object. A number keeps its digits, and null is empty.
func scalar(value *fastjson.Value) (string, bool) {
	if value == nil {
		return "", true
	}
	switch value.Type() {
	case fastjson.TypeObject, fastjson.TypeArray:
		return "", false
	case fastjson.TypeNull:
		return "", true
	case fastjson.TypeString:
		return strings.TrimSpace(string(value.GetStringBytes())), true
	default:
		return value.String(), true
	}
}
