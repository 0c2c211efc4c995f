package clock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/clock"
)

const (
	boot = 1_800_000_000_000
	hour = 3_600_000
)

// machine's clock is ahead of the true time, boot + uptime.
type machine struct {
	*clock.Clock
	uptime, ahead int64
}

func newMachine(ahead int64) *machine {
	m := &machine{uptime: 5000, ahead: ahead}
	m.Clock = clock.New(func() (int64, int64) { return boot + m.uptime + m.ahead, m.uptime })
	return m
}

func (m *machine) ask(out, queued, back int64) time.Duration {
	asked := m.uptime
	m.uptime += out + queued + back
	return m.Check(asked, boot+asked+out, boot+asked+out+queued)
}

func TestAWrongClockIsCorrected(t *testing.T) {
	m := newMachine(hour)
	early := m.Now()
	assert.True(t, early.Provisional)

	assert.Equal(t, time.Hour, m.ask(2, 9000, 2))
	assert.Equal(t, clock.Reading{Time: boot + m.uptime, Uptime: m.uptime}, m.Now())
	assert.EqualValues(t, boot+5000, m.Correct(early, true))
	assert.EqualValues(t, boot-9000, m.Correct(clock.Reading{Time: boot - 9000 + hour}, false))
}

func TestASlowAnswerLeavesARightClockAlone(t *testing.T) {
	assert.Zero(t, newMachine(0).ask(20_000, 0, 1))
}

func TestAJumpIsProvisionalUntilChecked(t *testing.T) {
	m := newMachine(0)
	m.ask(1, 0, 1)
	m.ahead = -hour
	jumped := m.Now()
	assert.True(t, jumped.Provisional)
	m.ask(1, 0, 1)
	assert.Equal(t, boot+jumped.Uptime, m.Correct(jumped, true))
}

func TestAResetClockDoesNotMoveAnEarlierBoot(t *testing.T) {
	m := newMachine(-boot)
	m.ask(1, 0, 1)
	assert.EqualValues(t, boot-hour, m.Correct(clock.Reading{Time: boot - hour}, false))
}
