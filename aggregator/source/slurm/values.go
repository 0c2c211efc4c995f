package slurm

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// noNodes is sacct's list for a job that never started.
const noNodes = "None assigned"

// absent reports whether a value is one of Slurm's ways of giving none.
func absent(text string) bool {
	switch text {
	case "", "Unknown", "None", "N/A", "(null)", noNodes, "UNLIMITED", "Partition_Limit", "NOT_SET", "INVALID":
		return true
	default:
		return false
	}
}

// parseTime reads sacct's own forms of a time quickly, and then any that a spreadsheet may have made of them.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	const leastDigits = 9 // Since 1973. Fewer are more likely something else.
	if absent(text) {
		return time.Time{}, nil
	}
	if seconds, ok := whole(text); ok && len(text) >= leastDigits {
		return time.Unix(seconds, 0).UTC(), nil
	}
	if t, err := time.ParseInLocation("2006-01-02T15:04:05", text, zone); err == nil {
		return t, nil
	}
	t, err := record.ParseTime(text, zone)
	if errors.Is(err, record.ErrNotTime) {
		err = fmt.Errorf("%w, as sacct does with SLURM_TIME_FORMAT=standard", err)
	}
	return t, err
}

// precision returns the unit to which a time is written. Spreadsheets drop the seconds, or the whole time of day.
func precision(text string) time.Duration {
	_, unix := whole(text)
	switch colons := strings.Count(text, ":"); {
	case colons > 1 || absent(text) || unix && len(text) > len("20060102"):
		return time.Second
	case colons == 1:
		return time.Minute
	default:
		return 24 * time.Hour
	}
}

// parseDuration reads [DD-[HH:]]MM:SS, or HH:MM:SS, with any fraction of a second. None is zero.
func parseDuration(text string) (time.Duration, error) {
	if absent(text) {
		return 0, nil
	}
	days, clock, ok := strings.Cut(text, "-")
	if !ok {
		days, clock = "0", text
	}
	clock, fraction, _ := strings.Cut(clock, ".")
	total, ok := whole(days)
	colons := strings.Count(clock, ":")
	ok = ok && colons >= 1 && colons <= 2 && total <= maxSeconds/86400
	var seconds int64
	for part := range strings.SplitSeq(clock, ":") {
		n, isWhole := whole(part)
		seconds, ok = seconds*60+n, ok && isWhole
	}
	var millis int64
	if fraction != "" && ok {
		millis, ok = whole((fraction + "00")[:3])
	}
	if total = total*86400 + seconds; !ok || total > maxSeconds {
		return 0, fmt.Errorf("%.40q is not a duration such as 1-02:03:04", text)
	}
	return time.Duration(total)*time.Second + time.Duration(millis)*time.Millisecond, nil
}

// maxSeconds is the longest duration that Go can hold, at 292 years.
const maxSeconds = math.MaxInt64/int64(time.Second) - 1

// whole reads up to twelve digits, so that sums and small multiples cannot overflow.
func whole(text string) (n int64, ok bool) {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 12
}

// parseCount reads a number with any suffix K, M, G, T or P, which to Slurm are powers of 1024.
// A number without a suffix is multiplied by bare.
func parseCount(text string, bare int64) (int64, error) {
	digits, scale := text, bare
	if text != "" {
		if power := strings.IndexByte("KMGTP", text[len(text)-1]); power >= 0 {
			digits, scale = text[:len(text)-1], 1<<(10*(power+1))
		}
	}
	if n, ok := whole(digits); ok && n <= maxCount/scale {
		return n * scale, nil
	}
	n, err := strconv.ParseFloat(digits, 64)
	if n = math.Round(n * float64(scale)); err != nil || !(n >= 0 && n <= maxCount) {
		return 0, fmt.Errorf("%.40q is not an amount such as 8 or 64G", text)
	}
	return int64(n), nil
}

// maxCount is 8 PiB, which still fits an int64 in thousandths.
const maxCount = 1 << 53

// field returns the value after " key=" in a line of scontrol's, up to the next space.
func field(line, key string) string {
	_, value, _ := strings.Cut(line, " "+key+"=")
	if value, _, _ = strings.Cut(value, " "); absent(value) {
		return ""
	}
	return value
}
