package keyfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

func readCSV(data []byte) (rows []Row, err error) {
	// Some spreadsheets on macOS end each line with a carriage return alone.
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	reader, header, err := findHeader(data)
	if err != nil {
		return nil, err
	}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(strings.Join(cells, "")) != "" {
			line, _ := reader.FieldPos(0)
			rows = append(rows, csvRow(header, cells, line))
		}
	}
}

func csvRow(header []int, cells []string, line int) Row {
	var e entry
	targets := e.cells()
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		switch {
		case cell == "":
		case i >= len(header) || header[i] < 0:
			return Row{Line: line, Problem: fmt.Errorf("cell %d is under no heading; quote a cell that holds the separator", i+1)}
		default:
			*targets[header[i]] = unguard(cell)
		}
	}
	return e.row(line)
}

// findHeader skips any title rows, and returns each heading's index in columns;
// -1 for an empty one. The separator is the one that gives a heading "plan".
func findHeader(data []byte) (*csv.Reader, []int, error) {
	const titleRows = 20
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(data))
		reader.Comma = separator
		reader.FieldsPerRecord = -1
		reader.TrimLeadingSpace = separator != '\t'
		for range titleRows {
			// A row that this separator cannot read is not the header.
			cells, _ := reader.Read()
			for i := range cells {
				cells[i] = strings.ToLower(strings.TrimSpace(cells[i]))
			}
			if slices.Contains(cells, "plan") {
				header, err := readHeader(cells)
				return reader, header, err
			}
		}
	}
	return nil, nil, errors.New("expected JSON Lines, or CSV with a header row that has plan, account, and key or sha256")
}

func readHeader(names []string) ([]int, error) {
	header := make([]int, len(names))
	var unknown []string
	for i, name := range names {
		header[i] = slices.Index(columns, name)
		switch {
		case name != "" && header[i] < 0:
			unknown = append(unknown, Redact(fmt.Sprintf("%.40q", name)))
		case name != "" && slices.Index(names, name) < i:
			return nil, fmt.Errorf("the heading %q is repeated", name)
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("rename or remove the columns %s; the known ones are %s",
			strings.Join(unknown, ", "), strings.Join(columns, ", "))
	}
	return header, nil
}
