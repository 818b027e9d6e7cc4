package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard's views")

// browser is a tab of Chromium.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string
}

// startChromium opens a tab that can reach only 127.0.0.1, until the test ends.
func startChromium(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium")),
		chromedp.NoSandbox,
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
	b.do(chromedp.EmulateViewport(1200, 800))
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

// submit fills fields, given as names and values in turn, and presses a form's button.
func (b browser) submit(label string, fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.do(chromedp.SetValue(chromedp.CSS("main [name="+fields[i]+"]"), fields[i+1]))
	}
	b.do(chromedp.Click(fmt.Sprintf("//form/button[.='%s']", label)))
}

// answerDialogs makes the page's confirm and prompt return at once: yes, with some text, or no for "".
func (b browser) answerDialogs(text string) {
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("window.confirm = window.prompt = () => %q || null; undefined", text)))
}

func (b browser) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), inBrowser(b, chromedp.FullScreenshot(100)), 0o600); err != nil {
		b.t.Fatal(err)
	}
}
