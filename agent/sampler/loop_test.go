package sampler

import (
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// stalledDisk finishes no write until it is closed.
type stalledDisk chan struct{}

func (d stalledDisk) Append(spool.Entry) error {
	<-d
	return nil
}

func (stalledDisk) Losses() spool.Losses { return spool.Losses{Dropped: 100} }

func TestSnapshotsOutlastAStalledDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(stalledDisk)
		var offered []uint64
		w := startWriter(disk, func(e spool.Entry) { offered = append(offered, e.Seq) }, zerolog.Nop())
		for seq := range uint64(1 + maxWaiting + 3) {
			w.write(spool.Entry{Header: snapshot.Header{Seq: seq}})
			synctest.Wait()
		}
		assert.Equal(t, spool.Losses{Dropped: 103}, w.losses())

		close(disk)
		w.finish()
		assert.Len(t, offered, 1+maxWaiting)
		assert.IsIncreasing(t, offered)
	})
}
