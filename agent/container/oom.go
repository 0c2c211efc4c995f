package container

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// coroner finds the containers that an OOM kill has ended. Their cgroups, which
// counted it, are gone before the next collection, but Docker remembers its events.
type coroner struct {
	docker engine // The one that runs as root.
	call   guard.Call[map[string]int64]

	alive   map[string]frame.Readings // At the last collection.
	aliveAt time.Time
}

// lastSightings takes a collection's items. It returns one for each container that
// was killed since the last call, with its limits and that kill, and no use.
func (c *coroner) lastSightings(ctx context.Context, items []snapshot.Item) (killed []snapshot.Item) {
	gone, since := c.alive, c.aliveAt
	c.alive, c.aliveAt = make(map[string]frame.Readings, len(gone)), time.Now()
	for i := range items {
		item := &items[i]
		if kind, _ := snapshot.SplitWorkloadID(item.ID); kind == snapshot.Docker && item.User == "" {
			c.alive[item.ID] = item.Readings
			delete(gone, item.ID)
		}
	}
	if len(gone) == 0 {
		return nil
	}
	c.call.Start(func() map[string]int64 { return oomKills(c.docker, since) })
	kills, _ := c.call.Wait(ctx)

	for id, readings := range gone {
		if kills[id] == 0 {
			continue
		}
		last := snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: id}}
		for _, column := range []frame.Column{snapshot.WorkloadInstance, snapshot.WorkloadCPULimit, snapshot.WorkloadMemoryLimitBytes} {
			if value, ok := readings.Get(column); ok {
				last.Set(column, value)
			}
		}
		earlier, _ := readings.Get(snapshot.WorkloadOOMKills)
		last.Set(snapshot.WorkloadOOMKills, earlier+kills[id])
		killed = append(killed, last)
	}
	return killed
}

// oomKills counts the OOM events since a time, by workload. If Docker cannot be
// asked there are none, and the look-ups of its containers say why.
func oomKills(docker engine, since time.Time) map[string]int64 {
	events, _ := docker.oomEvents(since)
	kills := map[string]int64{}
	for _, e := range events {
		kills[snapshot.WorkloadID(snapshot.Docker, e.Actor.ID)]++
	}
	return kills
}

type event struct{ Actor struct{ ID string } }

func (e engine) oomEvents(since time.Time) (events []event, err error) {
	stamp := func(t time.Time) string { return fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond()) }
	query := url.Values{"since": {stamp(since)}, "until": {stamp(time.Now())}, "filters": {`{"event": ["oom"]}`}}
	data, _, err := e.exchange(http.MethodGet, "/events?"+query.Encode(), nil, nil)
	for stream := json.NewDecoder(bytes.NewReader(data)); ; {
		var next event
		if stream.Decode(&next) != nil {
			return events, err
		}
		events = append(events, next)
	}
}
