package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

// Models is an amount of GPU for each model.
type Models map[string]int64

// String writes a GPUModel: the one model's name, or a mix such as a100=2,t4=1.
func (m Models) String() string {
	names := slices.Sorted(maps.Keys(m))
	for i := 0; i < len(names) && len(names) > 1; i++ {
		names[i] += "=" + resource.GPU.Format(m[names[i]])
	}
	return strings.Join(names, ",")
}

// ParseModels reads a GPUModel. Anything but a mix is one GPU of that model.
func ParseModels(text string) Models {
	m := Models{}
	for pair := range strings.SplitSeq(text, ",") {
		name, count, _ := strings.Cut(pair, "=")
		amount, err := resource.GPU.Parse(count)
		if err != nil || amount <= 0 || amount > MaxNodes*MaxDevices*resource.Milli {
			return Models{text: resource.Milli}
		}
		m[strings.TrimSpace(name)] += amount
	}
	return m
}
