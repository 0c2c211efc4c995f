package exporter

import (
	"bufio"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The text format is written here, and not by client_golang, which makes a
// message of each series and then hashes and sorts them. A large fleet has most of a million.

// labels is escaped pairs, each with a comma before it, so that labels join by +.
type labels string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// label returns one pair, or none if the value is empty, which to Prometheus is the same.
func label[T ~string](name string, value T) labels {
	if value == "" {
		return ""
	}
	return labels("," + name + `="` + escaper.Replace(strings.ToValidUTF8(string(value), "\uFFFD")) + `"`)
}

// unknown is the value of a series that is left out.
var unknown = math.NaN()

// family writes the series of one metric.
type family struct {
	w          *bufio.Writer
	name, help string
	begun      bool
}

func (f *family) add(key, more labels, value float64) {
	if math.IsNaN(value) {
		return
	}
	if !f.begun {
		f.begin()
	}
	line := append(f.w.AvailableBuffer(), f.name...)
	if line = append(append(line, key...), more...); len(line) > len(f.name) {
		line[len(f.name)] = '{' // In place of the first comma.
		line = append(line, '}')
	}
	line = append(line, ' ')
	if whole := int64(value); float64(whole) == value {
		line = strconv.AppendInt(line, whole, 10) // Most are whole, and this is faster.
	} else {
		line = strconv.AppendFloat(line, value, 'g', -1, 64)
	}
	_, _ = f.w.Write(append(line, '\n')) // The writer keeps its error.
}

func (f *family) begin() {
	kind := "gauge"
	if strings.HasSuffix(f.name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(f.w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", f.name, f.help, kind)
	f.begun = true
}
