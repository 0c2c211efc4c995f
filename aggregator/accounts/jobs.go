package accounts

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// A job is the allocations of a cluster that name it. Once none is open, it ended as the last of them did.

type jobKey struct{ name, cluster string }

func (k jobKey) key(t store.Table) []byte {
	return appendName(jobPrefix(t, k.name), k.cluster)
}

func jobPrefix(t store.Table, name string) []byte {
	return appendName(append(make([]byte, 0, 32), byte(t)), name)
}

func appendName(key []byte, name string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(name))), name...)
}

// member is how an id's newest run stands within its job.
type member struct {
	id      string
	state   record.State
	ended   int64
	account int
}

type membership struct {
	jobKey
	member
}

func formatMember(c *wire.Codec, m *member) {
	wire.String(c, &m.id)
	wire.String(c, &m.state)
	wire.Uint(c, &m.ended)
	wire.Uint(c, &m.account)
}

// outlasts orders members by when they ended. One that is open comes before all others, and none before that.
func (m *member) outlasts(other *member, job string) bool {
	rank := func(m *member) int64 {
		if m.state.Ended() {
			return m.ended
		}
		return -1
	}
	return other.id == "" || cmp.Or(cmp.Compare(rank(m), rank(other)), ledger.CompareIDs(job, m.id, other.id)) >= 0
}

func (all *implied) join(key jobKey, m member) {
	if !m.state.Ended() {
		m = member{id: m.id} // However it changes while it is open, its job need not be read.
	}
	all.members = append(slices.DeleteFunc(all.members, func(other membership) bool { return other.jobKey == key }), membership{key, m})
}

// job is a row of the Jobs table.
type job struct {
	members, open int
	last          member
	listed        bool // Its members have keys of their own. A job with only one needs none.

	key     jobKey
	counted member             // The outcome that the tallies have.
	changed map[string]*member // Nil for one that has left.
	lost    bool               // Last has left or ended sooner, so any member may now be last.
}

func formatJob(c *wire.Codec, j *job) {
	wire.Uint(c, &j.members)
	wire.Uint(c, &j.open)
	c.Bool(&j.listed)
	formatMember(c, &j.last)
}

func (j *job) outcome() member {
	if j.members == 0 || j.open > 0 {
		return member{}
	}
	return member{state: j.last.state, account: j.last.account}
}

func (t *txn) job(key jobKey) (*job, error) {
	if j := t.jobs[key]; j != nil {
		return j, nil
	}
	j := &job{key: key}
	err := t.jobRows.Get(key.key(store.Jobs), func(value []byte) error { return wire.Decode(string(value), j, formatJob) })
	j.counted, t.jobs[key], t.weight = j.outcome(), j, t.weight+128
	t.jobOrder = append(t.jobOrder, j)
	return j, err
}

func (t *txn) reviseJobs(was, is []membership) error {
	if slices.Equal(was, is) {
		return nil
	}
	for i, m := range append(slices.Clip(was), is...) {
		j, err := t.job(m.jobKey)
		if err != nil {
			return err
		}
		if t.weight += 128; i < len(was) {
			j.leave(m.member)
		} else {
			j.join(m)
		}
	}
	return nil
}

func (j *job) leave(m member) {
	if j.members--; !m.state.Ended() {
		j.open--
	}
	if j.last.id == m.id {
		j.last, j.lost = member{}, j.members > 0
	}
	j.note(m.id, nil)
}

func (j *job) join(m membership) {
	if j.members++; !m.state.Ended() {
		j.open++
	}
	if only := j.last; j.members > 1 && !j.listed {
		j.listed = true
		j.note(only.id, &only)
	}
	if j.note(m.id, &m.member); m.outlasts(&j.last, m.name) {
		j.last = m.member
	}
}

func (j *job) note(id string, m *member) {
	if j.listed && j.changed == nil {
		j.changed = map[string]*member{}
	}
	if j.listed {
		j.changed[id] = m
	}
}

func (t *txn) stageJobs() error {
	for _, j := range t.jobOrder {
		key := j.key
		if j.lost {
			members, err := readMembers(t.r, key)
			if err != nil {
				return err
			}
			maps.Copy(members, j.changed)
			for _, m := range members {
				if m != nil && m.outlasts(&j.last, key.name) {
					j.last = *m
				}
			}
		}
		for id, m := range j.changed {
			if memberKey := append(key.key(store.JobMembers), id...); m == nil {
				t.batch.Delete(memberKey)
			} else {
				t.batch.Set(memberKey, wire.Append(nil, m, formatMember))
			}
		}
		if j.members == 0 {
			t.batch.Delete(key.key(store.Jobs))
		} else {
			t.batch.Set(key.key(store.Jobs), wire.Append(make([]byte, 0, 64), j, formatJob))
		}
		if outcome := j.outcome(); outcome != j.counted {
			t.postOutcome(j.counted, -1)
			t.postOutcome(outcome, 1)
		}
	}
	return nil
}

func (t *txn) postOutcome(m member, sign int64) {
	if m.state != "" {
		p := posting{sign: sign, number: m.account, ofJob: true}
		p.State = m.state
		t.postings = append(t.postings, p)
	}
}

func readMembers(r *store.Reader, key jobKey) (map[string]*member, error) {
	members := map[string]*member{}
	return members, r.Scan(key.key(store.JobMembers), nil, func(_, value []byte) error {
		m := new(member)
		err := wire.Decode(string(value), m, formatMember)
		members[m.id] = m
		return err
	})
}

// idsOfJob returns the ids of a job's allocations, in any cluster.
func idsOfJob(r *store.Reader, name string) (ids []string, err error) {
	var j job
	err = r.Scan(jobPrefix(store.Jobs, name), nil, func(_, value []byte) error {
		err := wire.Decode(string(value), &j, formatJob)
		ids = append(ids, j.last.id)
		return err
	})
	err = cmp.Or(err, r.Scan(jobPrefix(store.JobMembers, name), nil, func(_, value []byte) error {
		err := wire.Decode(string(value), &j.last, formatMember)
		ids = append(ids, j.last.id)
		return err
	}))
	return ids, err
}
