package fleet

import (
	"errors"
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// One run holds a node's name at a time. A run that follows it in the same
// state folder and boot takes over at once. Any other may be a reboot or a
// second machine, and waits with its snapshots until the holder falls silent.
// If the holder is heard from meanwhile, both are alive, and that is a clash.

var (
	errWaiting = errors.New("another agent used this name moments ago; waiting to see whether it has stopped")
	errClash   = errors.New("two running agents claim this name and only the first is recorded; give the other its own with --name")
)

const (
	// Two agents' clocks can differ by this much after correction.
	clockSlack = 2000
	// A waiting agent asks again every few seconds.
	rivalTimeout = 10_000
)

// holder is the run that has the name.
type holder struct {
	Run   uint64 `cbor:"1,keyasint"`
	Since int64  `cbor:"2,keyasint"`
	Heard int64  `cbor:"3,keyasint"`
}

// rival is a streak of refused claims.
type rival struct{ since, heard int64 }

// patience returns how long the node may say nothing before it is silent.
func (n *node) patience() int64 {
	interval := 10 * time.Second
	if n.latest != nil {
		interval = n.latest.Interval
	}
	return max(3*interval, 5*time.Second).Milliseconds()
}

func (n *node) rivalled(now int64) bool { return now-n.rival.heard < max(rivalTimeout, n.patience()) }

func (n *node) clashing(now int64) bool {
	return n.rivalled(now) && n.Holder.Heard > n.rival.since+clockSlack
}

// claim gives or confirms the name to a run that was alive at a time, or says why not.
func (n *node) claim(run, previous uint64, at, listening int64) error {
	switch {
	case run == n.Holder.Run:
		n.Holder.Heard = max(n.Holder.Heard, at)
		return nil
	case n.Holder.Run == 0 || previous == n.Holder.Run:
		n.Holder = holder{Run: run, Since: at, Heard: at}
		return nil
	}

	if !n.rivalled(at) {
		n.rival.since = at
	}
	n.rival.heard = max(n.rival.heard, at)
	heard, wait, err := n.Holder.Heard, n.patience(), errWaiting
	if at >= listening {
		heard = max(heard, listening) // The holder could not be heard before then.
	}
	if n.clashing(at) {
		wait, err = 3*wait, errClash // A known second machine does not win by a short hiccup.
	}
	if at-heard <= wait {
		return err
	}
	n.Holder, n.rival = holder{Run: run, Since: at, Heard: at}, rival{}
	return nil
}

// rewind forgets times that lie ahead because this machine's clock has been put back.
// They would keep the name from the next run, and its backlog out of history.
func (n *node) rewind(now int64) {
	times := []*int64{&n.Holder.Since, &n.Holder.Heard, &n.rival.since, &n.rival.heard}
	for _, r := range n.Runs {
		times = append(times, &r.First, &r.Last)
	}
	for _, t := range times {
		if *t > now+maxAhead {
			*t = now
		}
	}
}

// overlaps reports whether a snapshot of a backlog was taken while another run
// was recorded under the name. What the holder takes while it holds is its own.
func (n *node) overlaps(s *snapshot.Snapshot) bool {
	if s.Run == n.Holder.Run && s.Time >= n.Holder.Since {
		return false
	}
	return slices.ContainsFunc(n.Runs, func(r *run) bool {
		return r.ID != s.Run && r.First+clockSlack < s.Time && s.Time < r.Last-clockSlack
	})
}
