// Package keyfile reads and writes managed keys as JSON Lines, and as CSV the way
// spreadsheets save it. Its errors never repeat a cell, which may be a key.
package keyfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/keys"
)

// maxSize is the largest file, in bytes: room for several million keys.
const maxSize = 1 << 30

// Row is a key with the line that it is on, or what is wrong there.
type Row struct {
	keys.Record
	Line    int
	Problem error
}

// entry is a row as a file has it: with the key itself, or its digest.
type entry struct {
	keys.Record
	Key string `json:"key"`
}

// columns are those of a CSV file. An export has all but the last.
var columns = []string{
	"id", "sha256", "name", "plan", "account", "limits", "rules", "renews", "expires", "created", "revoked", "successor",
	"cap", "allow", "lineage", "key",
}

// cells returns the entry's fields, in the order of columns.
func (e *entry) cells() []*string {
	return []*string{
		&e.ID, &e.SHA256, (*string)(&e.Name), (*string)(&e.Plan), (*string)(&e.Account),
		(*string)(&e.Limits), (*string)(&e.Rules), (*string)(&e.Renews), (*string)(&e.Expires),
		(*string)(&e.Created), (*string)(&e.Revoked), (*string)(&e.Successor),
		(*string)(&e.Cap), (*string)(&e.Allow), (*string)(&e.Lineage), &e.Key,
	}
}

// Read returns a file's rows. It is JSON Lines if it starts with "{".
func Read(r io.Reader) ([]Row, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxSize:
		return nil, errors.New("the file is over 1 GiB; split it")
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New(`the file is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"`)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return readLines(data), nil
	case json.Valid(data) && bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")):
		return nil, errors.New("the file is a JSON array; put one object on each line, as jq -c '.[]' does")
	}
	return readCSV(data)
}

func readLines(data []byte) (rows []Row) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var e entry
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&e) != nil || decoder.More() {
			problem := fmt.Errorf("expected one JSON object on the line, with only the fields %s", strings.Join(columns, ", "))
			rows = append(rows, Row{Line: number, Problem: problem})
			continue
		}
		rows = append(rows, e.row(number))
	}
	return rows
}

var (
	// rounded is what a spreadsheet makes of a long run of digits.
	rounded = regexp.MustCompile(`^\d[.,]\d+[Ee]\+\d+$`)
	// noValue is what spreadsheets, databases and scripts write for a missing value.
	noValue = regexp.MustCompile(`^(#[A-Z/0]+[!?]?|#+|-+|\\N|NULL|null|nil|None|undefined|NaN|N/A|n/a)$`)
	// quotedWord is a cell that a message repeats.
	quotedWord = regexp.MustCompile(`"[^"\s]{8,}"`)
)

// Redact hides the quoted cells of a message that could be keys in the wrong column.
func Redact(message string) string {
	return quotedWord.ReplaceAllStringFunc(message, func(word string) string {
		if len(word) > 22 || strings.ContainsAny(word, "0123456789") {
			return `"…"`
		}
		return word
	})
}

// row checks an entry, and replaces its key by the digest.
func (e *entry) row(line int) Row {
	row := Row{Record: e.Record, Line: line}
	row.SHA256 = strings.ToLower(strings.TrimSpace(row.SHA256))
	// An export, which has ids, holds only accounts that were accepted once.
	account := string(e.Account)
	if e.ID != "" {
		account = ""
	}
	switch key := strings.TrimSpace(e.Key); {
	case rounded.MatchString(key), rounded.MatchString(account):
		row.Problem = errors.New("a spreadsheet has rounded the key or the account as a number; format its column as text")
	case noValue.MatchString(key), noValue.MatchString(account):
		row.Problem = errors.New("the key or the account stands for a missing value, such as NULL or #N/A")
	case key == "" && row.SHA256 == "":
		row.Problem = errors.New("the row has neither key nor sha256")
	case key == "":
	case !keytext.IsWellFormed(key):
		row.Problem = keytext.ErrMalformed
	default:
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
		if row.SHA256 != "" && row.SHA256 != digest {
			row.Problem = errors.New("sha256 is not that of the key")
		}
		row.SHA256 = digest
	}
	return row
}
