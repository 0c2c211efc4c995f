package record

import (
	"bytes"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/shared/program"
)

// Seconds is a length of time. In JSON it is a number of seconds, or a string such as "2h30m".
type Seconds time.Duration

// ParseSeconds reads a number of seconds, or a duration such as 2h30m.
func ParseSeconds(text string) (Seconds, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := program.ParseDuration(text)
	return Seconds(d), err
}

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, time.Duration(s).Seconds(), 'f', -1, 64), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*s, err = ParseSeconds(string(bytes.Trim(data, `"`)))
	}
	return err
}
