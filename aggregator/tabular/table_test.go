package tabular_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetload/fleetload/aggregator/tabular"
)

const clean = "node,note,gpu_memory\nzoë,,0.5\nn2,\"a,b\",1.125\n"

type sample struct {
	node, note string
	memory     float64
}

func read(file io.Reader) (samples []sample, err error) {
	text, err := tabular.Text(file)
	if err != nil {
		return nil, err
	}
	table, err := tabular.Open(text, "node", "note", "gpu_memory")
	if err != nil {
		return nil, err
	}
	for {
		row, err := table.Next()
		if errors.Is(err, io.EOF) {
			return samples, nil
		} else if err != nil {
			return nil, err
		}
		memory, err := table.Float(row.Cells[table.Column("gpu_memory")])
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample{row.Cells[table.Column("node")], row.Cells[table.Column("note")], memory})
	}
}

func zipped(t *testing.T, text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return file.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"clean":          clean,
		"marked":         "\uFEFF" + clean,
		"UTF-16":         utf16,
		"gzip":           zipped(t, utf16),
		"Windows":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"Mac":            strings.ReplaceAll(clean, "\n", "\r"),
		"decimal commas": "node;note;gpu_memory\nzoë;;0,5\nn2;a,b;1,125",
		"tabs":           "node\tnote\tgpu_memory\nzoë\t\t0.5\nn2\ta,b\t1.125\n",
		"pipes":          "node|note|gpu_memory|\nzoë||0.5|\nn2|a,b|1.125|\n",
		"hint":           "sep=~\nnode~note~gpu_memory\nzoë~~0.5\nn2~a,b~1.125\n",
		"title":          "The \"big\" node; a report,,\n\n# Exported today\n" + clean + ",,\n  \n# The end\n",
		"typed":          "GPU Memory , Extra, NODE, Note\n0.5, x, zoë ,\n\n1.125, y, n2, \"a,b\"\n",
		"joined":         "node,note,gpu_memory\nzoë,,0.5\n\uFEFFnode,note,gpu_memory\nn2,\"a,b\",1.125\n",
	} {
		got, err := read(iotest.OneByteReader(strings.NewReader(file)))
		require.NoError(t, err, name)
		assert.Equal(t, []sample{{"zoë", "", 0.5}, {"n2", "a,b", 1.125}}, got, name)
	}
}

func TestDoubtfulFilesAreRefusedWithTheCause(t *testing.T) {
	long := zipped(t, clean+strings.Repeat("n3,,1\n", 50_000))
	for want, file := range map[string]string{
		"the file is empty":                      " \n",
		"a workbook":                             "PK\x03\x04\x00",
		"not text":                               "n\x00o\x00",
		"damaged or cut short":                   long[:len(long)-9],
		"no header in the first 100 rows":        "zoë,,0.5\n",
		"row 2: the header has no column note":   "Report\nnode,gpu_memory\n",
		`row 1: two columns are called "Node"`:   "node,note,gpu_memory,Node\n",
		"row 1: the header is too long":          "node,note,gpu_memory" + strings.Repeat(",x", tabular.MaxColumns),
		"row 6: it has 4 cells":                  "Report\r\n" + clean + "\nn3,,0,5\n",
		"row 4: it has only 2 of the header's 3": clean + "n3,x",
		"row 4: a quotation mark":                clean + "n3,\"x,1\nn4,,1\n",
		"row 4: it is longer than the limit":     clean + "n3,\"x,1\n" + strings.Repeat("n4,,1\n", 1<<20),
		"row 4: the text is not UTF-8":           clean + "zo\xeb,,1\n",
		"write 1125 or 1.1250":                   "node;note;gpu_memory\nn1;;0,5\nn2;;1.125",
	} {
		_, err := read(strings.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(clean)
	f.Add("sep=;\rnode;note;gpu_memory\r\"a\";;1.234,5\r")
	f.Fuzz(func(t *testing.T, file string) {
		whole, err := read(strings.NewReader(file))
		piecemeal, again := read(iotest.OneByteReader(strings.NewReader(file)))
		assert.Equal(t, whole, piecemeal)
		assert.Equal(t, err == nil, again == nil)
	})
}
