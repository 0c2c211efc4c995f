package ingest

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyMostNodesInAgreementOverruleTheClock(t *testing.T) {
	const h, year = time.Hour, 365 * 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name  string
		ahead []time.Duration
		wrong bool
	}{
		{"no nodes", nil, false},
		{"too few", []time.Duration{h, h}, false},
		{"a little out", []time.Duration{time.Minute, time.Minute, time.Minute}, false},
		{"each out in its own way", []time.Duration{h, 2 * h, 3 * h}, false},
		{"never set", []time.Duration{-20 * year, -20 * year, -20 * year}, false},
		{"half", []time.Duration{h, h, h, 0, 0, 0}, false},
		{"most are ahead", []time.Duration{-h, h, h, h + time.Second, 0}, true},
		{"all are behind", []time.Duration{-3 * year, -3 * year, -3 * year}, true},
	} {
		w := witnesses{}
		for i, ahead := range c.ahead {
			heard := now.Add(-time.Duration(i) * 10 * time.Second)
			w.hear(strconv.Itoa(i), heard.Add(ahead), heard)
		}
		assert.Equal(t, c.wrong, w.verdict(now) != nil, c.name)
		require.NoError(t, w.verdict(now.Add(h)), "%s, once they have gone quiet", c.name)
	}
	require.ErrorIs(t, witnesses{}.verdict(now.AddDate(-20, 0, 0)), errClock)
}

func TestAFollowerStopsWhileItsServersClockIsFarFromItsOwn(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	require.NoError(t, (&sharedStream{}).skew(now), "before any message")
	for ahead, wrong := range map[time.Duration]bool{time.Minute: false, time.Hour: true, -time.Hour: true} {
		s := &sharedStream{server: testimony{now.Add(ahead), now}}
		assert.Equal(t, wrong, s.skew(now) != nil, ahead)
		require.NoError(t, s.skew(now.Add(2*staleInquiry)), "it looks again, in case the server has been set")
	}
}
