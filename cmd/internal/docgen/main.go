// Command docgen writes the reference tables of the docs from their sources. make
// generate runs it in the repository's top folder.
//
// A page asks for a table with two comments, and docgen replaces what is between them:
//
//	<!-- table: flags serve -->
//	<!-- end -->
package main

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"regexp"
	"strings"
)

func main() {
	err := writePages(os.DirFS("."))
	if err != nil {
		log.Fatal(err)
	}
}

func writePages(repository fs.FS) error {
	pages, err := findPages(repository)
	if err != nil {
		return err
	}
	for _, page := range pages {
		text, err := fillPage(repository, page)
		if err != nil {
			return err
		}
		err = os.WriteFile(page, []byte(text), 0o644)
		if err != nil {
			return err
		}
	}
	return nil
}

// findPages returns the paths of the Markdown files under docs.
func findPages(repository fs.FS) (pages []string, err error) {
	err = fs.WalkDir(repository, "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	})
	return pages, err
}

// generatedPart finds the name and arguments of a table, and then its present text.
var generatedPart = regexp.MustCompile(`(?s)<!-- table: (.*?) -->\n(.*?)<!-- end -->`)

// fillPage returns a page's text, with its tables as their sources have them now.
func fillPage(repository fs.FS, page string) (string, error) {
	content, err := fs.ReadFile(repository, page)
	if err != nil {
		return "", err
	}
	text := string(content)
	for _, found := range generatedPart.FindAllStringSubmatch(text, -1) {
		whole, request := found[0], found[1]
		t, err := makeTable(repository, request)
		if err != nil {
			return "", fmt.Errorf("%s: table %s: %w", page, request, err)
		}
		if len(t.rows) == 0 {
			return "", fmt.Errorf("%s: table %s has no rows", page, request)
		}
		text = strings.Replace(text, whole, "<!-- table: "+request+" -->\n"+t.markdown()+"\n<!-- end -->", 1)
	}
	return text, nil
}

func makeTable(repository fs.FS, request string) (table, error) {
	name, argument, _ := strings.Cut(request, " ")
	switch name {
	case "commands":
		return commandTable(), nil
	case "flags":
		return flagTable(argument), nil
	case "fields":
		return fieldTable(argument)
	case "routes":
		return routeTable()
	case "metrics":
		return metricTable(repository)
	case "alerts":
		return alertTable(repository)
	case "books":
		return booksTable(repository, strings.Fields(argument))
	}
	return table{}, fmt.Errorf("%q is no kind of table", name)
}
