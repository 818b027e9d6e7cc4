package cli

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/keyfile"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

// importBatch keeps each write to the books to some milliseconds.
const importBatch = 1000

type keysImport struct {
	File   string `arg:"" help:"JSON Lines or CSV; - is standard input."`
	DryRun bool   `help:"Only check the file."`
	adminFlags
}

func (keysImport) Help() string {
	return `Each row has plan, account, and key or sha256; it may have name, limits, rules, renews, expires, created and revoked. Keys are hashed here, and never sent.

The whole file is checked first, so a bad row changes nothing. A key that is already there is left alone, so an import that was cut short can be run again.

  plangate keys import customers.csv`
}

func (cmd *keysImport) Run(c *console) error {
	rows, err := cmd.read(c)
	if err != nil {
		return fmt.Errorf("%s: %w", cmd.File, err)
	}
	markRepeatedKeys(rows)
	total, err := cmd.send(c, rows, true)
	if err != nil {
		return err
	}
	if !cmd.DryRun {
		total, err = cmd.send(c, rows, false)
		if err != nil {
			return fmt.Errorf("stopped after adding %d keys; run the import again to add the rest: %w", total.Added, err)
		}
	}
	switch {
	case cmd.JSON:
		return printJSON(c, total)
	case cmd.DryRun:
		c.printf("The file is good: %d keys are new, and %d already there.\n", total.Added, total.Unchanged)
	default:
		c.printf("Added %d keys; %d were already there.\n", total.Added, total.Unchanged)
	}
	return nil
}

// markRepeatedKeys gives a problem to each row whose key is on an earlier one.
func markRepeatedKeys(rows []keyfile.Row) {
	firstLines := make(map[string]int, len(rows))
	for i := range rows {
		row := &rows[i]
		first, repeated := firstLines[row.SHA256]
		switch {
		case !repeated:
			firstLines[row.SHA256] = row.Line
		case row.Problem == nil:
			row.Problem = fmt.Errorf("this key is also on line %d", first)
		}
	}
}

func (cmd *keysImport) read(c *console) ([]keyfile.Row, error) {
	if cmd.File == "-" {
		return keyfile.Read(c.in)
	}
	file, err := os.Open(cmd.File)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return keyfile.Read(file)
}

// send checks or adds every row that has no problem yet, and fails if any then has one.
func (cmd *keysImport) send(c *console, rows []keyfile.Row, dryRun bool) (total keys.Imported, err error) {
	verb := "Imported"
	if dryRun {
		verb = "Checked"
	}
	report := progress(c, verb, "keys", len(rows))
	done := 0
	for chunk := range slices.Chunk(rows, importBatch) {
		done += len(chunk)
		batch := admin.Import{DryRun: dryRun}
		var sent []*keyfile.Row
		for i := range chunk {
			if chunk[i].Problem == nil {
				batch.Keys = append(batch.Keys, chunk[i].Record)
				sent = append(sent, &chunk[i])
			}
		}
		if len(sent) == 0 {
			continue
		}
		result, err := call(c, &cmd.adminFlags, admin.ImportKeys, batch)
		if err != nil {
			return total, err
		}
		for _, problem := range result.Problems {
			sent[problem.Index].Problem = errors.New(problem.Detail)
		}
		total.Added += result.Added
		total.Unchanged += result.Unchanged
		report(done)
	}
	return total, cmd.problems(rows)
}

func (cmd *keysImport) problems(rows []keyfile.Row) error {
	const shown = 50
	var problems plans.Problems
	for _, row := range rows {
		if row.Problem != nil {
			problems = append(problems, plans.Problem{File: cmd.File, Line: row.Line, Message: keyfile.Redact(row.Problem.Error())})
		}
	}
	if len(problems) > shown {
		problems[shown].Message = fmt.Sprintf("and %d more bad rows from here on", len(problems)-shown)
		problems = problems[:shown+1]
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// progress returns a function that reports a count, at most once a second.
func progress(c *console, verb, things string, total int) func(done int) {
	last := time.Now()
	return func(done int) {
		if time.Since(last) < time.Second {
			return
		}
		last = time.Now()
		if total > 0 {
			fmt.Fprintf(c.err, "%s %d of %d %s\n", verb, done, total, things)
		} else {
			fmt.Fprintf(c.err, "%s %d %s\n", verb, done, things)
		}
	}
}

type keysExport struct {
	File string `arg:"" optional:"" help:"Where to write; standard output unless given."`
	CSV  bool   `name:"csv" help:"Write CSV, as a file named .csv does, and not JSON Lines."`
	adminFlags
}

func (cmd *keysExport) Run(c *console) error {
	if cmd.File == "" || cmd.File == "-" {
		_, err := cmd.write(c, c.out)
		return err
	}
	cmd.CSV = cmd.CSV || strings.EqualFold(filepath.Ext(cmd.File), ".csv")
	// An export that fails must not replace the last good one.
	file, err := os.CreateTemp(filepath.Dir(cmd.File), ".keys-export")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	count, err := cmd.write(c, file)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	if count == 0 && holdsKeys(cmd.File) {
		return fmt.Errorf("the server has no keys, but %s has some, so it is kept; is this the right server and namespace?", cmd.File)
	}
	return os.Rename(file.Name(), cmd.File)
}

func holdsKeys(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	rows, _ := keyfile.Read(file) // What cannot be read has no rows.
	return len(rows) > 0
}

func (cmd *keysExport) write(c *console, to io.Writer) (count int, err error) {
	// Write errors stick to the buffer, whose Flush reports them.
	out := bufio.NewWriter(to)
	lines := json.NewEncoder(out)
	table := csv.NewWriter(out)
	if cmd.CSV {
		_ = table.Write(keyfile.Header())
	}
	report := progress(c, "Exported", "keys", 0)
	// A key may come on two pages, if others are added meanwhile.
	seen := map[string]bool{}
	err = eachPage(c, &cmd.adminFlags, admin.ExportKeys, admin.PageQuery{}, func(records []*keys.Record) error {
		for _, record := range records {
			switch {
			case seen[record.ID]:
			case cmd.CSV:
				_ = table.Write(keyfile.Cells(record))
			default:
				_ = lines.Encode(record)
			}
			seen[record.ID] = true
		}
		report(len(seen))
		table.Flush()
		return out.Flush()
	})
	if err == nil {
		fmt.Fprintf(c.err, "Exported %d keys.\n", len(seen))
	}
	return len(seen), err
}
