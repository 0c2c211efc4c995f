package advisor

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/resource"
)

type flavorSettings struct {
	Name       string          `yaml:"name"`
	CPU        string          `yaml:"cpu"`
	Memory     string          `yaml:"memory"`
	Disk       string          `yaml:"disk"`
	GPU        string          `yaml:"gpu"`
	GPUMemory  string          `yaml:"gpu_memory"` // Of each device.
	GPUModel   string          `yaml:"gpu_model"`
	Price      float64         `yaml:"price"`
	Overhead   resource.Vector `yaml:"overhead"`
	Shared     bool            `yaml:"shared"`
	RemoteDisk bool            `yaml:"remote_disk"`
}

// catalog checks the settings' flavors, and returns them in order.
func (s *Settings) catalog() (catalog []sizing.Flavor, err error) {
	for i, settings := range s.flavors {
		f, err := settings.flavor()
		if _, again := named(catalog, f.Name); err == nil && again {
			err = errors.New("two flavors have this name: rename one")
		}
		if err != nil {
			return nil, fmt.Errorf("flavor %s: %w", nameOrNumber(settings.Name, i), err)
		}
		catalog = append(catalog, f)
	}
	return catalog, nil
}

// Flavor returns one flavor of the settings, whether or not a pool lists it.
func (s *Settings) Flavor(name string) (sizing.Flavor, error) {
	catalog, err := s.catalog()
	if err != nil {
		return sizing.Flavor{}, err
	}
	return choose(catalog, name)
}

func choose(catalog []sizing.Flavor, name string) (sizing.Flavor, error) {
	f, ok := named(catalog, name)
	if ok {
		return f, nil
	}
	remedy, joiner := "add it under flavors", ", or choose from "
	for _, other := range catalog {
		remedy, joiner = remedy+joiner+other.Name, ", "
	}
	return f, fmt.Errorf("there is no flavor %.64q: %s", name, remedy)
}

func named(flavors []sizing.Flavor, name string) (sizing.Flavor, bool) {
	for _, f := range flavors {
		if strings.EqualFold(f.Name, strings.TrimSpace(name)) {
			return f, true
		}
	}
	return sizing.Flavor{}, false
}

func (s flavorSettings) flavor() (sizing.Flavor, error) {
	f := sizing.Flavor{
		Name: strings.TrimSpace(s.Name), Overhead: sizing.SizeOf(s.Overhead), GPUModel: s.GPUModel,
		Price: s.Price, Shared: s.Shared, RemoteDisk: s.RemoteDisk,
	}
	amounts := resource.Vector{}
	for d, text := range [load.Dimensions]string{s.CPU, s.Memory, s.Disk, s.GPU, s.GPUMemory} {
		name := load.Dimension(d).Resource()
		if text == "" {
			continue
		}
		if err := amounts.Put(string(name), text); err != nil {
			return f, err
		}
		if amount := amounts[name]; amount < 0 {
			return f, fmt.Errorf("%s is %s: it cannot be negative", name, text)
		} else if name.InBytes() && 0 < amount && amount < 1<<20 {
			return f, fmt.Errorf("%s is only %d bytes: give it a unit, as in %[2]dGi", name, amount)
		}
	}
	f.Size = sizing.SizeOf(amounts)
	if f.Size[load.GPUMemory] > 0 && f.Size[load.GPU] == 0 {
		return f, errors.New("it has gpu_memory and no gpu: give the number of devices")
	}
	f.Size[load.GPUMemory] *= f.Size[load.GPU]
	for d := range load.Dimensions {
		if f.Overhead[d] < 0 || f.Overhead[d] > 0 && f.Overhead[d] >= f.Size[d] {
			return f, fmt.Errorf("its overhead of %s must be between 0 and all that it has", d.Resource())
		}
	}
	switch {
	case f.Name == "":
		return f, errors.New("give it a name")
	case f.Size[load.CPU] == 0 || f.Size[load.Memory] == 0:
		return f, errors.New("give its cpu and memory")
	case math.IsNaN(f.Price) || f.Price < 0 || f.Price > 1e12:
		return f, fmt.Errorf("its price is %g: give what one node costs an hour", f.Price)
	default:
		return f, nil
	}
}

func amountsOf(size sizing.Vector) string {
	return fmt.Sprintf("%g cpu, %gGi memory, %gG disk and %g gpu", size[load.CPU], size[load.Memory], size[load.Disk], size[load.GPU])
}
