package program_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/program"
)

type settings struct {
	name     string
	interval program.Duration
	size     program.Size
	labels   program.Pairs
}

func load(t *testing.T, file string, args ...string) (settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))

	s := settings{labels: program.Pairs{}}
	cmd := &cobra.Command{SilenceErrors: true, SilenceUsage: true, Run: func(*cobra.Command, []string) {}}
	cmd.Flags().StringVar(&s.name, "name", "", "")
	cmd.Flags().Var(&s.interval, "interval", "")
	cmd.Flags().Var(&s.size, "spool-size", "")
	cmd.Flags().Var(s.labels, "label", "")
	program.Configurable(cmd, nil)
	cmd.SetArgs(append(args, "--config", path))
	err := cmd.Execute()
	return s, err
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Setenv("FLEETLOAD_NAME", "variable")
	t.Setenv("FLEETLOAD_INTERVAL", "1d2h")
	s, err := load(t, "name: file\ninterval: 3s\nSpool_Size: 2 MiB\nlabels: {rack: 07, type: file}\n",
		"--name", "flag", "--label", "type=a,b")
	require.NoError(t, err)
	assert.Equal(t, settings{
		name: "flag", interval: program.Duration(26 * time.Hour), size: 2 << 20,
		labels: program.Pairs{"rack": "07", "type": "a,b"},
	}, s)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, file := range []string{
		"\uFEFFname: n1\r\n", "# comment\n---\nname: 'n1'\nlabels:\n\n---\n", "\xff\xfen\x00a\x00m\x00e\x00:\x00 \x00n\x001\x00",
	} {
		s, err := load(t, file)
		require.NoError(t, err)
		assert.Equal(t, "n1", s.name)
	}
}

func TestMistakesNameThePlaceAndTheFix(t *testing.T) {
	for file, want := range map[string]string{
		"name: a\nintervall: 1s": `f.yaml:2: unknown setting "intervall": the settings are interval, label, name, spool-size`,
		"\n\ninterval: 10":       `f.yaml:3: interval: "10" is not a duration: write a number and a unit`,
		"spool-size: 1,5GiB":     `f.yaml:1: spool-size: "1,5GiB" is not a size`,
		"name: a\nname: b":       "f.yaml:2: name is already set on line 1",
		"name: [a, b]":           "f.yaml:1: name: give one value",
		"labels: {a b: c}":       `f.yaml:1: label: "a b=c" is not KEY=VALUE`,
		"labels:\n\ta: b":        "line 2: found character that cannot start any token; write only",
		"name=a":                 "f.yaml:1: write each setting as `name: value`",
	} {
		_, err := load(t, file)
		require.ErrorContains(t, err, want)
	}
	t.Setenv("FLEETLOAD_INTERVAL", "-1s")
	_, err := load(t, "")
	require.ErrorContains(t, err, `FLEETLOAD_INTERVAL: "-1s" is not a duration`)
}

func TestMistakesInASectionNameTheirOwnLineAndTheKeysThere(t *testing.T) {
	type policy struct {
		WarmUp *program.Duration `yaml:"warm_up"`
	}
	var pools []struct {
		Name   string
		Nodes  struct{ Min, Max int }
		Tags   map[string][]string
		Policy policy `yaml:",inline"`
	}
	read := func(text string) error {
		path := filepath.Join(t.TempDir(), "f.yaml")
		require.NoError(t, os.WriteFile(path, []byte("# Pools.\npools:\n  - &first\n    name: a\n\n"+text), 0o600))
		return program.Sections{"pools": &pools}.Read(path)
	}
	for text, want := range map[string]string{
		"    node: 3":                `f.yaml:6: unknown key "node": the keys here are name, nodes, tags, warm_up`,
		"    nodes:\n      mni: 3":   `f.yaml:7: unknown key "mni": the keys here are max, min`,
		"    nodes:\n      min: few": `f.yaml:7: min: in place of "few", write a plain number`,
		"    nodes: [1, 2]":          "f.yaml:6: nodes: in place of a list, write keys and values",
		"    tags: {a: b}":           `f.yaml:6: a: in place of "b", write a list`,
		"    warm_up: 10":            `f.yaml:6: warm_up: "10" is not a duration`,
		"    name: b":                "f.yaml:6: name is already set on line 4",
		"  - <<: {nick: b}":          `f.yaml:6: unknown key "nick"`,
		"    <<: *first":             "contains itself",
	} {
		require.ErrorContains(t, read(text), want)
	}
	require.NoError(t, read("  - <<: *first\n    nodes: {min: 2}"))
	assert.Equal(t, []any{"a", 2}, []any{pools[1].Name, pools[1].Nodes.Min})
}
