package advisor

import (
	"fmt"

	"github.com/fleetload/fleetload/aggregator/sizing"
)

// Flavor returns one flavor of the settings, whether or not a pool lists it.
func (s *Settings) Flavor(name string) (sizing.Flavor, error) {
	var catalog []sizing.Flavor
	for _, settings := range s.flavors {
		f, err := settings.flavor()
		if err != nil {
			return f, err
		}
		catalog = append(catalog, f)
	}
	f, ok := named(catalog, name)
	if !ok {
		return f, fmt.Errorf("there is no flavor %.64q: add it under flavors%s", name, orChoose(catalog))
	}
	return f, nil
}
