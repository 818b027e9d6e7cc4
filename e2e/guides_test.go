package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/echo"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// A guide is followed as a new user would follow it, in an empty folder:
//
//   - A yaml block whose first line names a file is saved under that name.
//   - An sh block is typed into bash, where every command must succeed.
//   - A text block has lines that the sh block before it must print, in order. "…" is any text.
//
// Only the ports differ from the page.

// guide is some pages that are followed in one folder, with the API that they expect.
type guide struct {
	pages []string
	api   http.Handler
}

var guides = []guide{
	{[]string{"start.md"}, http.HandlerFunc(echo.Serve)},
	{[]string{"limit-an-api.md"}, http.HandlerFunc(echo.Serve)},
	{[]string{"sell-an-api.md"}, http.HandlerFunc(echo.Serve)},
	{[]string{"sell-llm-calls.md", "books.md"}, new(mockllm.API)},
}

func isGuide(page string) bool {
	return slices.ContainsFunc(guides, func(g guide) bool { return slices.Contains(g.pages, page) })
}

var (
	guideBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	savedAs    = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	// backgroundLine finds a command that goes on running.
	backgroundLine = regexp.MustCompile(`(?m)^(.*) &\n`)
)

func TestANewUserCanFollowEachGuide(t *testing.T) {
	t.Parallel()
	for _, guide := range guides {
		t.Run(guide.pages[0], func(t *testing.T) {
			terminal := newGuideTerminal(t, guide.api)
			for _, page := range guide.pages {
				terminal.follow(testenv.ReadFile(t, "docs/"+page))
			}
			equal(t, "servers started", terminal.started, 2)
		})
	}
}

func TestTheReadmeStartsAsTheFirstGuideDoes(t *testing.T) {
	const commands = `(?m)^(?:plangate|envoy) [^#\n]*[^#&\s]`
	first := func(page string) []string {
		return regexp.MustCompile(commands).FindAllString(strings.SplitN(testenv.ReadFile(t, page), "```sh\n", 2)[1], 4)
	}
	equal(t, "commands", strings.Join(first("README.md"), "\n"), strings.Join(first("docs/start.md"), "\n"))
}

func expectGuideOutput(t *testing.T, printed, shown string) {
	t.Helper()
	rest := printed
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*?")
		found := regexp.MustCompile(pattern).FindStringIndex(rest)
		if found == nil {
			t.Fatalf("the guide shows %q, but the commands printed:\n%s", line, printed)
		}
		rest = rest[found[1]:]
	}
}

// guideTerminal is a shell whose variables last from one command to the next.
type guideTerminal struct {
	t      *testing.T
	folder string
	env    []string
	// ports puts the test's addresses in place of the guide's.
	ports        *strings.Replacer
	admin, envoy string
	started      int
}

func newGuideTerminal(t *testing.T, api http.Handler) *guideTerminal {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	grpc := testenv.Loopback(testenv.FreePort())
	g := &guideTerminal{t: t, folder: t.TempDir(), admin: testenv.Loopback(testenv.FreePort()), envoy: testenv.Loopback(testenv.FreePort())}
	g.ports = strings.NewReplacer("127.0.0.1:8000", server.Listener.Addr().String(), "127.0.0.1:8080", g.admin, "127.0.0.1:10000", g.envoy)
	path := []string{filepath.Dir(testenv.Binary(t)), filepath.Dir(testenv.Tool(t, "curl")), os.Getenv("PATH")}
	g.env = []string{
		"PATH=" + strings.Join(path, ":"),
		"GORACE=atexit_sleep_ms=0",
		"VARIABLES=" + testenv.WriteFile(t, "variables", ""),
		"PLANGATE_GRPC=" + grpc,
		"PLANGATE_SERVICE=" + grpc,
		"PLANGATE_ADMIN=" + g.admin,
		"PLANGATE_ADMIN_URL=http://" + g.admin,
		"PLANGATE_LISTEN=" + g.envoy,
	}
	return g
}

func (g *guideTerminal) follow(page string) {
	printed := ""
	for _, block := range guideBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		switch {
		case language == "sh":
			printed = g.typeBlock(text)
		case language == "text":
			expectGuideOutput(g.t, printed, text)
		case savedAs.MatchString(text):
			name := savedAs.FindStringSubmatch(text)[1]
			noError(g.t, os.WriteFile(filepath.Join(g.folder, name), []byte(text), 0o600))
		}
	}
}

// typeBlock returns what some lines print. It waits until each server that they start is ready.
func (g *guideTerminal) typeBlock(text string) (printed string) {
	text = g.ports.Replace(text)
	servers := backgroundLine.FindAllStringSubmatch(text, -1)
	for i, lines := range backgroundLine.Split(text, -1) {
		printed += testenv.Output(g.t, g.bash(lines+"\nexport -p >\"$VARIABLES\""))
		if i < len(servers) {
			g.start(servers[i][1])
		}
	}
	g.awaitSettled()
	return printed
}

// awaitSettled stands for a person's pause: a call is settled a moment after its client has the response.
func (g *guideTerminal) awaitSettled() {
	testenv.Eventually(g.t, "no request is followed", func() bool {
		_, metrics := testenv.Get("http://" + g.admin + "/metrics")
		return strings.Contains(metrics, "\nplangate_followed_requests 0\n")
	})
}

func (g *guideTerminal) bash(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", `set -euo pipefail -o allexport; source "$VARIABLES"`+"\n"+script)
	cmd.Dir = g.folder
	cmd.Env = g.env
	return cmd
}

func (g *guideTerminal) start(line string) {
	g.started++
	arguments, isEnvoy := strings.CutPrefix(line, "envoy ")
	if !isEnvoy {
		testenv.Start(g.t, g.bash("exec "+line)).Await(g.t, func() bool {
			status, _ := testenv.Get("http://" + g.admin + "/readyz")
			return status == http.StatusOK
		})
		return
	}
	// Other tests run Envoys at the same time.
	envoy := testenv.Start(g.t, g.bash("exec "+testenv.Tool(g.t, "envoy")+" --disable-hot-restart --concurrency 1 "+arguments))
	envoy.AwaitEnvoy(g.t, g.envoy)
	envoy.Await(g.t, func() bool { return g.bash("plangate probe http://"+g.envoy).Run() == nil })
}
