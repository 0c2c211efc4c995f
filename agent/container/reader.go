// Package container finds out what the containers and pods on a node are: their
// names, labels and owners, and the GPUs that they were given. It asks Docker,
// Podman and the kubelet over their sockets, and only reads.
//
// Each is asked about a container once and then seldom, in the background. One
// that hangs is waited for once and holds up no other, and what it said before
// stays in use. Nothing from an environment or a command line is passed on, and
// no container is taken to be root's.
package container

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleetload/fleetload/agent/account"
	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	// lifetime bounds how long a change of name goes unnoticed. Nothing else can change.
	lifetime = 10 * time.Minute
	// retryDelay is under the default interval, so that the next collection asks again.
	retryDelay = 5 * time.Second
)

// engineSockets are in /run, or in a user's folder there.
var engineSockets = map[string]string{snapshot.Docker: "docker.sock", snapshot.Podman: "podman/podman.sock"}

// description is what is known of one container or pod.
type description struct {
	name   string
	owner  string // A name or a uid.
	labels map[string]string
	gpus   []gpu.Assignment // Without their workload.
	err    error            // Of the last look-up. The rest is then from an earlier one.
}

// authority knows some of the node's containers or pods.
type authority struct {
	// lookUp reports on each id, and may block for ever.
	lookUp func(ids []string, report func(id string, d description))
	name   string
	remedy string // Empty if it is normal that it cannot be asked.

	known guard.Memo[string, description]
	ids   []string // In this collection.
}

// place is a kind of workload, and the uid in whose session it runs, if any.
type place struct{ kind, uid string }

// Reader describes one machine's containers. It is for one goroutine at a time.
type Reader struct {
	root, kubeletSocket string
	users               *account.Users
	authorities         map[place]*authority
	coroner             coroner
}

// NewReader returns a Reader of the machine under root, normally "/".
func NewReader(root, kubeletSocket string, users *account.Users) *Reader {
	return &Reader{
		root: root, kubeletSocket: kubeletSocket, users: users, authorities: map[place]*authority{},
		coroner: coroner{docker: engine{socket: engineSocket(root, snapshot.Docker)}},
	}
}

// Describe fills in the facts of the containers and pods among items, whose
// owners are uids. If there are any, it appends a Collector item. It also appends
// once more a container that an OOM kill has just ended. It waits for half the
// time that ctx has left.
func (r *Reader) Describe(ctx context.Context, items []snapshot.Item) ([]snapshot.Item, []gpu.Assignment) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	r.ask(ctx, items)
	items = append(items, r.coroner.lastSightings(ctx, items)...)

	described := false
	collector := snapshot.Item{Key: frame.Key{Kind: snapshot.Collector, ID: snapshot.ContainerCollector}}
	var assigned []gpu.Assignment
	for i := range items {
		item := &items[i]
		a, id := r.authorityOf(item)
		if a == nil {
			continue
		}
		d, answered := a.known.Get(id)
		described = true
		item.Name, item.Labels, item.User = d.name, d.labels, cmp.Or(item.User, d.owner)
		for _, device := range d.gpus {
			device.Workload = item.ID
			assigned = append(assigned, device)
		}
		if collector.State == snapshot.OK {
			collector.Facts = a.health(d, answered)
		}
	}
	if !described {
		return items, nil
	}
	return append(items, collector), assigned
}

// ask looks up what is due.
func (r *Reader) ask(ctx context.Context, items []snapshot.Item) {
	var asked []*authority
	for i := range items {
		if a, id := r.authorityOf(&items[i]); a != nil {
			if !slices.Contains(asked, a) {
				asked, a.ids = append(asked, a), a.ids[:0]
			}
			a.ids = append(a.ids, id)
		}
	}
	for _, a := range asked {
		a.known.Start(a.ids, func(due []string) { a.lookUp(due, a.learn) })
	}
	for _, a := range asked {
		a.known.Wait(ctx)
	}
}

// authorityOf returns who knows about an item, or nil, and its id there.
func (r *Reader) authorityOf(item *snapshot.Item) (*authority, string) {
	kind, id := snapshot.SplitWorkloadID(item.ID)
	if item.Kind != snapshot.Workload || kind != snapshot.Docker && kind != snapshot.Podman && kind != snapshot.Kubernetes {
		return nil, ""
	}
	at := place{kind, item.User}
	if r.authorities[at] == nil {
		r.authorities[at] = r.newAuthority(at)
	}
	return r.authorities[at], id
}

func (r *Reader) newAuthority(at place) *authority {
	if at.kind == snapshot.Kubernetes {
		k := newKubelet(filepath.Join(r.root, r.kubeletSocket), filepath.Join(r.root, podLogsDir))
		return &authority{lookUp: k.lookUp, name: "the kubelet", remedy: "run the agent as root, and check --kubelet-socket"}
	}
	if at.uid != "" { // A user's own engine is private, and its containers have an owner anyway.
		return &authority{lookUp: engine{newSocket(nil, filepath.Join(r.root, "run/user", at.uid, engineSockets[at.kind])), r.users}.lookUp}
	}
	a := &authority{lookUp: engine{engineSocket(r.root, at.kind), r.users}.lookUp, name: "Docker", remedy: "start it"}
	if at.kind == snapshot.Podman {
		a.name, a.remedy = "Podman", "enable podman.socket"
	}
	a.remedy += ", and run the agent as the packaged service or as a user who may open its socket"
	return a
}

func (a *authority) learn(id string, d description) {
	old, _ := a.known.Get(id)
	if d.err != nil {
		old.name, old.err = cmp.Or(d.name, old.name), d.err
		a.known.Learn(id, old, retryDelay)
		return
	}
	d.owner = cmp.Or(d.owner, old.owner) // The directory service may be down.
	a.known.Learn(id, d, lifetime)
}

func (a *authority) health(d description, answered bool) snapshot.Facts {
	switch {
	case a.remedy == "":
	case !answered:
		return snapshot.Facts{State: snapshot.Stuck, Detail: a.name + " has not answered yet; if this lasts, restart it"}
	case d.err != nil:
		return snapshot.Facts{State: snapshot.Failed, Detail: fmt.Sprintf("ask %s for names, owners and GPUs: %.300v; %s", a.name, d.err, a.remedy)}
	}
	return snapshot.Facts{}
}
