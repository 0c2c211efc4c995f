package load

import (
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Point is a node's mean load over a minute, or its highest such mean in an
// hour through which the state of its service stayed the same.
type Point struct {
	Time     int64 // Its start, in Unix milliseconds.
	Observed int64 // How many milliseconds it speaks for.
	Load     Load
	Service
}

// Service is the state of whatever a node serves. The zero value is a node that
// says nothing, and so is taken to be current and in service.
type Service struct {
	Requests, Writes float64 // Per second, if HasRates.
	Generation       int64   // Of its configuration, if HasGeneration.

	HasRates, HasGeneration bool
	Unsteady                bool // Out of service, or moving data.
	Started                 bool // The node or the service came up, or took a new generation.
}

var serviceKey = frame.Key{Kind: snapshot.Service}

// Service returns the state of the node's service over the step.
func (s Step) Service() Service {
	var service Service
	if s.elapsed == 0 {
		uptime, known := s.After.Find(stampKey).Get(snapshot.StampUptimeMillis)
		service.Started = known && uptime <= ReachMillis
	}
	i, ok := s.After.Index(serviceKey)
	if !ok {
		return service
	}
	c := s.Part(i)
	requests, hasRequests := c.Rate(snapshot.ServiceRequests)
	writes, hasWrites := c.Rate(snapshot.ServiceWrites)
	service.Requests, service.Writes, service.HasRates = float64(requests)/1000, float64(writes)/1000, hasRequests || hasWrites
	service.Generation, service.HasGeneration = c.Get(snapshot.ServiceGeneration)
	inService, known := c.Get(snapshot.ServiceInService)
	service.Unsteady = known && inService == 0
	service.Started = service.Started || c.moved(snapshot.ServiceRequests) < 0 || c.moved(snapshot.ServiceGeneration) != 0
	return service
}

// moved returns the change in a column, or 0 unless it is known at both ends.
func (c Change) moved(column frame.Column) int64 {
	was, knew := c.before.Get(column)
	if is, knows := c.Get(column); knew && knows {
		return is - was
	}
	return 0
}
