package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
)

// addPeriod gives a command the flags of a period.
func addPeriod(cmd *cobra.Command, p *api.Period) {
	flags, typed := cmd.Flags(), &typedPeriod{into: p}
	flags.StringVar(&p.Since, "since", "", "the period of this `DURATION` up to now, such as 24h or 7d")
	flags.Var(periodFlag{typed, &typed.From}, "from", "the `TIME` at which the period starts: RFC 3339, or a date")
	flags.Var(periodFlag{typed, &typed.To}, "to", "the `TIME` at which the period ends, which is excluded")
	flags.Var(periodFlag{typed, &typed.month}, "month", "the period of this calendar `MONTH`, such as 2026-03, or last")
	flags.Var(periodFlag{typed, &typed.Timezone}, "timezone", "the `ZONE` of dates and days, such as Europe/Oslo (default: this machine's)")
	cmd.MarkFlagsMutuallyExclusive("month", "since")
}

// typedPeriod is a period as it was typed. Its flags may come in any order.
type typedPeriod struct {
	api.Period
	month string
	into  *api.Period
}

// resolve gives each time its offset, since the aggregator does not know the user's own zone.
func (p *typedPeriod) resolve() error {
	zone, err := zoneOf(p.Timezone)
	if p.into.Timezone = p.Timezone; err == nil && p.month != "" {
		return p.resolveMonth(time.Now().In(zone))
	}
	for into, text := range map[*string]string{&p.into.From: p.From, &p.into.To: p.To} {
		if err == nil && text != "" {
			var t time.Time
			t, err = api.ParseTime(text, zone)
			*into = t.Format(time.RFC3339Nano)
		}
	}
	return err
}

func (p *typedPeriod) resolveMonth(now time.Time) error {
	if p.From+p.To != "" {
		return errors.New("give --month, or --from and --to, and not both")
	}
	month, err := time.Parse("2006-1", p.month)
	if strings.EqualFold(p.month, "last") {
		month = time.Date(now.Year(), now.Month()-1, 1, 0, 0, 0, 0, time.UTC)
	} else if err != nil {
		return errors.New("write a month as 2026-03, or last")
	}
	from, errFrom := api.ParseTime(month.Format(time.DateOnly), now.Location())
	to, errTo := api.ParseTime(month.AddDate(0, 1, 0).Format(time.DateOnly), now.Location())
	p.into.From, p.into.To = from.Format(time.RFC3339), to.Format(time.RFC3339)
	return errors.Join(errFrom, errTo)
}

// zoneOf returns the zone with a name, or with none the local one.
func zoneOf(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	return api.Period{Timezone: name}.Zone()
}

// nameLocalZone gives a report the user's zone by name, so that its days and months follow summer time.
func nameLocalZone(p *api.Period) {
	name := os.Getenv("TZ")
	if name == "" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, inZoneFiles, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = inZoneFiles
	}
	if _, err := zoneOf(name); err == nil {
		p.Timezone = cmp.Or(p.Timezone, name)
	}
}

type periodFlag struct {
	period *typedPeriod
	text   *string
}

func (f periodFlag) Set(text string) error {
	*f.text = text
	return f.period.resolve()
}

func (f periodFlag) String() string { return *f.text }
func (periodFlag) Type() string     { return "string" }

// addReportPeriod is addPeriod for a report that states its zone.
func addReportPeriod(cmd *cobra.Command, p *api.Period) {
	addPeriod(cmd, p)
	cmd.PreRun = func(*cobra.Command, []string) { nameLocalZone(p) }
}

const minutes = "2006-01-02 15:04"

// inZone shows a time in the zone that it came in.
func inZone(t time.Time) cell {
	return cell{shown: t.Format(minutes), exact: t.Format(time.RFC3339Nano)}
}

// dateFields gives CSV the period of a row, and a table its start if the rows are steps.
func dateFields(d api.Dates, stepped bool) []field {
	fields := []field{{"", "from", inZone(d.From)}, {"", "to", inZone(d.To)}, {"", "timezone", text(d.Timezone)}}
	if stepped {
		fields[0].title = "FROM"
	}
	return fields
}

// covering heads a table with the period of its rows.
func covering[T any](s sheet, rows []T, dates func(T) api.Dates) sheet {
	if len(rows) > 0 {
		all := dates(rows[0])
		for _, row := range rows {
			d := dates(row)
			all.From, all.To = slices.MinFunc([]time.Time{all.From, d.From}, time.Time.Compare), slices.MaxFunc([]time.Time{all.To, d.To}, time.Time.Compare)
		}
		s.heading = fmt.Sprintf("From %s to %s, %s", all.From.Format(time.DateTime), all.To.Format(time.DateTime), all.Timezone)
	}
	return s
}
