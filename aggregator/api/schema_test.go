package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// fill gives every part of a value something in it, so that none is left out of its JSON.
func fill(v reflect.Value) {
	switch t := v.Type(); {
	case !v.CanSet() && t.Kind() != reflect.Struct, t == reflect.TypeFor[jsonschema.Schema]():
	case t == reflect.TypeFor[[]snapshot.GPUReport](): // It holds itself.
		v.Set(reflect.MakeSlice(t, 1, 1))
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem())
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0))
	case t.Kind() == reflect.Map:
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	case t == reflect.TypeFor[resource.Name]():
		v.SetString(string(resource.CPU))
	case t.Kind() == reflect.String:
		v.SetString("1")
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case reflect.TypeFor[int]().ConvertibleTo(t):
		v.Set(reflect.ValueOf(1).Convert(t))
	}
}

func validate(t *testing.T, s *jsonschema.Schema, data []byte) error {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal(data, &value))
	resolved, err := s.Resolve(nil)
	require.NoError(t, err)
	return resolved.Validate(value)
}

// This fails for a new type that has JSON of its own, until newDescriber lists it.
func TestSchemasFitEmptyAndFullValuesAndNameEveryKey(t *testing.T) {
	types := map[bool][]reflect.Type{false: slices.Collect(maps.Values(published))}
	for _, e := range endpoints() {
		types[true], types[false] = append(types[true], e.in), append(types[false], e.out)
	}
	for input, list := range types {
		d := newDescriber(input)
		for _, one := range list {
			s, value := d.describe(one), reflect.New(one)
			require.NoError(t, d.err)
			walkSchema(s, func(part *jsonschema.Schema) {
				if part.Properties != nil {
					part.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
				}
			})
			for range 2 {
				data, err := json.Marshal(value.Interface())
				require.NoError(t, err)
				assert.NoError(t, validate(t, s, data), "%s: %s", one, data)
				fill(value.Elem())
			}
		}
	}
}

func TestTheSchemaOfRecordsAgreesWithTheirReader(t *testing.T) {
	s := newDescriber(true).describe(reflect.TypeFor[record.Batch]())
	for text, sound := range map[string]bool{
		`{"id": "1", "resources": {"cpu": 8, "memory": "64Gi"}, "time_limit": "2h", "own": 1}`: true,
		`[{"kind": "node", "name": "n1", "capacity": {"gpu": 8}}, {"kind": "poll"}]`:           true,
		`{"id": "1"}`: false,
		`{"id": "1", "resources": {"gpu": true}}`: false,
		`{"kind": "other"}`:                       false,
	} {
		assert.Equal(t, sound, validate(t, s, []byte(text)) == nil, text)
		assert.Equal(t, sound, new(record.Batch).UnmarshalJSON([]byte(text)) == nil, text)
	}
}
