package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// decoder builds one batch, an allocation at a time.
type decoder struct {
	zone    *time.Location
	horizon time.Time // What is later has yet to happen.
	numbers tabular.Numbers
	parser  fastjson.Parser
	keys    map[string]column    // What each JSON key that has been seen stands for.
	given   []column             // The keys of the JSON record in hand.
	amounts map[[2]string]amount // By name and text. They repeat, and an exact fraction is slow to read.

	draft   record.Allocation
	elapsed []string // The draft's cells that are not read, but may say how long it ran.
	batch   record.Batch
}

type amount struct {
	name     resource.Name
	value    int64
	doubtful bool // It has no unit, and as bytes it is too little for anything to run in.
}

const leastBareBytes = 1 << 20

var (
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)
	totalsLabel   = regexp.MustCompile(`(?i)^(grand |sub)?(totals?|sum):?$`)
)

// finish checks the draft and adds it to the batch.
func (d *decoder) finish() error {
	a := &d.draft
	a.SettleRepeatedHour(longestDuration(d.elapsed))
	d.elapsed = d.elapsed[:0]
	dropExpected(a, d.horizon)
	switch err := cmp.Or(a.Normalize(), checkCustom(a.Resources)); {
	case err != nil:
		return err
	case strings.Contains(a.ID, "E+") && roundedNumber.MatchString(a.ID):
		return fmt.Errorf("id %s has been rounded by a spreadsheet: export it again, with the column as text", a.ID)
	case a.Updated.IsZero() && totalsLabel.MatchString(a.ID):
		return fmt.Errorf("%q looks like a row of totals: remove it", a.ID)
	}
	d.batch.Allocations = append(d.batch.Allocations, *a)
	*a = record.Allocation{}
	return nil
}

// dropExpected clears the times that a scheduler only expected when the file was made.
func dropExpected(a *record.Allocation, horizon time.Time) {
	state := stateOf(a)
	if state == "" && a.Ended.After(horizon) || state != "" && !state.Ended() {
		a.Ended = time.Time{}
	}
	if state == "" && a.Started.After(horizon) && a.Ended.IsZero() {
		a.Started = time.Time{}
	}
}

// stateOf returns the state of a record that is not yet normalised.
func stateOf(a *record.Allocation) record.State {
	return record.State(strings.ToLower(string(a.State)))
}

// parseTime takes the words with which databases and schedulers write no time as none.
func (d *decoder) parseTime(text string) (time.Time, error) {
	if len(text) <= len("unknown") {
		switch strings.ToLower(text) {
		case "null", `\n`, "none", "unknown", "n/a", "na", "nat":
			return time.Time{}, nil
		}
	}
	return record.ParseTime(text, d.zone)
}

func (d *decoder) putAmount(v *resource.Vector, name, text string) error {
	a, seen := d.amounts[[2]string{name, text}]
	if !seen {
		var err error
		if a, err = d.parseAmount(name, text); err != nil {
			return err
		}
		d.amounts[[2]string{name, text}] = a
	}
	if a.doubtful && v == &d.draft.Resources {
		return fmt.Errorf("%s: %.40s has no unit, and is too little to be bytes: write %[2]sMi or %[2]sGi, or %[2]sB if bytes are meant", a.name, text)
	}
	if _, again := (*v)[a.name]; again {
		return fmt.Errorf("%s is given twice", a.name)
	} else if *v == nil {
		*v = resource.Vector{}
	}
	(*v)[a.name] = a.value
	return nil
}

func (d *decoder) parseAmount(name, text string) (a amount, err error) {
	if a.name, err = resource.ParseName(strings.TrimSpace(name)); err != nil {
		return a, err
	}
	if text, err = d.numbers.Plain(text); err != nil {
		return a, fmt.Errorf("%s: %w", a.name, err)
	}
	a.value, err = a.name.Parse(text)
	bare, notBare := strconv.ParseFloat(text, 64)
	a.doubtful = a.name.InBytes() && notBare == nil && 0 < bare && bare < leastBareBytes
	return a, err
}
