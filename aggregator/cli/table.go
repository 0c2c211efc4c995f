package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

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

func styleOf(title, text string) string {
	switch title = strings.ToLower(title); {
	case text == unknown.shown:
		return dim
	case title == "problem" || (title == "status" || title == "state") && troubled.MatchString(text):
		return yellow
	default:
		return ""
	}
}

// column is one column of a table, with its title first.
type column struct {
	cells   []string
	width   int
	numeric bool // It is set to the right, and never cut short.
}

const gap = 2

func (s sheet) columns() (columns []*column) {
	for i, f := range s.blank {
		if f.title == "" {
			continue
		}
		c := &column{cells: []string{f.title}, numeric: true}
		for _, row := range s.rows {
			shown := program.Printable(row[i].shown)
			c.cells, c.numeric = append(c.cells, shown), c.numeric && (shown == unknown.shown || row[i].numeric)
		}
		for _, text := range c.cells {
			c.width = max(c.width, uniseg.StringWidth(text))
		}
		columns = append(columns, c)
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
			columns, dropped = columns[:last], slices.Insert(dropped, 0, columns[last].cells[0])
		}
	}
	return columns, dropped
}

// shorten cuts text to a width, and returns how much of that is left over.
func shorten(text string, width int) (_ string, spare int) {
	if own := uniseg.StringWidth(text); own <= width {
		return text, width - own
	}
	for letters := uniseg.NewGraphemes(text); letters.Next(); width -= letters.Width() {
		if letters.Width() >= width {
			end, _ := letters.Positions()
			return text[:end] + "…", width - 1
		}
	}
	return text, width
}

func (s screen) writeGrid(w io.Writer, columns []*column) {
	for row := range columns[0].cells {
		var line strings.Builder
		for _, c := range columns {
			text, spare := shorten(c.cells[row], c.width)
			style, before := bold, 0
			if row > 0 {
				style = styleOf(c.cells[0], text)
			}
			if c.numeric {
				before = spare
			}
			line.WriteString(strings.Repeat(" ", before) + s.paint(text, style) + strings.Repeat(" ", spare-before+gap))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

func (s screen) writeList(w io.Writer, fields []field) {
	var width int
	for _, f := range fields {
		width = max(width, len(f.title))
	}
	for _, f := range fields {
		if shown := program.Printable(f.shown); f.title != "" {
			fmt.Fprintln(w, s.paint(fmt.Sprintf("%-*s", width+gap, f.title), bold)+s.paint(shown, styleOf(f.title, shown)))
		}
	}
}

func (s sheet) writeTable(out io.Writer, on screen, notes io.Writer) error {
	w := bufio.NewWriter(out)
	if s.heading != "" {
		fmt.Fprintln(w, program.Printable(s.heading))
	}
	switch {
	case s.alone != "":
		fmt.Fprintln(w, s.alone)
	case s.upright:
		on.writeList(w, s.rows[0])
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
	for _, note := range s.notes {
		fmt.Fprintln(notes, program.Printable(note))
	}
	return nil
}
