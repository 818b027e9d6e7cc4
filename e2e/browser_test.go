package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard's views")

// userScript gives each page the object "user", which the methods of browser call.
//
//go:embed testdata/user.js
var userScript string

// browser is a tab of Chromium. Its methods find an element and act on it in one script, which no
// redraw can interrupt. Do not use chromedp's Click, SetValue or Focus: they keep a node between calls.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string
}

// browserZone is not UTC, so that a time shown or sent in the wrong zone is noticed.
const browserZone = "Asia/Tokyo"

// startChromium opens a tab that can reach only 127.0.0.1, until the test ends.
func startChromium(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium")),
		chromedp.NoSandbox,
		chromedp.Env("TZ="+browserZone, "LANGUAGE=en_US"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(testenv.Patience),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	// The first call starts the browser, which lives as long as that call's context.
	_, err := chromedp.Run(ctx, chromedp.Steps(chromedp.Navigate("about:blank")))
	if err != nil {
		t.Fatal(err)
	}
	return browser{t: t, ctx: ctx}
}

// openBrowser opens a tab for the pages of one address. The test fails if a page
// throws, breaks its content security policy, or asks for anything outside its origin.
func openBrowser(t *testing.T, address string) browser {
	b := startChromium(t)
	b.origin = "http://" + address
	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		equal(t, "the page's faults", strings.Join(faults, "\n"), "")
	})
	err := chromedp.Listen(b.ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			// Chromium draws its own controls from data: URLs.
			if !strings.HasPrefix(e.Request.URL, b.origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "asked for "+e.Request.URL)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: userScript})
		return err
	}))
	b.resize(deskWidth)
	return b
}

func inBrowser[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	inBrowser(b, chromedp.Steps(steps...))
}

func (b browser) open(path string) { b.do(chromedp.Navigate(b.origin + path)) }

// whenReady returns the value of an expression, which it evaluates once no view is about to be replaced.
// It tries again only while the expression gives undefined, which must mean that it has done nothing.
func whenReady[T any](b browser, what, expression string) T {
	b.t.Helper()
	attempt := fmt.Sprintf("[user.isPageBusy() ? undefined : (%s)].filter(value => value !== undefined)", expression)
	var values []T
	testenv.Eventually(b.t, "the page is ready to "+what, func() bool {
		values = inBrowser(b, chromedp.Evaluate[[]T](attempt))
		return len(values) > 0
	})
	return values[0]
}

func (b browser) text() string {
	b.t.Helper()
	return whenReady[string](b, "be read", "document.body.innerText")
}

func (b browser) count(selector string) int {
	b.t.Helper()
	return whenReady[int](b, "count "+selector, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// see waits until the page shows all of some texts, however they are spaced, and returns its text.
func (b browser) see(texts ...string) (shown string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page shows: %s", shown)
		}
	}()
	for _, text := range texts {
		testenv.Eventually(b.t, "the page shows "+text, func() bool {
			shown = strings.Join(strings.Fields(b.text()), " ")
			return strings.Contains(shown, text)
		})
	}
	return shown
}

// click presses the first link or button with a label that has no single quote.
func (b browser) click(label string) {
	b.t.Helper()
	b.clickAt(fmt.Sprintf("//*[self::a or self::button][.='%s']", label))
}

// clickAt presses the first element that an XPath finds.
func (b browser) clickAt(xpath string) {
	b.t.Helper()
	whenReady[bool](b, "click "+xpath, fmt.Sprintf("user.click(%q)", xpath))
}

func (b browser) focus(selector string) {
	b.t.Helper()
	whenReady[bool](b, "focus "+selector, fmt.Sprintf("user.focus(%q)", selector))
}

// middleOf returns where in the window a mouse would hit an element.
func (b browser) middleOf(selector string) (x, y float64) {
	b.t.Helper()
	middle := whenReady[[2]float64](b, "point at "+selector, fmt.Sprintf("user.pointAt(document.querySelector(%q))", selector))
	return middle[0], middle[1]
}

