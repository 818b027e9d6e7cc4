package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// The commands of each page run in order, in a folder of their own and against a
// server of their own. The guides have a test that follows them whole.
// When a page names a new file, variable, plan or rule, add it here.

const docsPolicy = `
anonymous: pro
plans:
  pro: {limits: 100/min}
keys: {static: {key: token-1234, plan: pro, account: acme}}
`

// docsFiles returns the files that the docs' commands read, by name.
func docsFiles(t *testing.T) map[string]string {
	return map[string]string{
		"plangate.yaml":                 docsPolicy,
		"customers.csv":                 "key,plan,account\nan-old-key,pro,globex\n",
		"srv/ratelimit/config/all.yaml": "{domain: edge, descriptors: [{key: path, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 5}}]}]}",
		"run/plangate/.keep":            "",
		"envoy.yaml":                    testenv.Output(t, testenv.Command(t, "envoy", "--policy", testenv.WriteFile(t, "p.yaml", docsPolicy), "--upstream", "api:8000")),
	}
}

// docsPage runs the commands of one page of the docs.
type docsPage struct {
	t      *testing.T
	folder string
	certs  testenv.Certs
	// firstServer is the admin URL that commands get unless they name another. It is "" until one has run.
	firstServer string
}

var (
	shellBlock = regexp.MustCompile("(?s)```(?:sh|bash|console)\n(.*?)```")
	// commandLine finds plangate's arguments in a line of a shell, and the file that takes its output.
	commandLine = regexp.MustCompile(`(?m)(?:^|\| |&& )\s*(?:\w+=\S+ )*(?:bin/)?plangate ([^#|&>\n]+)(?:>(\S+))?`)
	// mention finds a command within a sentence.
	mention   = regexp.MustCompile("`plangate ([a-z][^`|>]*?)[ \\\\]*[`|>]")
	shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func splitWords(line string) (words []string) {
	for _, word := range shellWord.FindAllString(line, -1) {
		words = append(words, strings.Trim(word, `'"`))
	}
	return words
}

func TestEveryCommandThatTheDocsShowWorks(t *testing.T) {
	t.Parallel()
	root := testenv.Root(t)
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	noError(t, err)
	reference, err := filepath.Glob(filepath.Join(root, "docs", "reference", "*.md"))
	noError(t, err)
	files := docsFiles(t)
	certs := testenv.NewCerts(t)
	ran := 0
	mentions := map[string]string{}
	for _, path := range slices.Concat(paths, reference, []string{filepath.Join(root, "README.md")}) {
		text, err := os.ReadFile(path)
		noError(t, err)
		for _, found := range mention.FindAllStringSubmatch(string(text), -1) {
			mentions[strings.TrimSuffix(found[1], " …")] = filepath.Base(path)
		}
		if isGuide(filepath.Base(path)) {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			p := docsPage{t: t, folder: t.TempDir(), certs: certs}
			p.write(files)
			for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
				for _, found := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
					p.run(splitWords(found[1]), found[2])
					ran++
				}
			}
		})
	}
	if ran < 25 {
		t.Errorf("only %d commands were found", ran)
	}

	// A mention has placeholders, or lacks arguments. So only its command and its flags are checked.
	for line, name := range mentions {
		output, _ := testenv.Command(t, append(splitWords(line), "--help")...).CombinedOutput()
		if regexp.MustCompile(`^plangate: (unknown flag|unexpected argument)`).Match(output) {
			t.Errorf("%s mentions plangate %s: %s", name, line, output)
		}
	}
}

func (p *docsPage) write(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(p.folder, name)
		noError(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
		noError(p.t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// command has the variables that the docs export.
func (p *docsPage) command(args []string) *exec.Cmd {
	cmd := testenv.Command(p.t, args...)
	cmd.Dir = p.folder
	cmd.Env = append(cmd.Env, "PLANGATE_ADMIN_TOKEN="+operatorToken)
	return cmd
}

// run runs a command, and fails the test unless it succeeds.
func (p *docsPage) run(args []string, outputFile string) {
	typed := strings.Join(args, " ")
	for i := 1; i < len(args); i++ {
		args[i] = p.standIn(args[0], args[i-1], args[i])
	}
	switch args[0] {
	case "serve":
		p.serve(args).Stop()
		return
	case "init":
		noError(p.t, os.Remove(filepath.Join(p.folder, "plangate.yaml")))
	}
	cmd := p.command(args)
	cmd.Env = append(cmd.Env, "PLANGATE_ADMIN_URL="+p.adminURL())
	var messages strings.Builder
	cmd.Stderr = &messages
	output, err := cmd.Output()
	if err != nil {
		p.t.Errorf("plangate %s: %v\n%s%s", typed, err, output, &messages)
	}
	if outputFile != "" {
		p.write(map[string]string{outputFile: string(output)})
	}
}

// standIn replaces a word that names something outside the test with something inside it.
func (p *docsPage) standIn(command, flag, word string) string {
	switch {
	case command == "envoy":
		// It only writes addresses and paths into a config.
		return word
	case strings.HasSuffix(flag, "-ca"):
		return p.certs.CA
	case strings.HasSuffix(flag, "-tls-cert"):
		return p.certs.Cert
	case strings.HasSuffix(flag, "-tls-key"):
		return p.certs.Key
	case flag == "--admin-url":
		return p.startServer("sqlite:second.db")
	case flag == "--xds", flag == "--admin", flag == "--grpc" && !strings.HasPrefix(word, "unix:"):
		return testenv.Loopback(testenv.FreePort())
	case strings.HasPrefix(word, "redis://"):
		return testenv.StartRedis(p.t).URL()
	case strings.HasPrefix(word, "postgres://"):
		return testenv.StartPostgres(p.t).URL
	case strings.Contains(word, "://"):
		p.t.Fatalf("plangate %s would reach %s; give it a stand-in", command, word)
	case strings.HasPrefix(word, "/srv/"), strings.HasPrefix(word, "unix:/"):
		return strings.Replace(word, "/", "", 1)
	}
	return word
}

// serve starts plangate serve, on free ports unless it has its own, and waits until it listens.
func (p *docsPage) serve(args []string) *testenv.Process {
	for _, flag := range []string{"--grpc", "--admin"} {
		if !slices.Contains(args, flag) {
			args = append(args, flag, testenv.Loopback(testenv.FreePort()))
		}
	}
	process := testenv.Start(p.t, p.command(append(args, "--drain", "0s")))
	process.Await(p.t, testenv.Listening(args[slices.Index(args, "--admin")+1]))
	return process
}

// startServer returns the admin URL of a new server with a policy and descriptors.
func (p *docsPage) startServer(store string) string {
	admin := testenv.Loopback(testenv.FreePort())
	policy := testenv.WriteFile(p.t, "policy.yaml", docsPolicy)
	p.serve([]string{"serve", "--admin", admin, "--store", store, "--policy", policy, "--descriptors", "srv/ratelimit/config"})
	return "http://" + admin
}

func (p *docsPage) adminURL() string {
	if p.firstServer == "" {
		p.firstServer = p.startServer("sqlite:first.db")
	}
	return p.firstServer
}
