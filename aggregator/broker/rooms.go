package broker

import (
	"errors"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/subject"
)

// rooms gives each reader's and source's token a NATS account of its own, joined to
// the aggregator's only by imports. Stock clients all take replies under _INBOX, so
// in a shared account each could read the others' and send its own anywhere.
type rooms struct {
	server     *server.Server
	operations func(auth.Role) []string
	building   sync.Mutex
	built      map[string]*server.Account // By token.
}

// enter returns a token's account, and what it may do there.
func (r *rooms) enter(grant auth.Grant) (*server.Account, *server.Permissions, error) {
	var streams []string
	services := append(r.operations(grant.Role), subject.AllPages, micro.APIPrefix+".>")
	if grant.Role == auth.Reader {
		services, streams = append(services, subject.Refresh), []string{subject.AllViews, subject.AllEvents}
	} else {
		services = append(services, subject.AllSources)
	}
	permissions := &server.Permissions{Publish: only(services...), Subscribe: only(append(streams, nats.InboxPrefix+">")...)}

	r.building.Lock()
	defer r.building.Unlock()
	if r.built[grant.ID] == nil {
		room, err := r.build(grant.ID, services, streams)
		if err != nil {
			return nil, nil, err
		}
		r.built[grant.ID] = room
	}
	return r.built[grant.ID], permissions, nil
}

func (r *rooms) build(name string, services, streams []string) (*server.Account, error) {
	room, err := r.server.RegisterAccount(name)
	if err != nil {
		return nil, err
	}
	home, importers := r.server.GlobalAccount(), []*server.Account{room}
	for _, s := range services {
		err = errors.Join(err, home.AddServiceExport(s, importers), room.AddServiceImport(home, s, s))
	}
	for _, s := range streams {
		err = errors.Join(err, home.AddStreamExport(s, importers), room.AddStreamImport(home, s, ""))
	}
	// Mappings catch replies and spare imported streams, so no reply can pass for a view or reach the server itself.
	for _, s := range append(streams, "$SYS.>") {
		err = errors.Join(err, room.AddMapping(s, "refused."+s))
	}
	return room, err
}
