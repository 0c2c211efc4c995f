package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzPeriod(f *testing.F) {
	f.Add("", "2026-03-01", "2026-04-01T14:30", "day")
	f.Add("7d", "", "", "90m")
	s := &Service{Now: func() time.Time { return time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC) }}
	f.Fuzz(func(t *testing.T, since, from, to, step string) {
		p := Period{Since: since, From: from, To: to, Timezone: "Europe/Oslo"}
		c, err := s.calendar(p.orSince("1h"))
		if err != nil {
			return
		}
		if edges, err := c.edges(step); err == nil {
			require.IsIncreasing(t, edges)
		}
	})
}
