package rigs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

// Browser is headless Chromium with one tab, and a profile of its own.
type Browser struct {
	tb        testing.TB
	ctx       context.Context
	downloads string

	mu      sync.Mutex
	console []string
}

// StartBrowser starts Chromium, which as root it installs if need be.
func StartBrowser(tb testing.TB) *Browser {
	tb.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		if os.Geteuid() != 0 {
			tb.Skip("the page's tests need chromium on the PATH, or root to install it")
		}
		functions, err := scripts.ReadFile("box.sh")
		require.NoError(tb, err)
		harness.Output(tb, exec.Command("bash", "-c", string(functions)+"install_packages chromium"))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.WindowSize(1360, 900), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &Browser{tb: tb, ctx: ctx, downloads: tb.TempDir()}
	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for m, err := range messages {
			if err == nil && m.Type != chromedp.ConsoleDebug {
				b.mu.Lock()
				b.console = append(b.console, fmt.Sprint(m.Type, ": ", m.Text, " ", m.URL))
				b.mu.Unlock()
			}
		}
	})
	tb.Cleanup(func() {
		closeTab()
		stop()
		listener.Wait()
	})
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads})
	require.NoError(tb, err)
	return b
}

// Console returns what pages have logged: errors, exceptions, failed requests and breaches of their policy.
func (b *Browser) Console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]string(nil), b.console...)
}

func run[T any](b *Browser, what string, action chromedp.Action[T]) T {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.tb, err, "%s\n%s", what, strings.Join(b.Console(), "\n"))
	return result
}

// Do performs actions that must succeed.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	run(b, "act on the page", chromedp.Steps(actions...))
}

// Open loads a URL afresh, even if only its fragment is new.
func (b *Browser) Open(url string) {
	b.tb.Helper()
	b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Evaluate returns the value of a JavaScript expression in the browser's page.
func Evaluate[T any](b *Browser, expression string) T {
	b.tb.Helper()
	return run(b, expression, chromedp.Evaluate[T](expression))
}

// Await returns once an expression is true, with the time since the page began to load.
func (b *Browser) Await(expression string) time.Duration {
	b.tb.Helper()
	ms := run(b, "wait until "+expression, chromedp.Poll[float64]("("+expression+") && performance.now()", chromedp.WithPollingTimeout(0)))
	return time.Duration(ms * float64(time.Millisecond))
}

// AwaitText returns once the page shows some text.
func (b *Browser) AwaitText(text string) {
	b.tb.Helper()
	b.Await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// AwaitView returns once every panel of fleetload's page has its figures. It requires that none has failed.
func (b *Browser) AwaitView() time.Duration {
	b.tb.Helper()
	took := b.Await(`document.querySelector("main .panel") && !document.querySelector("main [aria-busy=true]")`)
	require.Empty(b.tb, Evaluate[string](b, `document.querySelector(".panel > [role=alert]")?.textContent ?? ""`))
	return took
}

// Download returns the contents of a file once the browser has saved it.
func (b *Browser) Download(name string) string {
	b.tb.Helper()
	var data []byte
	harness.Await(b.tb, name+" is saved", func() bool {
		data, _ = os.ReadFile(filepath.Join(b.downloads, name)) // It gets its name once it is whole.
		return len(data) > 0
	})
	return string(data)
}
