package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// cell is a value for people to read, and exactly, in base units, for programs.
type cell struct {
	shown, exact string
	numeric      bool
}

var unknown = cell{shown: "-"}

func text(s string) cell { return cell{shown: cmp.Or(s, unknown.shown), exact: s} }

func (c cell) shownAs(shown string) cell { return cell{shown, c.exact, c.numeric} }

type number interface{ int | int64 | uint64 | float64 }

func exactly[N number](n N) string {
	if whole := int64(n); N(whole) == n && whole >= 0 {
		return strconv.FormatInt(whole, 10) // Most are, and this is faster.
	}
	if f, ok := any(n).(float64); ok {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return fmt.Sprint(n)
}

// plain shows a number to at most two places.
func plain[N number](n N) cell {
	exact := exactly(n)
	if _, places, _ := strings.Cut(exact, "."); len(places) > 2 {
		return cell{exactly(math.Round(100*float64(n)) / 100), exact, true}
	}
	return cell{exact, exact, true}
}

// inUnit shows a number as so many of a unit.
func inUnit[N number](n N, scale float64, places int, unit string) cell {
	shown := strconv.AppendFloat(make([]byte, 0, 32), float64(n)*scale, 'f', places, 64)
	return cell{string(append(shown, unit...)), exactly(n), true}
}

func percent(ratio float64) cell { return inUnit(ratio, 100, 0, "%") }

func size[N number](bytes N) cell {
	const mib, gib = 1 << 20, 1 << 30
	if f := float64(bytes); f != 0 && -gib < f && f < gib {
		return inUnit(bytes, 1.0/mib, 1, " MiB")
	}
	return inUnit(bytes, 1.0/gib, 1, " GiB")
}

func moment(t time.Time) cell {
	if t.IsZero() {
		return unknown
	}
	return cell{shown: t.Local().Format(time.DateTime), exact: t.UTC().Format(time.RFC3339Nano)}
}

// maybe formats a value that may be unknown.
func maybe[T any](v *T, format func(T) cell) cell {
	if v == nil {
		return unknown
	}
	return format(*v)
}

func amount(v resource.Vector, name resource.Name) cell {
	n, ok := v[name]
	switch {
	case !ok:
		return unknown
	case name.InBytes():
		return size(n)
	default:
		return plain(float64(n) / resource.Milli)
	}
}

var dimensionTitles = [load.Dimensions]string{"CPU", "MEMORY", "DISK", "GPU", "GPU MEM"}

func valueOf(l *load.Load) load.Load {
	if l == nil {
		return load.Load{}
	}
	return *l
}

func ratio(l load.Load, d load.Dimension) cell {
	if r, ok := l.Get(d); ok {
		return percent(r)
	}
	return unknown
}

// loadFields gives a column for each dimension, with its names after the prefixes.
func loadFields(l load.Load, title, key string) []field {
	fields := make([]field, load.Dimensions)
	for d := range load.Dimensions {
		fields[d] = field{title + dimensionTitles[d], key + string(d.Resource()), ratio(l, d)}
	}
	return fields
}

// vectorFields gives a CSV column for each standard resource and some custom ones, and one table column for them all.
func vectorFields(v resource.Vector, title, key string, custom ...resource.Name) []field {
	fields := make([]field, 0, len(standard)+len(custom)+1)
	for _, name := range slices.Concat(standard, custom) {
		fields = append(fields, field{"", key + "_" + string(name), amount(v, name)})
	}
	if title == "" {
		return fields
	}
	return append(fields, field{title, "", vectorSummary(v)})
}

var standard = []resource.Name{resource.CPU, resource.Memory, resource.Disk, resource.GPU, resource.GPUMemory}

func vectorSummary(v resource.Vector) cell {
	if len(v) == 0 {
		return unknown
	}
	var parts []string
	for _, name := range slices.Concat(standard, customOf(v)) {
		if v[name] != 0 {
			parts = append(parts, amount(v, name).shown+" "+string(name))
		}
	}
	return cell{shown: cmp.Or(strings.Join(parts, ", "), "none")}
}

// customResources returns, sorted, those that any of the rows has.
func customResources[T any](rows []T, vector func(T) resource.Vector) []resource.Name {
	all := resource.Vector{}
	for _, row := range rows {
		maps.Copy(all, vector(row))
	}
	return customOf(all)
}

func customOf(v resource.Vector) []resource.Name {
	return slices.DeleteFunc(v.Names(), func(name resource.Name) bool { return slices.Contains(standard, name) })
}

// length shows a number of seconds in its two largest units.
func length(seconds float64) cell {
	shown := fmt.Sprintf("%.0fs", seconds)
	switch s := int64(math.Round(seconds)); {
	case s >= 24*3600:
		shown = fmt.Sprintf("%dd %dh", s/(24*3600), s/3600%24)
	case s >= 3600:
		shown = fmt.Sprintf("%dh %dm", s/3600, s/60%60)
	case s >= 60:
		shown = fmt.Sprintf("%dm %ds", s/60, s%60)
	}
	return plain(seconds).shownAs(shown)
}

// outOf shows a part and its whole in one table cell.
func outOf(part, whole cell) cell {
	if part == unknown && whole == unknown {
		return unknown
	}
	return cell{shown: part.shown + " / " + whole.shown, numeric: true}
}
