package server

import (
	"encoding/json"
	"fmt"

	"github.com/fleetload/fleetload/aggregator/cluster"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/subject"
)

// event says how to know the same event from another aggregator.
func event(to string, data []byte) cluster.Event {
	e := cluster.Event{Subject: to, Data: data, About: string(data), Repeats: func([]byte) bool { return true }}
	var stretch struct{ Node, UUID, ID, Start string }
	var advice sizing.Advice
	switch {
	case to == subject.Event(subject.GPUIdle) && json.Unmarshal(data, &stretch) == nil:
		e.About = fmt.Sprint(stretch)
	case to == subject.Event(subject.AdviceChanged) && json.Unmarshal(data, &advice) == nil:
		e.About, e.Repeats = advice.Pool, func(last []byte) bool {
			var was sizing.Advice
			return json.Unmarshal(last, &was) == nil && !advice.Differs(&was)
		}
	}
	return e
}
