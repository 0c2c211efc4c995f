package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

const mebibyte = 1 << 20

// tres is a list of Slurm's trackable resources.
type tres struct {
	amounts resource.Vector
	typed   resource.Vector // The sum over the types of each generic resource.
	models  record.Models   // The GPUs that have a type.
}

// parseTRES reads a list such as cpu=8,mem=64G,gres/gpu=2,gres/gpu:a100=2.
// It leaves out what is not held: billing, node counts and measurements.
func parseTRES(text string) (tres, error) {
	t := tres{amounts: resource.Vector{}}
	if absent(text) {
		return t, nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return t, fmt.Errorf("%.60q is not a list such as cpu=8,mem=64G", text)
		}
		var err error
		switch class, name, _ := strings.Cut(key, "/"); class {
		case "cpu":
			err = t.add(resource.CPU, "", value)
		case "mem":
			err = t.add(resource.Memory, "", value)
		case "gres":
			name, model, _ := strings.Cut(name, ":")
			err = t.addGeneric(name, model, value)
		case "license", "bb":
			err = t.add(customName(key), "", value)
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

// parseGRES reads a list such as gpu:a100:2(IDX:0-1),shard:8. It passes over what has no count.
func parseGRES(text string) tres {
	t := tres{amounts: resource.Vector{}}
	for item := range items(text, '(', ')') {
		item, _, _ = strings.Cut(item, "(")
		parts := slices.DeleteFunc(strings.Split(item, ":"), func(part string) bool { return part == "no_consume" || part == "CNT" })
		if last := len(parts) - 1; last > 0 && parts[0] != "" && parts[0][0] > '9' { // Old releases give some names as numbers.
			one := tres{amounts: resource.Vector{}}
			if one.addGeneric(parts[0], strings.Join(parts[1:last], ":"), parts[last]) == nil {
				t.merge(one)
			}
		}
	}
	return t
}

// merge adds the resources of another part of a job or a node.
func (t *tres) merge(other tres) {
	t.amounts.Add(other.total())
	for model, amount := range other.models {
		t.addModel(model, amount)
	}
}

func (t *tres) addModel(model string, amount int64) {
	if t.models == nil {
		t.models = record.Models{}
	}
	t.models[model] = resource.Sum(t.models[model], amount)
}

func (t *tres) addGeneric(name, model, count string) error {
	switch name {
	case "gpumem", "gpuutil":
		return nil
	case "gpu":
		return t.add(resource.GPU, model, count)
	default:
		return t.add(customName("gres/"+name), model, count)
	}
}

func (t *tres) add(name resource.Name, model, count string) error {
	bare := int64(1)
	if name == resource.Memory {
		bare = mebibyte
	}
	amount, err := parseCount(count, bare)
	switch amount *= name.Unit(); {
	case err != nil:
	case model == "":
		t.amounts[name] = amount
	case t.typed == nil:
		t.typed = resource.Vector{name: amount}
	default:
		t.typed[name] = resource.Sum(t.typed[name], amount)
	}
	if name == resource.GPU && model != "" && amount > 0 {
		t.addModel(model, amount)
	}
	return err
}

// total counts each generic resource once: by its untyped count, or else by its types.
func (t *tres) total() resource.Vector {
	for name, amount := range t.typed {
		if _, counted := t.amounts[name]; !counted {
			t.amounts[name] = amount
		}
	}
	return t.amounts
}

// model names the type of the GPUs, or counts each if they are mixed. A cluster may track only some types.
func (t *tres) model() string {
	untyped := t.total()[resource.GPU]
	for model, amount := range t.models {
		if untyped -= amount; untyped == 0 && len(t.models) == 1 {
			return model
		}
	}
	if len(t.models) == 0 {
		return ""
	}
	mix := maps.Clone(t.models)
	if untyped > 0 {
		mix["other"] += untyped
	}
	return mix.String()
}

// customName spells a name such as license/ansys@server as a resource's.
func customName(key string) resource.Name {
	return resource.Name(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("./:-", r) {
			return r
		}
		return '_'
	}, key))
}
