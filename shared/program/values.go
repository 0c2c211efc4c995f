package program

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// Duration is a flag value such as 10s, 1h30m or 30d.
type Duration time.Duration

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// ParseDuration reads what time.ParseDuration does, and days. It refuses negatives.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := 0, strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1]) // Five digits always fit.
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	if d += time.Duration(days) * day; err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as 10s, 15m, 24h or 30d", text)
	}
	return d, nil
}

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// UnmarshalText lets a section hold a duration.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }

func (d *Duration) String() string {
	switch v := time.Duration(*d); {
	case v == 0:
		return "0"
	case v%day == 0:
		return fmt.Sprintf("%dd", v/day)
	default:
		return v.String()
	}
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// Size is a flag value such as 256MiB.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	// The library drops commas, which would read 1,5GiB as 15 GiB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return fmt.Errorf("%q is not a size: write one such as 512MiB or 1.5GB", text)
	}
	*s = Size(n)
	return nil
}

func (s *Size) String() string {
	if *s == 0 {
		return "0"
	}
	return humanize.IBytes(uint64(*s))
}

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

// Pairs is a flag that is repeated, as KEY=VALUE. A key keeps its first value,
// so the command line's pairs are laid over the file's.
type Pairs map[string]string

var pairSyntax = regexp.MustCompile(`^\s*([\w][\w./-]{0,252})\s*=\s*(.{0,253}?)\s*$`)

// Set implements pflag.Value.
func (p Pairs) Set(text string) error {
	m := pairSyntax.FindStringSubmatch(text)
	if m == nil {
		return fmt.Errorf("%.80q is not KEY=VALUE, with a key of letters, digits and . _ / - and each at most 253 characters", text)
	}
	if _, ok := p[m[1]]; !ok {
		p[m[1]] = m[2]
	}
	return nil
}

func (Pairs) String() string { return "" }

// Type implements pflag.Value.
func (Pairs) Type() string { return "KEY=VALUE" }

func isPairs(f *pflag.Flag) bool {
	_, ok := f.Value.(Pairs)
	return ok
}
