package program

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mistake is an error at a line below that of the setting's own key.
type mistake struct {
	error
	line int
}

// shapeCheck finds where a value does not fit a Go type. The library's own errors
// name Go types and often no line, and it ignores a node's unknown keys.
// It holds the pairs seen, since aliases can repeat a node or form a cycle.
type shapeCheck map[shaped]bool

type shaped struct {
	node *yaml.Node
	as   reflect.Type
}

// check returns the first mistake in the value of a key.
func (seen shapeCheck) check(key string, node *yaml.Node, t reflect.Type) error {
	node = cmp.Or(node.Alias, node)
	if seen[shaped{node, t}] || node.Tag == "!!null" {
		return nil
	}
	seen[shaped{node, t}] = true

	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return seen.check(key, node, t.Elem())
	case decodesItself(t):
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		return seen.checkEach(key, node.Content, t.Elem())
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind == yaml.MappingNode:
		return seen.checkKeys(node, t)
	}
	err := node.Decode(reflect.New(t).Interface())
	if _, mismatch := errors.AsType[*yaml.TypeError](err); mismatch {
		err = fmt.Errorf("in place of %s, write %s", written(node), wanted(t))
	}
	if err != nil {
		return mistake{fmt.Errorf("%s: %w", key, err), node.Line}
	}
	return nil
}

func (seen shapeCheck) checkEach(key string, nodes []*yaml.Node, t reflect.Type) error {
	for _, node := range nodes {
		if err := seen.check(key, node, t); err != nil {
			return err
		}
	}
	return nil
}

func (seen shapeCheck) checkKeys(mapping *yaml.Node, t reflect.Type) error {
	fields, lines := fieldsOf(t), map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, values, as := pair[0], pair[1:], fields[pair[0].Value]
		switch {
		case key.Tag == "!!merge":
			if as = t; pair[1].Kind == yaml.SequenceNode {
				values = pair[1].Content
			}
		case t.Kind() == reflect.Map:
			as = t.Elem()
		case as == nil:
			return mistake{fmt.Errorf("unknown key %.80q: the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(fields)), ", ")), key.Line}
		}
		if err := setOnce(key.Value, key, lines); err != nil {
			return mistake{err, key.Line}
		}
		if err := seen.checkEach(key.Value, values, as); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf returns a struct's types by their keys, as the library names them.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case options == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case field.IsExported() && name != "-":
			fields[cmp.Or(name, strings.ToLower(field.Name))] = field.Type
		}
	}
	return fields
}

func decodesItself(t reflect.Type) bool {
	_, ok := reflect.PointerTo(t).MethodByName("UnmarshalYAML")
	return ok || readsText(t)
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func written(node *yaml.Node) string {
	switch node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "these keys"
	default:
		return fmt.Sprintf("%.80q", node.Value)
	}
}

func wanted(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.String || readsText(t):
		return "one value"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list, such as [a, b]"
	case kind == reflect.Struct || kind == reflect.Map:
		return "keys and values, such as {name: a}"
	default:
		return "a plain number"
	}
}
