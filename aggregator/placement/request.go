package placement

import (
	"errors"
	"fmt"

	"github.com/fleetload/fleetload/shared/resource"
)

// Request asks either for a count of like members, or for every host of a type.
type Request struct {
	Count     int
	Resources resource.Vector // Of each member.
	Groups    int             // The members are split evenly. Zero means one.
	Exclusive bool            // No other owner may be on a member's host.
	NoResize  bool            // A member of another size is always replaced.
	Spares    int             // How many of the emptiest hosts only replace members that are down.

	Type    string // Hosts of other types are Unwanted.
	AtLeast int    // Fewer hosts of the type are a deficit.

	BestEffort bool // Do what is possible, where otherwise a deficit changes nothing.
	Drain      bool // Members hold data, which they hand over when retired.
}

// Check says what is wrong with a request, whatever the hosts.
func (r *Request) Check() error {
	switch {
	case min(r.Count, r.Groups, r.Spares, r.AtLeast) < 0:
		return errors.New("a number of members, groups or nodes cannot be negative")
	case r.Type != "" && (r.Count > 0 || len(r.Resources) > 0 || r.Spares > 0):
		return errors.New("a type takes every node of that type and reserves no resources: leave out the count, resources and spares")
	case r.Type != "":
		return nil
	case r.AtLeast > 0:
		return errors.New("at-least is for a type: give only the count")
	case r.Count%r.groups() != 0:
		fewer := r.Count - r.Count%r.Groups
		return fmt.Errorf("%d members do not divide into %d groups: choose a multiple of %d, such as %d", r.Count, r.Groups, r.Groups, max(fewer, r.Groups))
	}
	for _, name := range r.Resources.Names() {
		if amount := r.Resources[name]; amount < 0 {
			return fmt.Errorf("%s is %s, and cannot be negative", name, name.Format(amount))
		}
	}
	if gpus := r.Resources[resource.GPU]; gpus > resource.Milli && gpus%resource.Milli != 0 {
		return fmt.Errorf("gpu is %s: ask for whole GPUs, or for a share of one", resource.GPU.Format(gpus))
	}
	if r.Count > 0 && covers(nil, r.Resources) {
		return errors.New("the members have no resources: give them as cpu=8,memory=32Gi,gpu=1")
	}
	return nil
}

func (r *Request) groups() int { return max(r.Groups, 1) }