// doubleClick sends both clicks to one spot, as a mouse does, whatever is there by the second.
func (b browser) doubleClick(selector string) {
	b.t.Helper()
	x, y := b.middleOf(selector)
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// pairs turns names and values, given in turn, into a script's list of pairs.
func (b browser) pairs(fields []string) string {
	list, err := json.Marshal(slices.AppendSeq([][]string{}, slices.Chunk(fields, 2)))
	noError(b.t, err)
	return string(list)
}

// fill sets the fields inside an element. They are given as names and values in turn.
func (b browser) fill(container string, fields ...string) {
	b.t.Helper()
	whenReady[bool](b, "fill "+container, fmt.Sprintf("user.fill(document.querySelector(%q), %s)", container, b.pairs(fields)))
}

// submit fills a form, in the open dialog if there is one, and presses its button.
func (b browser) submit(label string, fields ...string) {
	b.t.Helper()
	whenReady[bool](b, "submit "+label, fmt.Sprintf("user.submit(%q, %s)", label, b.pairs(fields)))
}

// change opens a dialog by a button, submits it, and waits until it has closed.
func (b browser) change(button, label string, fields ...string) {
	b.t.Helper()
	b.click(button)
	testenv.Eventually(b.t, "the dialog of "+button+" opens", func() bool { return b.count("dialog[open]") > 0 })
	b.submit(label, fields...)
	testenv.Eventually(b.t, "the dialog of "+button+" closes", func() bool { return b.count("dialog") == 0 })
}

// press types some keys.
func (b browser) press(keys string) {
	b.t.Helper()
	whenReady[bool](b, "take keys", "true")
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) paste() { b.do(chromedp.KeyEvent("v", chromedp.KeyModifiers(chromedp.ModifierCtrl))) }

// focused returns the label of what has the focus.
func (b browser) focused() string {
	return whenReady[string](b, "tell its focus", "document.activeElement.ariaLabel ?? document.activeElement.innerText")
}

func (b browser) expectFocus(label string) {
	b.t.Helper()
	testenv.Eventually(b.t, label+" has the focus", func() bool { return b.focused() == label })
}

// tabTo presses Tab until a control has the focus.
func (b browser) tabTo(label string) {
	b.t.Helper()
	for range 60 {
		b.press(kb.Tab)
		if b.focused() == label {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", label)
}

const (
	deskWidth  = 1200
	phoneWidth = 390
)

func (b browser) resize(width int64) { b.do(chromedp.EmulateViewport(width, 800)) }

// expectOnScreen waits until the first element of some kind is in the window, whole.
// A view that is being loaded again has none for a moment.
func (b browser) expectOnScreen(selector string) {
	b.t.Helper()
	const script = `{
		const box = document.querySelector(%q)?.getBoundingClientRect();
		box !== undefined && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth
	}`
	testenv.Eventually(b.t, selector+" is on the screen", func() bool {
		return inBrowser(b, chromedp.Evaluate[bool](fmt.Sprintf(script, selector)))
	})
}

// misfitsScript lists each word that ends right of the window, or is broken over two lines.
// A word of over 24 letters may have to break.
const misfitsScript = `(() => {
	const misfits = [];
	const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
	while (walker.nextNode()) {
		const text = walker.currentNode;
		if (text.parentElement.closest("thead, svg") || !text.parentElement.checkVisibility()) continue;
		for (const word of text.data.matchAll(/\b[a-z0-9]{1,24}\b/gi)) {
			const range = new Range();
			range.setStart(text, word.index);
			range.setEnd(text, word.index + word[0].length);
			const lines = range.getClientRects();
			if (lines.length > 1 || lines[0]?.right > innerWidth) misfits.push(word[0]);
		}
	}
	if (document.documentElement.scrollWidth > innerWidth) misfits.push("(the page scrolls sideways)");
	return misfits.join(" ");
})()`

// expectFitsAPhone also takes the view's pictures, and leaves the window at a desk's width.
func (b browser) expectFitsAPhone(name string) {
	b.t.Helper()
	b.resize(phoneWidth)
	equal(b.t, "what does not fit a phone in "+name, whenReady[string](b, "be measured", misfitsScript), "")
	b.screenshot(name + "-phone")
	b.resize(deskWidth)
	b.screenshot(name)
}

func (b browser) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	picture := inBrowser(b, chromedp.FullScreenshot(100))
	noError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
