package api

import (
	"encoding/json"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/fleetload/fleetload/aggregator/auth"
)

const tagline = "Load, accounting and capacity of a shared GPU cluster."

type object = map[string]any

// openAPI describes the operations as HTTP serves them, in OpenAPI 3.1.
func openAPI() ([]byte, error) {
	in, results := newDescriber(true), components{newDescriber(false), object{}}
	failure := object{"description": "A failure, with its cause and remedy.", "content": asJSON(results.refer(reflect.TypeFor[Error]()))}
	describe := func(e endpoint, content object) object {
		return object{
			"operationId": strings.ReplaceAll(e.name, "/", "_"), "summary": e.summary,
			"security":  []object{{"token": []string{string(e.role)}}},
			"responses": object{"200": object{"description": "The result.", "content": content}, "default": failure},
		}
	}
	paths := object{}
	for _, e := range endpoints() {
		op, input := describe(e, asJSON(results.refer(e.out))), in.describe(e.in)
		if e.changes {
			op["requestBody"] = object{"required": len(input.Required) > 0, "content": asJSON(input)}
		} else {
			op["parameters"] = parameters(input)
		}
		paths[pathPrefix+e.name] = object{strings.ToLower(methodOf(e.changes)): op}
	}
	paths[backupPath] = object{"get": describe(endpoint{name: "backup", summary: "A backup of the aggregator", role: auth.Admin}, object{"application/octet-stream": object{}})}
	if err := errors.Join(in.err, results.err); err != nil {
		return nil, err
	}
	return json.Marshal(object{
		"openapi": "3.1.0",
		"info":    object{"title": "fleetload", "version": contractVersion, "description": tagline},
		"paths":   paths,
		"components": object{
			"schemas":         results.named,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "From `fleetload token create`. An admin's has every role."}},
		},
	})
}

func asJSON(s *jsonschema.Schema) object { return object{typeJSON: object{"schema": s}} }

// parameters turns an input into a query, where a list repeats its key and nothing is null.
func parameters(input *jsonschema.Schema) []object {
	list := []object{}
	for _, name := range input.PropertyOrder {
		s := input.Properties[name]
		if types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
			s.Type, s.Types = types[0], nil
		}
		list = append(list, object{"name": name, "in": "query", "required": slices.Contains(input.Required, name), "schema": s})
	}
	return list
}

// components names the types of results, so that a generated client has one type for each.
type components struct {
	*describer
	named object
}

func (c components) refer(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Slice {
		return &jsonschema.Schema{Types: []string{"null", "array"}, Items: c.refer(t.Elem())}
	}
	if t.PkgPath() == "" {
		return c.describe(t)
	}
	name := t.Name()
	if from := path.Base(t.PkgPath()); from != "api" {
		name = strings.ToUpper(from[:1]) + from[1:] + name
	}
	c.named[name] = c.describe(t)
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}
