package record_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
)

func TestTimes(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	for want, spellings := range map[string][]string{
		"2026-03-21T19:30:00Z": {
			"2026-03-21T19:30:00Z", "2026-03-21 19:30z", "2026-03-22T01:00:00+05:30", "2026-03-21T20:30:00+0100", "2026-03-21 20:30:00+01",
			"2026-03-21 19:30:00 UTC", "2026-03-21 19:30:00 +0000 UTC", "Sat, 21 Mar 2026 19:30:00 GMT", "2026-03-21T15:30:00", "2026/03/21 15:30",
			"21.03.2026 15:30", "21/03/2026 15:30", "3/21/2026 3:30 pm", "March 21, 2026, 3:30:00 PM", "21-Mar-2026 15:30",
			"1774121400", "1774121400000", "1774121400000000", "1774121400000000000",
		},
		"2026-03-21T19:30:00.25Z": {"1774121400.25", "1774121400,25", "1774121400250", "2026-03-21 15:30:00,250"},
		"2026-03-03T05:00:00Z":    {"2026-03-03", "03/03/2026", "20260303", "3 March 2026"},
		"2026-03-08T07:00:00Z":    {"2026-03-08 03:00"},
		"2026-11-01T04:59:00Z":    {"2026-11-01 00:59"},
		"2026-11-01T05:30:00Z":    {"2026-11-01 01:30"},
		"2026-11-01T07:00:00Z":    {"2026-11-01 02:00"},
	} {
		for _, text := range spellings {
			got, err := record.ParseTime(text, zone)
			require.NoError(t, err)
			assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
		}
	}
	for text, want := range map[string]string{
		"01/03/2026 10:00":      "could be 1 March or 3 January",
		"2026-03-08 02:30":      "never came in America/New_York",
		"46102.5":               "format the column",
		"1.77412E+09":           "no Unix time in full",
		"20260321193000":        "not a time",
		"2026-02-30":            "not a time",
		"21/03/26":              "not a time",
		"2026-03-21 15:30 CEST": "not a time",
	} {
		_, err := record.ParseTime(text, zone)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestADayBeginsEvenWhereMidnightIsSkipped(t *testing.T) {
	santiago, err := time.LoadLocation("America/Santiago")
	require.NoError(t, err)
	got, err := record.ParseTime("2025-09-07", santiago)
	require.NoError(t, err)
	assert.Equal(t, "2025-09-07T01:00:00-03:00", got.Format(time.RFC3339))
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2026-03-21T20:30:00+0100", "3/21/2026 3:30 pm", "1774121400.25"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := record.ParseTime(text, time.UTC); err == nil && got.UTC().Year() >= 0 && got.UTC().Year() <= 9999 {
			again, err := record.ParseTime(got.UTC().Format(time.RFC3339Nano), time.UTC)
			require.NoError(t, err)
			assert.Equal(t, got.UTC(), again)
		}
	})
}
