package api

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

// Schemas describes each NATS subject that carries JSON.
type Schemas map[string]SubjectSchemas

// SubjectSchemas are the JSON Schemas (draft 2020-12) of a subject.
type SubjectSchemas struct {
	Message *jsonschema.Schema `json:"message"`
	Reply   *jsonschema.Schema `json:"reply,omitempty"`
}

// published gives the type of each view and event. A view of something that is gone is null.
var published = map[string]reflect.Type{
	subject.NodeView.Any():               reflect.TypeFor[*Node](),
	subject.QueueViews + ">":             reflect.TypeFor[*Queue](),
	subject.PoolViews + "*":              reflect.TypeFor[*sizing.Advice](),
	subject.FleetView:                    reflect.TypeFor[Status](),
	subject.Event(subject.NodeSilent):    reflect.TypeFor[Node](),
	subject.Event(subject.NodeBack):      reflect.TypeFor[Node](),
	subject.Event(subject.SourceStale):   reflect.TypeFor[Source](),
	subject.Event(subject.SourceBack):    reflect.TypeFor[Source](),
	subject.Event(subject.GPUIdle):       reflect.TypeFor[IdleStretch](),
	subject.Event(subject.AdviceChanged): reflect.TypeFor[advisor.Change](),
}

func (*Service) schemas(context.Context, None) (Schemas, error) {
	in, out := newDescriber(true), newDescriber(false)
	all := Schemas{subject.AllSources: {Message: in.describe(reflect.TypeFor[record.Batch]()), Reply: out.describe(reflect.TypeFor[intakeReply]())}}
	for name, t := range published {
		all[name] = SubjectSchemas{Message: out.describe(t)}
	}
	for _, e := range endpoints() {
		all[subject.Operation(e.name)] = SubjectSchemas{in.describe(e.in), out.describe(e.out)}
	}
	return all, errors.Join(in.err, out.err)
}

// describer makes the schemas of what fleetload reads, or of what it writes.
type describer struct {
	input bool
	own   map[reflect.Type]*jsonschema.Schema // For the types that have JSON of their own.
	err   error
}

func newDescriber(input bool) *describer {
	amount, length := &jsonschema.Schema{Type: "number"}, &jsonschema.Schema{Type: "number", Description: "Seconds."}
	if input {
		amount = &jsonschema.Schema{Types: []string{"number", "string", "null"}, Examples: []any{0.25, "500m", "64Gi"}}
		length = &jsonschema.Schema{Types: []string{"number", "string", "null"}, Description: "Seconds, or a duration such as 2h30m."}
	}
	ratios := &jsonschema.Schema{Type: "object", Description: "Ratios where 1 is full, and null where unknown.", Properties: map[string]*jsonschema.Schema{}}
	for d := range load.Dimensions {
		name := string(d.Resource())
		ratios.Properties[name], ratios.Required = &jsonschema.Schema{Types: []string{"number", "null"}}, append(ratios.Required, name)
	}
	d := &describer{input: input, own: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():         {Type: "string", Format: "date-time"},
		reflect.TypeFor[[]byte]():            {Types: []string{"string", "null"}, ContentEncoding: "base64"},
		reflect.TypeFor[jsonschema.Schema](): {Types: []string{"object", "boolean"}},
		reflect.TypeFor[load.Load]():         ratios,
		reflect.TypeFor[record.Seconds]():    length,
		reflect.TypeFor[Decimal]():           {Types: []string{"number", "null"}, Description: "Exact, so it may have more digits than a double holds."},
		reflect.TypeFor[resource.Vector](): {
			Type: "object", AdditionalProperties: amount,
			Description: "Amounts: cpu in cores, gpu in devices, and memory, disk and gpu_memory in bytes.",
		},
	}}
	d.own[reflect.TypeFor[record.Batch]()] = d.batch()
	// The type holds itself, which the library refuses, but a MIG instance has no instances.
	instances := &jsonschema.Schema{Types: []string{"null", "array"}}
	d.own[reflect.TypeFor[[]snapshot.GPUReport]()] = instances
	instances.Items = d.describe(reflect.TypeFor[snapshot.GPUReport]())
	return d
}

func (d *describer) batch() *jsonschema.Schema {
	kind := func(name string, t reflect.Type) *jsonschema.Schema {
		s := d.describe(t)
		s.Title, s.Properties["kind"], s.AdditionalProperties = name, &jsonschema.Schema{Type: "string", Enum: []any{name}}, nil
		if name != "allocation" {
			s.Required = append(s.Required, "kind")
		}
		return s
	}
	one := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
		kind("allocation", reflect.TypeFor[record.Allocation]()), kind("queue", reflect.TypeFor[record.Queue]()),
		kind("node", reflect.TypeFor[record.Node]()), kind("poll", reflect.TypeFor[record.Poll]()),
	}}
	list := &jsonschema.Schema{Type: "array", Items: one}
	if d.input {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{one.CloneSchemas(), list}}
	}
	return list
}

// describe returns a type's schema. It notes a failure in d.err.
func (d *describer) describe(t reflect.Type) *jsonschema.Schema {
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: d.own})
	if err != nil {
		d.err = errors.Join(d.err, err)
		return &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{}}
	}
	d.addHidden(s, t)
	walkSchema(s, func(part *jsonschema.Schema) {
		switch more := part.AdditionalProperties; {
		case more == nil:
		case more.Not == nil: // A map, which may be nil.
			part.Type, part.Types = "", []string{"null", "object"}
		case !d.input || part != s: // Later releases may add keys. Only an operation's input refuses them.
			part.AdditionalProperties = nil
		}
	})
	return s
}

// addHidden adds the keys that the library misses: those of fields named like the embedded struct that holds them.
func (d *describer) addHidden(s *jsonschema.Schema, t reflect.Type) {
	if t.Kind() != reflect.Struct || d.own[t] != nil {
		return
	}
	for field := range t.Fields() {
		if !field.Anonymous || field.Type.Kind() != reflect.Struct {
			continue
		}
		inner := d.describe(field.Type)
		for _, key := range inner.PropertyOrder {
			if s.Properties[key] == nil {
				s.Properties[key], s.PropertyOrder = inner.Properties[key], append(s.PropertyOrder, key)
			}
		}
	}
}

func walkSchema(s *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	visit(s)
	for _, part := range s.Properties {
		walkSchema(part, visit)
	}
	for _, part := range append([]*jsonschema.Schema{s.Items, s.AdditionalProperties}, s.AnyOf...) {
		walkSchema(part, visit)
	}
}
