package cli

import (
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATableFitsItsTerminal(t *testing.T) {
	s := list([]string{"短い", strings.Repeat("長", 40), "\x1b[2J"}, func(name string) []field {
		return []field{{"N", "", plain(len(name))}, {"NAME", "", text(name)}, {"STATE", "", text("failed")}, {"PEAK MEMORY", "", size(1 << 30)}}
	})
	draw := func(on screen) (table, notes string) {
		var out, errs strings.Builder
		require.NoError(t, s.writeTable(&out, on, &errs))
		return out.String(), errs.String()
	}
	piped, _ := draw(screen{})
	assert.NotContains(t, piped, "\x1b")
	assert.Contains(t, piped, "\n  6  短い  ", "numbers are set to the right")

	for width, dropped := range map[int]string{60: "", 35: "PEAK MEMORY"} {
		table, notes := draw(screen{width: width})
		for line := range strings.Lines(table) {
			assert.LessOrEqual(t, uniseg.StringWidth(line), width)
		}
		assert.Contains(t, table, "長…")
		assert.Equal(t, dropped != "", strings.Contains(notes, "Too narrow for "+dropped))
	}
	coloured, _ := draw(screen{colour: true})
	assert.Contains(t, coloured, "\x1b[33mfailed\x1b[0m")
}

func TestPrintedJSONGivesATerminalNoControlCharacter(t *testing.T) {
	var out strings.Builder
	require.NoError(t, writeIndented(&out, []byte("[\"\u009b2J 40°\"]")))
	assert.Equal(t, "[\n  \"\\u009b2J 40°\"\n]\n", out.String())
}

func TestASparklineDrawsGapsAsGaps(t *testing.T) {
	lines := sparklines([]trend{{"CPU", []*float64{new(0.0), nil, new(0.5)}, percent, 1}, {"GPU", []*float64{nil}, percent, 1}}, 80)
	require.Len(t, lines, 1)
	assert.Equal(t, "▁ ▅  0% to 50%", lines[0].shown)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				check(sub)
			}
		}
	}
	check(Command())
}
