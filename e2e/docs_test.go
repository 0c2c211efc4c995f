package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/cli"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
)

// shownCommands returns the arguments of each fleetload command in a page's shell blocks.
func shownCommands(t *testing.T, page string) (commands [][]string) {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	command := regexp.MustCompile(`(?m)(?:^|\$ |\| |sudo |\$\()fleetload ([^#|><)\n;&]*)`)
	for _, block := range regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		for _, found := range command.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
			commands = append(commands, strings.Fields(found[1]))
		}
	}
	return commands
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	return append(pages, "../README.md")
}

func TestTheManualShowsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	shown := 0
	for _, page := range manualPages(t) {
		for _, args := range shownCommands(t, page) {
			cmd, rest, err := cli.Command().Find(args)
			require.NoError(t, err, "%s: %q", page, args)
			assert.NoError(t, cmd.ParseFlags(rest), "%s: %q", page, args)
			shown++
		}
	}
	assert.Greater(t, shown, 30)
}

func TestTheManualsLinksLeadToItsFiles(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]*)?\)`).FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}

func TestTheREADMEsQuestionsAreAnsweredOnTheDemo(t *testing.T) {
	t.Parallel()
	a, now := harness.Serve(t, "--config", "sim/settings.yaml"), time.Now()
	demo, err := sim.StartDemo(a.Admin, 12, now.Add(-26*time.Hour))
	require.NoError(t, err)
	defer demo.Close()
	require.NoError(t, demo.Skip(t.Context(), now.Add(-3*time.Hour)))
	require.NoError(t, demo.Replay(t.Context(), now, 5*time.Minute))
	questions := shownCommands(t, "../README.md")
	require.NotEmpty(t, questions)
	for _, args := range questions {
		assert.Greater(t, strings.Count(harness.Output(t, a.Command(args...)), "\n"), 1, "%q has rows", args)
	}
}
