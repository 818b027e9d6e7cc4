package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheTablesAreThoseOfTheirSources(t *testing.T) {
	repository := os.DirFS(testenv.Root(t))
	for _, page := range must(findPages(repository)) {
		want, err := fillPage(repository, page)
		if err != nil {
			t.Error(err)
		} else if testenv.ReadFile(t, page) != want {
			t.Errorf("%s is stale; run make generate", page)
		}
	}
}

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	link      = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor finds what GitHub drops of a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func anchorsOf(text string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(found[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	repository := os.DirFS(testenv.Root(t))
	for _, page := range append(must(findPages(repository)), "README.md", "CHANGELOG.md") {
		for _, found := range link.FindAllStringSubmatch(testenv.ReadFile(t, page), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			_, err := fs.Stat(repository, target)
			if err != nil || anchor != "" && !slices.Contains(anchorsOf(testenv.ReadFile(t, target)), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, found[1])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := testenv.ReadFile(t, "README.md")
	for _, page := range must(findPages(os.DirFS(testenv.Root(t)))) {
		if !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README has no link to %s", page)
		}
	}
}

// readSources calls a function with each file of code or config.
func readSources(t *testing.T, read func(path, text string)) {
	isSource := regexp.MustCompile(`(\.(go|lua|sql|sh|ya?ml|js|json|tmpl|tpl|txt)|Makefile|Dockerfile)$`)
	err := fs.WalkDir(os.DirFS(testenv.Root(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && isSource.MatchString(path):
			read(path, testenv.ReadFile(t, path))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	pages := must(findPages(os.DirFS(testenv.Root(t))))
	pageName := regexp.MustCompile(`\bdocs/[\w/-]+\.md`)
	readSources(t, func(path, text string) {
		for _, page := range pageName.FindAllString(text, -1) {
			if !slices.Contains(pages, page) {
				t.Errorf("%s names %s, which does not exist", path, page)
			}
		}
	})
}

// This holds the search for metrics to the alerts, which name them independently.
func TestEveryMetricThatAnAlertReadsIsInTheTable(t *testing.T) {
	metrics := must(metricTable(os.DirFS(testenv.Root(t))))
	listed := metrics.markdown()
	for _, name := range regexp.MustCompile(`plangate_\w+`).FindAllString(testenv.ReadFile(t, "deploy/prometheus/alerts.yml"), -1) {
		if !strings.Contains(listed, "`"+name) {
			t.Errorf("the table lacks %s", name)
		}
	}
}
