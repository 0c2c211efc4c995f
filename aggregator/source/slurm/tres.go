package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

const mebibyte = 1 << 20

// tres is a list of Slurm's trackable resources.
type tres struct {
	amounts resource.Vector
	typed   resource.Vector // The sum over the types of each generic resource.
	models  []string        // The types of GPU.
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
				t.amounts.Add(one.total())
				t.models = append(t.models, one.models...)
			}
		}
	}
	return t
}

func (t *tres) addGeneric(name, model, count string) error {
	switch name {
	case "gpumem", "gpuutil":
		return nil
	case "gpu":
		if model != "" && count != "0" {
			t.models = append(t.models, model)
		}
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

// model names the type of the GPUs, or each if they are mixed.
func (t *tres) model() string {
	if len(t.models) < 2 {
		return cmp.Or(t.models...)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(t.models))), ",")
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
