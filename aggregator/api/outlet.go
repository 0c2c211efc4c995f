package api

import (
	"encoding/json"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/subject"
)

// Outlet publishes JSON on NATS.
type Outlet struct {
	Send    func(subject string, data []byte) error
	Watched func(subject string) bool // Whether anyone would get it. subject.AllViews stands for any view.
	Log     zerolog.Logger
}

// Publish sends a view. It logs a failure, since the next view replaces this one.
func (o Outlet) Publish(subject string, view any) {
	data, err := json.Marshal(view)
	if err == nil {
		err = o.Send(subject, data)
	}
	if err != nil {
		o.Log.Warn().Err(err).Str("subject", subject).Msg("not published")
	}
}

// Announce sends an event.
func (o Outlet) Announce(kind string, event any) { o.Publish(subject.Event(kind), event) }
