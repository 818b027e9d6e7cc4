package main

import (
	"slices"
	"strings"
)

// table has its cells in Markdown.
type table struct {
	heading []string
	rows    [][]string
}

func newTable(heading ...string) table { return table{heading: heading} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) sort() { slices.SortFunc(t.rows, slices.Compare) }

func (t *table) markdown() string {
	text := rowMarkdown(t.heading) + strings.Repeat("|---", len(t.heading)) + "|\n"
	for _, row := range t.rows {
		text += rowMarkdown(row)
	}
	return text
}

func rowMarkdown(cells []string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return line + "\n"
}

// prose turns plain text into one line of Markdown.
var prose = strings.NewReplacer("*", `\*`, "<", `\<`, "__", `\_\_`, "\n", " ").Replace

// code returns names in code font, with commas between.
func code(names ...string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}
