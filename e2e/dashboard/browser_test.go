// Package dashboard drives the real binary's dashboard in a real browser.
package dashboard

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Need(t, "chromium")), chromedp.WSURLReadTimeout(rig.Patience), chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Each of these does work for every page, or starts a process, that no test needs.
		chromedp.Flag("disable-features", "BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess,"+
			"WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,OptimizationHints,Translate,AutofillServerCommunication,MediaRouter"),
	}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-extensions disable-smooth-scrolling force-prefers-reduced-motion") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 4*rig.Patience)
	t.Cleanup(giveUp)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b.T, chromedp.Do(b.ctx, steps...))
}

// load does something that leads to another page, and waits for that.
func (b browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	must(b.T, err)
}

func (b browser) open(address string) { b.Helper(); b.do(chromedp.Navigate(address)) }

func (b browser) follow(selector string) { b.Helper(); b.load(chromedp.Click(chromedp.CSS(selector))) }

func evaluate[T any](b browser, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	must(b.T, err)
	return value
}

// shows checks the text that a person would read.
func (b browser) shows(texts ...string) {
	b.Helper()
	page := evaluate[string](b, `document.body.innerText`)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.Fatalf("the page lacks %q:\n%s", text, page)
		}
	}
}

// comesToShow waits, without reloading, for the page to update itself.
func (b browser) comesToShow(text string) {
	b.Helper()
	b.eventually("the page shows "+text, func() bool { return strings.Contains(evaluate[string](b, `document.body.innerText`), text) })
}

func (b browser) eventually(what string, happened func() bool) {
	b.Helper()
	testenv.Eventually(b, what, happened)
}
