package main

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

var (
	// createTable finds a table's comment, its name and its body.
	createTable = regexp.MustCompile(`(?m)((?:^--.*\n)*)CREATE TABLE (\w+) \(\n((?:  .*\n)+)`)
	// column finds a column's name. Constraints start in upper case.
	column = regexp.MustCompile(`(?m)^  ([a-z]\w*) `)
)

// booksTable describes some tables of the books, by the comments in their schema. It
// leaves out the column namespace, which all have.
func booksTable(repository fs.FS, names []string) (table, error) {
	paths, err := fs.Glob(repository, "books/connect/schema/*.sql")
	if err != nil {
		return table{}, err
	}
	rows := map[string][]string{}
	for _, path := range paths {
		source, err := fs.ReadFile(repository, path)
		if err != nil {
			return table{}, err
		}
		for _, found := range createTable.FindAllStringSubmatch(string(source), -1) {
			comment, name, body := found[1], found[2], found[3]
			var columns []string
			for _, c := range column.FindAllStringSubmatch(body, -1) {
				if c[1] != "namespace" {
					columns = append(columns, c[1])
				}
			}
			meaning := strings.TrimSpace(strings.ReplaceAll("\n"+comment, "\n-- ", " "))
			rows[name] = []string{code(name), prose(meaning), code(columns...)}
		}
	}
	t := newTable("Table", "Has", "Columns")
	for _, name := range names {
		if rows[name] == nil {
			return table{}, fmt.Errorf("the books have no table %s", name)
		}
		t.add(rows[name]...)
	}
	return t, nil
}
