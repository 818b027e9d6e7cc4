package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/keyfile"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

type callsCommands struct {
	List    callsList    `cmd:"" default:"withargs" help:"Export the records of calls as CSV. The word list may be left out."`
	Correct callsCorrect `cmd:"" help:"Say what a call should have cost. A new record has the difference."`
}

func (callsCommands) Help() string {
	return `Without a command it lists, and plangate calls list --help has the filters.

  plangate calls --account acme --from 2028-01-01 --to 2028-01-31 >january.csv
  plangate calls --id ID
  plangate calls correct ID --cost 0.00 --reason "the answer was cut off"`
}

type callsList struct {
	Account string `placeholder:"NAME" help:"Only this account's, newest first, with those that it paid for as a parent. Without it, all come in the order in which they were written."`
	Key     string `placeholder:"ID" help:"Only those of the key with this id."`
	From    string `placeholder:"DATE" help:"The first day in UTC, such as 2028-01-01, or a time."`
	To      string `placeholder:"DATE" help:"The last day in UTC, or a time."`
	ID      string `placeholder:"ID" help:"Only the call with this id, from x-plangate-call, and its corrections."`
	adminFlags
}

func (cmd *callsList) Run(c *console) error {
	query := admin.CallQuery{ID: cmd.ID, Key: cmd.Key}
	query.HistoryQuery = admin.HistoryQuery{From: cmd.From, To: cmd.To, PageQuery: admin.PageQuery{Account: cmd.Account}}
	// The list may be far larger than memory, so each page is printed as it comes.
	var printer callPrinter = &callsAsCSV{table: csv.NewWriter(c.out)}
	if cmd.JSON {
		printer = &callsAsJSON{console: c}
	}
	for cursor := ""; ; {
		query.StartAt(cursor)
		page, err := call(c, &cmd.adminFlags, admin.SearchCalls, query)
		if err != nil {
			return err
		}
		err = printer.print(page.Items, cursor == "", page.Next == "")
		if err != nil || page.Next == "" {
			return err
		}
		cursor = page.Next
	}
}

// callPrinter prints a list of calls, a page at a time.
type callPrinter interface {
	print(page []history.Call, isFirst, isLast bool) error
}

type callsAsCSV struct{ table *csv.Writer }

var callHeading = []string{
	"id", "time", "account", "key_id", "user", "method", "path", "status", "model", "usage",
	"cost", "overage", "credit", "basis", "corrects", "reason",
}

// timeWithMilliseconds has one width, so that its text sorts as the times do.
const timeWithMilliseconds = "2006-01-02T15:04:05.000Z07:00"

func (p *callsAsCSV) print(page []history.Call, isFirst, _ bool) error {
	var rows [][]string
	if isFirst {
		rows = append(rows, callHeading)
	}
	for _, call := range page {
		var usage []string
		for _, kind := range slices.Sorted(maps.Keys(call.Usage)) {
			usage = append(usage, fmt.Sprint(kind, "=", call.Usage[kind]))
		}
		rows = append(rows, []string{
			keyfile.Guard(call.ID), call.Time.Format(timeWithMilliseconds), keyfile.Guard(call.Account), call.KeyID, textCell(call.User),
			textCell(call.Method), textCell(call.Path), strconv.Itoa(call.Status), textCell(call.Model), textCell(strings.Join(usage, " ")),
			call.Cost.String(), call.Overage.String(), call.Credit.String(), string(call.Basis), keyfile.Guard(call.Corrects), textCell(call.Reason),
		})
	}
	return p.table.WriteAll(rows)
}

// callsAsJSON prints one array, with a call on each line.
type callsAsJSON struct {
	console   *console
	separator string
}

func (p *callsAsJSON) print(page []history.Call, isFirst, isLast bool) error {
	var text []byte
	if isFirst {
		text = append(text, '[')
	}
	for _, call := range page {
		line, err := json.Marshal(call)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s\n  %s", p.separator, line)
		p.separator = ","
	}
	if isLast {
		text = append(text, "\n]\n"...)
	}
	_, err := p.console.out.Write(text)
	return err
}

type callsCorrect struct {
	ID     keys.Text    `arg:"" help:"The call's id, from x-plangate-call."`
	Cost   signedAmount `required:"" placeholder:"N" help:"What the whole call should have cost, in money, such as 0.25."`
	Reason keys.Text    `required:"" placeholder:"TEXT" help:"Why, for the record and the audit trail. Callers do not see it."`
	adminFlags
}

func (callsCorrect) Help() string {
	return `No record is ever changed. The new one is in today's usage, as the call's day may have been invoiced. A lower cost takes back overage first, and then returns credit. It is safe to run again.`
}

func (cmd *callsCorrect) Run(c *console) error {
	correction := operator.NewCorrection{ID: cmd.ID, Cost: keys.Text(cmd.Cost), Reason: cmd.Reason}
	result, err := call(c, &cmd.adminFlags, admin.CorrectCall, correction)
	switch {
	case err != nil:
		return err
	case cmd.JSON:
		return printJSON(c, result)
	case result.Added == nil:
		c.printf("The call of %s comes to %s already, so nothing changed.\n", result.Account, result.Cost)
	default:
		c.printf("The call of %s came to %s, and now comes to %s. The record %s has the difference.\n",
			result.Account, result.Before, result.Cost, result.Added.ID)
	}
	return nil
}
