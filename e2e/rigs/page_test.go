//go:build e2e

package rigs_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func pageURL(a *harness.Aggregator, fragment string) string {
	return "http://" + a.Admin.HTTP + "/#" + fragment
}

func signedIn(t *testing.T, a *harness.Aggregator) *rigs.Browser {
	t.Helper()
	b := rigs.StartBrowser(t)
	b.Open(pageURL(a, "token="+a.Token("reader").Encode()))
	b.AwaitView()
	return b
}

func countOf(b *rigs.Browser, selector string) int {
	return rigs.Evaluate[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func TestPageShowsEveryView(t *testing.T) {
	a := harness.Serve(t, "--config", "../sim/settings.yaml")
	now := time.Now()
	demo, err := sim.StartDemo(a.Admin, 25, now.Add(-8*time.Hour))
	require.NoError(t, err)
	defer demo.Close()
	demo.Off = func(node int, at time.Time) bool { return node == 2 && now.Sub(at).Truncate(time.Hour) == 3*time.Hour }
	require.NoError(t, demo.Replay(t.Context(), now, 4*time.Minute))
	b := signedIn(t, a)
	require.Equal(t, pageURL(a, "/fleet"), rigs.Evaluate[string](b, "location.href"), "the token has left the URL")

	// Each view is reached by a link of the one before.
	for _, view := range []struct{ link, shows string }{
		{`.name a[href$="sim-00002"]`, "GPU 7"},
		{`nav a[href="#/queues"]`, "root over time"},
		{`.branch[href$="language"]`, "root.research.language over time"},
		{`nav a[href="#/jobs"]`, "chat-server"},
		{`tr:last-child a.id`, "Requested against used"},
		{`nav a[href="#/usage"]`, "Idle ranking"},
		{`a[href*="by=team"]`, "sim-platform"},
		{`nav a[href="#/pools"]`, "GPU runs out first"},
		{`nav a[href="#/pipelines"]`, "Should ask for"},
		{`a[href*="embed-documents"]`, "--cpus-per-task"},
		{`nav a[href="#/fleet"]`, "200 GPUs reporting"},
		{`.pager a[href]`, "25–25 of 25 nodes"},
	} {
		b.Do(chromedp.EmulateViewport(1360, 900), chromedp.Click(chromedp.CSS(view.link)))
		b.AwaitText(view.shows)
		b.AwaitView()
		assert.NotRegexp(t, `NaN|undefined|null|Infinity|\[object`, rigs.Evaluate[string](b, "document.body.innerText"), view.link)
		assert.Zero(t, countOf(b, `path[d*="NaN"]`), view.link)
		b.Do(chromedp.EmulateViewport(360, 740))
		b.Await("innerWidth === 360 && document.documentElement.scrollWidth <= 360")
	}
	b.Do(chromedp.EmulateViewport(1360, 900))

	// The grid agrees with the status, and every GPU on it has a history.
	b.Open(pageURL(a, "/fleet?state=held-idle"))
	b.Await(`document.querySelector(".cell svg")`)
	assert.Equal(t, harness.Call(a, api.GetStatus, api.None{}).GPUsHeldIdle, countOf(b, ".cell.held-idle"))
	assert.Equal(t, countOf(b, ".cell"), countOf(b, ".cell svg"))

	// A gap breaks the line, and the keyboard reads values.
	b.Open(pageURL(a, "/fleet/sim-00002"))
	b.Await(`document.querySelector("#panel-load .line.busy")`)
	assert.Equal(t, 2, strings.Count(rigs.Evaluate[string](b, `document.querySelector("#panel-load .line.busy").getAttribute("d")`), "M"))
	b.Do(chromedp.Focus(chromedp.CSS("#panel-load time-chart")), chromedp.KeyEvent(kb.Home+kb.ArrowRight))
	assert.Regexp(t, `Mean\s+\d+%`, rigs.Evaluate[string](b, `document.querySelector(".readout").innerText`))

	// A period in the URL gives the command line's CSV.
	from, to := now.Add(-6*time.Hour).Format(time.RFC3339), now.Add(-time.Hour).Format(time.RFC3339)
	b.Open(pageURL(a, "/usage?"+url.Values{"by": {"user"}, "from": {from}, "to": {to}}.Encode()))
	b.AwaitView()
	b.Do(chromedp.Click(chromedp.CSS(".card:has(#panel-report) button")))
	zone := rigs.Evaluate[string](b, "Intl.DateTimeFormat().resolvedOptions().timeZone")
	csv := harness.Output(t, a.Command("usage", "--by", "user", "--from", from, "--to", to, "--timezone", zone, "--format", "csv"))
	require.Contains(t, csv, "sim-user-01")
	assert.Equal(t, csv, b.Download("fleetload-usage.csv"))

	assert.Empty(t, b.Console())
}

func TestPageFollowsANewSite(t *testing.T) {
	a := harness.Serve(t)
	b := signedIn(t, a)
	for _, view := range []string{"queues", "jobs", "usage", "pools", "pipelines", "fleet"} {
		b.Open(pageURL(a, "/"+view))
		b.AwaitView()
	}
	b.AwaitText("fleetload-agent join")

	harness.Start(t, a.AgentCommand("--name", "first", "--interval", "200ms"))
	b.Await(`document.querySelector(".name a")?.innerText === "first" && !document.querySelector(".welcome")`)
	b.Do(chromedp.Click(chromedp.CSS(".name a")))
	b.AwaitText("Last heard")
	b.AwaitView()
	require.Empty(t, b.Console())

	a.Stop()
	b.AwaitText("these figures are old")
	a.Restart()
	b.Await(`!document.body.innerText.includes("these figures are old")`)
}

func TestPageSignsInAndOut(t *testing.T) {
	a, b := harness.Serve(t), rigs.StartBrowser(t)
	paste := func(text string) { b.Do(chromedp.SendKeys(chromedp.CSS("input[name=token]"), text+kb.Enter)) }
	b.Open(pageURL(a, "/usage?since=7d"))
	paste("fl1_mistyped")
	b.AwaitText("make one with")
	assert.Contains(t, fmt.Sprint(b.Console()), "401", "the other tests would see an error in the console")
	paste(a.Token("agent").Encode())
	b.AwaitText("needs a token with the role reader")

	reader := harness.Call(a, api.CreateToken, api.TokenInput{Role: "reader"})
	paste(" " + reader.Token[:20] + " " + reader.Token[20:])
	b.AwaitView()
	assert.Equal(t, "7 d", rigs.Evaluate[string](b, `document.querySelector(".heading [aria-current]").innerText`), "the link's view is kept")

	b.Do(chromedp.Click(`//button[text()="Sign out"]`))
	assert.Zero(t, rigs.Evaluate[int](b, "localStorage.length"))

	paste(reader.Token)
	b.AwaitView()
	harness.Output(t, a.Command("token", "revoke", reader.ID))
	b.AwaitText("Paste a reader token")
}

func TestPageListsAnArraysTasksAndNamesSettingsThatMatchNothing(t *testing.T) {
	settings := filepath.Join(t.TempDir(), "fleetload.yaml")
	require.NoError(t, os.WriteFile(settings, []byte("teams: [{name: vision, users: [misspelt]}]"), 0o600))
	a := harness.Serve(t, "--config", settings)
	for _, task := range []string{"7_1", "7_2"} {
		harness.Call(a, api.SendRecords, record.Batch{Allocations: []record.Allocation{{
			ID: task, User: "ada", Started: time.Now().Add(-time.Hour), Resources: resource.Vector{resource.GPU: resource.Milli},
		}}})
	}
	b := signedIn(t, a)
	b.Open(pageURL(a, "/jobs/7"))
	b.Await(`document.querySelectorAll("#panel-jobs a.id").length === 2`)
	b.Open(pageURL(a, "/usage"))
	b.AwaitText("misspelt")
}

func TestPageKeepsNamesAsText(t *testing.T) {
	const name = `<b id="bold">R&D</b> 100% #1?/x`
	a := harness.Serve(t)
	b := signedIn(t, a)
	b.Open(pageURL(a, "/jobs"))
	b.AwaitText("No job matches")

	harness.Call(a, api.SendRecords, record.Batch{Allocations: []record.Allocation{{
		ID: name, Name: name, User: name, Pipeline: name, Started: time.Now().Add(-time.Hour), Resources: resource.Vector{resource.GPU: resource.Milli},
	}}})
	b.AwaitText(name)
	for _, step := range []struct{ link, shows string }{{"a.id", "Job " + name}, {"#panel-advice a", "Skylines and plan"}, {`nav a[href="#/usage"]`, "By queue"}, {`a[href*="by=user"]`, name}} {
		b.Do(chromedp.Click(chromedp.CSS(step.link)))
		b.AwaitText(step.shows)
		b.AwaitView()
		assert.Zero(t, countOf(b, "#bold"))
	}
	assert.Empty(t, b.Console())
}
