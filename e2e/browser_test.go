package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard's views")

// browser is a tab of Chromium.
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

func (b browser) text() string {
	return inBrowser(b, chromedp.Evaluate[string]("document.body.innerText"))
}

func (b browser) count(selector string) int {
	return inBrowser(b, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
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
	b.do(chromedp.Click(fmt.Sprintf("(//*[self::a or self::button][.='%s'])[1]", label)))
}

// doubleClick sends both clicks to one spot, as a mouse does, whatever is there by the second.
func (b browser) doubleClick(selector string) {
	b.t.Helper()
	testenv.Eventually(b.t, "the page has "+selector, func() bool { return b.count(selector) > 0 })
	const script = `{ const box = document.querySelector(%q).getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }`
	middle := inBrowser(b, chromedp.Evaluate[[]float64](fmt.Sprintf(script, selector)))
	b.do(chromedp.MouseClickXY(middle[0], middle[1]), chromedp.MouseClickXY(middle[0], middle[1], chromedp.ClickCount(2)))
}

// fill sets the fields inside an element. They are given as names and values in turn.
func (b browser) fill(container string, fields ...string) {
	b.t.Helper()
	for field := range slices.Chunk(fields, 2) {
		b.do(chromedp.SetValue(chromedp.CSS(container+" [name="+field[0]+"]"), field[1]))
	}
}

// submit fills a form, in the open dialog if there is one, and presses its button.
func (b browser) submit(label string, fields ...string) {
	b.t.Helper()
	container := "main"
	if b.count("dialog[open]") > 0 {
		container = "dialog"
	}
	b.fill(container, fields...)
	b.do(chromedp.Click(fmt.Sprintf("//%s//button[@type='submit'][.='%s']", container, label)))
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
func (b browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func (b browser) paste() { b.do(chromedp.KeyEvent("v", chromedp.KeyModifiers(chromedp.ModifierCtrl))) }

// focused returns the label of what has the focus.
func (b browser) focused() string {
	return inBrowser(b, chromedp.Evaluate[string]("document.activeElement.ariaLabel ?? document.activeElement.innerText"))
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
const misfitsScript = `{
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
	misfits.join(" ")
}`

// expectFitsAPhone also takes the view's pictures, and leaves the window at a desk's width.
func (b browser) expectFitsAPhone(name string) {
	b.t.Helper()
	b.resize(phoneWidth)
	equal(b.t, "what does not fit a phone in "+name, inBrowser(b, chromedp.Evaluate[string](misfitsScript)), "")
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
