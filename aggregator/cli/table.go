package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/program"
)

// screen is where a table goes. The zero value is a file or a pipe: as wide as need be, and with no colour.
type screen struct {
	width  int
	colour bool
}

func screenOf(out io.Writer) screen {
	file, ok := out.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return screen{}
	}
	width, _, _ := term.GetSize(int(file.Fd())) // Failing, it is 0.
	return screen{width, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// The styles, as ANSI codes. Trouble is told by yellow, never by red against green.
const bold, dim, yellow = "1", "2", "33"

func (s screen) paint(text, style string) string {
	if !s.colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

var troubled = regexp.MustCompile(`\b(silent|clash|down|drained|failed|killed|preempted|lost|stuck|unknown|incomplete|expired)\b`)

func (s screen) styleOf(title, text string) string {
	if !s.colour {
		return ""
	}
	switch is := func(name string) bool { return strings.EqualFold(title, name) }; {
	case text == unknown.shown:
		return dim
	case is("problem") || (is("status") || is("state")) && troubled.MatchString(text):
		return yellow
	default:
		return ""
	}
}

// column is one column of a table, with its title first.
type column struct {
	cells   []entry
	width   int
	numeric bool // It is set to the right, and never cut short.
}

// entry is a cell as a terminal may be given it.
type entry struct {
	text    string
	width   int32
	numeric bool
}

func entryOf(c cell) entry {
	e := entry{c.shown, int32(len(c.shown)), c.numeric || c.shown == unknown.shown}
	// Measuring Unicode is slow, and most cells have none.
	if strings.ContainsFunc(e.text, func(r rune) bool { return r < ' ' || r > '~' }) {
		e.text = program.Printable(e.text)
		e.width = int32(uniseg.StringWidth(e.text))
	}
	return e
}

const gap = 2

func (s sheet) columns() (columns []*column) {
	var shown []int
	for i, f := range s.blank {
		if f.title != "" {
			c := &column{cells: make([]entry, 1+s.rows), numeric: true}
			c.cells[0] = entryOf(cell{shown: f.title, numeric: true})
			columns, shown = append(columns, c), append(shown, i)
		}
	}
	parallel.Each(s.rows, func(row int) {
		fields := s.row(row)
		for i, c := range columns {
			c.cells[1+row] = entryOf(fields[shown[i]].cell)
		}
	})
	for _, c := range columns {
		for _, e := range c.cells {
			c.width, c.numeric = max(c.width, int(e.width)), c.numeric && e.numeric
		}
	}
	return columns
}

// fit narrows the widest columns of text, and then leaves out the last, until the rest fit. It returns the titles left out.
func (s screen) fit(columns []*column) (kept []*column, dropped []string) {
	const narrowest = 19 // A date and a time.
	for s.width > 0 && len(columns) > 1 {
		total, widest := -gap, &column{width: narrowest}
		for i, c := range columns {
			if total += c.width + gap; !c.numeric && c.width > widest.width && (i > 0 || c.width > s.width/2) {
				widest = c
			}
		}
		switch last := len(columns) - 1; {
		case total <= s.width:
			return columns, dropped
		case widest.cells != nil:
			widest.width--
		default:
			columns, dropped = columns[:last], slices.Insert(dropped, 0, columns[last].cells[0].text)
		}
	}
	return columns, dropped
}

// shorten cuts an entry to a width, and returns how much of that is left over.
func (e entry) shorten(width int) (_ string, spare int) {
	if int(e.width) <= width {
		return e.text, width - int(e.width)
	}
	for letters := uniseg.NewGraphemes(e.text); letters.Next(); width -= letters.Width() {
		if letters.Width() >= width {
			end, _ := letters.Positions()
			return e.text[:end] + "…", width - 1
		}
	}
	return e.text, width
}

func (s screen) writeGrid(w *bufio.Writer, columns []*column) {
	for row := range columns[0].cells {
		line := w.AvailableBuffer()
		for _, c := range columns {
			text, spare := c.cells[row].shorten(c.width)
			style, before := bold, 0
			if row > 0 {
				style = s.styleOf(c.cells[0].text, text)
			}
			if c.numeric {
				before = spare
			}
			line = append(line, strings.Repeat(" ", before)...)
			line = append(line, s.paint(text, style)...)
			line = append(line, strings.Repeat(" ", spare-before+gap)...)
		}
		_, _ = w.Write(append(bytes.TrimRight(line, " "), '\n')) // The writer keeps its error.
	}
}

func (s screen) writeList(w io.Writer, fields []field) {
	var width int
	for _, f := range fields {
		width = max(width, len(f.title))
	}
	for _, f := range fields {
		if shown := program.Printable(f.shown); f.title != "" {
			fmt.Fprintln(w, s.paint(fmt.Sprintf("%-*s", width+gap, f.title), bold)+s.paint(shown, s.styleOf(f.title, shown)))
		}
	}
}

func buffered(out io.Writer) *bufio.Writer { return bufio.NewWriterSize(out, 64<<10) }

func (s sheet) writeTable(out io.Writer, on screen, notes io.Writer) error {
	w := buffered(out)
	if s.heading != "" {
		fmt.Fprintln(w, program.Printable(s.heading))
	}
	switch {
	case s.alone != "":
		fmt.Fprintln(w, s.alone)
	case s.upright:
		on.writeList(w, s.row(0))
	default:
		columns, dropped := on.fit(s.columns())
		if on.writeGrid(w, columns); len(dropped) > 0 {
			s.notes = append(s.notes, "Too narrow for "+strings.Join(dropped, ", ")+": widen the terminal, or use --format csv.")
		}
	}
	if len(s.trends) > 0 {
		fmt.Fprintln(w)
		on.writeList(w, sparklines(s.trends, cmp.Or(on.width, 100)))
	}
	if err := w.Flush(); err != nil {
		return err
	}
	writeNotes(notes, s.notes)
	return nil
}

func writeNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(w, program.Printable(note))
	}
}
