package slurm

import (
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// The command that the messages suggest.
const goodExport = "`sacct -aDP -S 2026-01-01 -o JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State," +
	"Submit,Start,End,Elapsed,Suspended,Timelimit,AllocTRES,ReqTRES,NodeList,TotalCPU,MaxRSS,TRESUsageInTot,JobName`"

// header is the layout of sacct's lines.
type header struct {
	delimiter string
	columns   []column
}

var (
	firstDelimiter = regexp.MustCompile(`^[\s"]*\w+"? *([^\w\s"]+|\t| )`)
	columnSyntax   = regexp.MustCompile(`^([A-Za-z]\w*)?$`)
)

// parseHeader returns false for a line that is not a header.
func parseHeader(line string) (h header, ok bool) {
	match := firstDelimiter.FindStringSubmatch(line)
	if match == nil {
		return h, false
	}
	h.delimiter = match[1]
	for _, name := range h.split(line, nil) {
		if name = strings.TrimSpace(name); !columnSyntax.MatchString(name) {
			return h, false
		}
		h.columns = append(h.columns, columnNamed(name))
	}
	return h, h.has(jobID, jobIDRaw)
}

func (h *header) has(oneOf ...column) bool { return h.count(oneOf...) > 0 }

func (h *header) count(among ...column) (n int) {
	for _, c := range among {
		if slices.Contains(h.columns, c) {
			n++
		}
	}
	return n
}

// check refuses a layout that cannot say who held what for how long.
func (h *header) check() error {
	times := 0
	for _, present := range []bool{h.has(start), h.has(end), h.has(elapsed, elapsedRaw)} {
		if present {
			times++
		}
	}
	switch {
	case h.delimiter == " ":
		return errors.New("the columns are padded with spaces, which cuts long values short: export with -P, as in " + goodExport)
	case !h.has(jobID): // Nothing in such a row leads from a task's raw id to the one that a source or another export gives it.
		return errors.New("the header needs JobID beside JobIDRaw, or an array's tasks would count again under their other ids: export with " +
			goodExport + ", or if this file is all that will be loaded of its jobs, rename the column to JobID")
	case times < 2:
		return errors.New("the header needs two of Start, End and Elapsed: export with " + goodExport)
	case !h.has(allocTRES, reqTRES, allocCPUS, reqCPUS):
		return errors.New("the header needs AllocTRES, or at least NCPUS: export with " + goodExport)
	default:
		return nil
	}
}

// split appends a line's fields to a list. Quotes count only where a spreadsheet may have put them.
func (h *header) split(line string, fields []string) []string {
	if len(h.delimiter) == 1 && strings.Contains(line, `"`) && (line[0] == '"' || strings.ContainsAny(h.delimiter, ",;\t")) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma = rune(h.delimiter[0])
		if quoted, err := reader.Read(); err == nil {
			return append(fields, quoted...)
		}
	}
	return slices.AppendSeq(fields, strings.SplitSeq(line, h.delimiter))
}

// fill puts a line's fields, of which there are enough, in their columns.
//
// A delimiter in a job's name or a comment makes extra fields. Each column is then
// shifted by the extras before it, and the shift can grow only across free text. The line
// is read if the least and the greatest shifts that give plausible values agree.
func (h *header) fill(r *row, fields []string) error {
	extra := len(fields) - len(h.columns)
	if extra == 0 {
		for i, c := range h.columns {
			if c >= 0 {
				r[c] = strings.TrimSpace(fields[i])
			}
		}
		return nil
	}
	least, okLeast := h.shifts(fields, 0, 1)
	most, okMost := h.shifts(fields, extra, -1)
	if !okLeast || !okMost || h.delimiter == "," { // Slurm's own lists have commas.
		return errors.New("it has more fields than the header: export with " + goodExport)
	}
	for i, c := range h.columns {
		switch {
		case c == jobName:
			r[c] = strings.Join(fields[i+least[i]:i+most[i+1]+1], h.delimiter)
		case c < 0:
		case fields[i+least[i]] != fields[i+most[i]]:
			return errors.New("a name or a comment holds the delimiter, so " + columnNames[c] +
				" cannot be told from it: export with JobName as the last column and no comments, or with --delimiter '|~|'")
		default:
			r[c] = strings.TrimSpace(fields[i+least[i]])
		}
	}
	return nil
}

// shifts returns the shift at the start of each column and at the line's end. It works
// from one end of the line, where the shift is known, and changes it as little as it can.
func (h *header) shifts(fields []string, shift, direction int) ([]int, bool) {
	type stretch struct{ from, to int } // Of columns without free text. A free column lies between each two.
	stretches := []stretch{{}}
	for i, c := range h.columns {
		if stretches[len(stretches)-1].to = i + 1; c.free() {
			stretches[len(stretches)-1].to = i
			stretches = append(stretches, stretch{i + 1, i + 1})
		}
	}
	if direction < 0 {
		slices.Reverse(stretches)
	}
	extra, shifts := len(fields)-len(h.columns), make([]int, len(h.columns)+1)
	for _, s := range stretches {
		for ; ; shift += direction {
			if shift < 0 || shift > extra {
				return nil, false
			}
			fits := (s.from > 0 || shift == 0) && (s.to < len(h.columns) || shift == extra)
			for i := s.from; i < s.to && fits; i++ {
				fits = h.columns[i].admits(strings.TrimSpace(fields[i+shift]))
			}
			if fits {
				break
			}
		}
		for i := s.from; i <= s.to; i++ {
			shifts[i] = shift
		}
	}
	return shifts, true
}
