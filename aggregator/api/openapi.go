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
			"operationId": strings.ReplaceAll(e.name, "/", "_"), "summary": summaries[e.name],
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
		paths[pathPrefix+e.name] = object{strings.ToLower(e.method()): op}
	}
	paths[backupPath] = object{"get": describe(endpoint{name: "backup", role: auth.Admin}, object{"application/octet-stream": object{}})}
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

func asJSON(s *jsonschema.Schema) object { return object{"application/json": object{"schema": s}} }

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

// summaries say in a line what each operation does.
var summaries = map[string]string{
	"status":           "The fleet at a glance",
	"nodes":            "Each node's load, capacity and allocations",
	"gpus":             "Each GPU's use and holders",
	"history":          "The load of nodes, or of one part of a node, over time",
	"peak":             "The peak load of a set of nodes",
	"decommission":     "Take a node out of the fleet, or put it back",
	"jobs":             "Jobs, with what they asked for and used",
	"queues":           "The queue tree now",
	"queues/history":   "A queue's allocated, pending and used resources over time",
	"usage":            "Resource-time allocated and used, by group",
	"usage/fleet":      "Where the fleet's GPU time went",
	"idle":             "The stretches in which a held GPU was idle",
	"records":          "Store allocation, queue, node and poll records",
	"records/resume":   "What the ledger knows of a source",
	"import/part":      "Store one part of a file that `fleetload import` has read",
	"import/list":      "The imported files",
	"import/undo":      "Take an import out of the ledger",
	"token/list":       "The tokens, without their secrets",
	"token/create":     "Make a token",
	"token/rotate":     "Make a token's successor",
	"token/revoke":     "Revoke a token and close its connections",
	"flush":            "Write what has been received to disk",
	"advise":           "How large each pool should be",
	"advise/history":   "A pool's past advice and changes",
	"place":            "Choose nodes for a service, and record nothing",
	"place/apply":      "Choose nodes for a service, and reserve them",
	"retire":           "Flag a node for placements to leave, or unflag it",
	"retire/list":      "The nodes that are flagged to retire",
	"pipelines":        "The recurring pipelines",
	"estimate":         "What a pipeline's next run should reserve",
	"estimate/runs":    "The runs behind an estimate",
	"estimate/exclude": "Leave a run out of estimates, or put it back",
	"grid":             "Nodes and their GPUs, in the compact form that the page draws",
	"grid/history":     "Recent use of the GPUs in the grid",
	"schemas":          "The JSON Schemas of every NATS subject",
	"backup":           "A backup of the aggregator",
}
