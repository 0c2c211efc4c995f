package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const journalName = "JOURNAL"

// The subjects that only aggregators may use.
const (
	journalSubject  = "fleetload.v1.cluster.journal"
	leaseSubject    = "fleetload.v1.cluster.lease"
	announcedPrefix = "fleetload.v1.cluster.announced."
)

// sized gives a stream a bounded tail for standbys to read. Dropping its oldest messages
// loses nothing: the active aggregator has stored them, or else their agents still have them.
func (m *Member) sized(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Replicas, config.MaxBytes, config.Discard = m.Replicas, m.StreamBytes, jetstream.DiscardOld
	return config
}

func (m *Member) journalStream() jetstream.StreamConfig {
	return m.sized(jetstream.StreamConfig{Name: journalName, Subjects: []string{journalSubject}})
}

func (m *Member) leaseStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "LEASE", Subjects: []string{leaseSubject}, Replicas: m.Replicas, MaxMsgs: 1, MaxBytes: 1 << 20}
}

func (m *Member) announcedStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "ANNOUNCED", Subjects: []string{announcedPrefix + "*"}, Replicas: m.Replicas,
		MaxMsgsPerSubject: 1, MaxAge: time.Hour, MaxBytes: 32 << 20,
	}
}

// The server's codes for refusals that the client library has no name for.
const (
	noPeers          jetstream.ErrorCode = 10005
	noStorage        jetstream.ErrorCode = 10047
	notClustered     jetstream.ErrorCode = 10074
	overAccountLimit jetstream.ErrorCode = 10002
)

// persist tries a first use of JetStream for long enough to outlast an election.
func (m *Member) persist(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(30 * time.Second); ; {
		err := try()
		var code jetstream.ErrorCode
		if refused, ok := errors.AsType[*jetstream.APIError](err); ok {
			code = refused.ErrorCode
		}
		switch late := time.Now().After(deadline); {
		case err == nil:
			return nil
		case len(m.failed) > 0:
			return <-m.failed
		case errors.Is(m.Conn.LastError(), nats.ErrPermissionViolation):
			return fmt.Errorf("%w; let the aggregator's user publish to fleetload.> and $JS.API.>, and subscribe to fleetload.>", m.Conn.LastError())
		case code == notClustered:
			return fmt.Errorf("%w; for a single server, set --nats-replicas 1", err)
		case code == noStorage, code == overAccountLimit, code == noPeers && late:
			return fmt.Errorf("%w; give JetStream more room or servers, or lower --nats-stream-size or --nats-replicas", err)
		case late || code == jetstream.JSErrCodeJetStreamNotEnabledForAccount:
			return fmt.Errorf("%w; check that JetStream is enabled for this account, and that most of its servers are up", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(renewalPeriod):
		}
	}
}
