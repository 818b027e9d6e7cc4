package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/keyfile"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

type usageCommand struct {
	subjectFlags
	From   string `placeholder:"DATE" help:"Export daily usage as CSV, from this day in UTC, such as 2028-01-01."`
	To     string `placeholder:"DATE" help:"The last day to export; today unless given."`
	Detail bool   `help:"Export a row for each meter and model, with its overage and credit."`
	By     string `placeholder:"LIST" help:"Split the rows of --detail by any of key, user and plan, with commas between."`
	adminFlags
}

func (usageCommand) Help() string {
	return `It spends nothing. Without usage_history in the policy, an export has only what can be billed, and needs books that last. Without --detail it has each account's plan cost.

  plangate usage --account acme
  plangate usage --from 2028-01-01 --to 2028-01-31 --detail >january.csv
  plangate usage --account acme --from 2028-01-01 --detail --by key,user`
}

func (cmd *usageCommand) Run(c *console) error {
	if cmd.From != "" || cmd.To != "" || cmd.Detail || cmd.By != "" {
		return cmd.export(c)
	}
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	usage, err := call(c, &cmd.adminFlags, admin.GetUsage, subject)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, usage)
	}
	c.printf("%s, on plan %s", cmd.name(), cmp.Or(usage.Plan, "none"))
	if usage.BannedFor > 0 {
		c.printf(", banned for %s", secondsText(usage.BannedFor))
	}
	if usage.Suspended != "" {
		c.printf(", suspended: %s", usage.Suspended)
	}
	c.printf("\n")
	printLimits(c, usage.Limits)
	printSlots(c, usage.Slots)
	return nil
}

func secondsText(seconds int64) string { return (time.Duration(seconds) * time.Second).String() }

func printLimits(c *console, limits []gate.LimitStatus) {
	heading := "LIMIT\tRATE\tUSED\tREMAINING\tRESET IN"
	goesBeyond := slices.ContainsFunc(limits, func(l gate.LimitStatus) bool { return l.Beyond != "" })
	if goesBeyond {
		heading += "\tBEYOND"
	}
	printSection(c, limits, heading, func(l gate.LimitStatus) []string {
		cells := []string{limitLabel(l), l.Rate, l.Format(l.Used), l.Format(l.Remaining), secondsText(l.Reset)}
		if goesBeyond {
			cells = append(cells, describeBeyond(l))
		}
		return cells
	})
}

func describeBeyond(l gate.LimitStatus) string {
	switch {
	case l.Beyond == "credit":
		return fmt.Sprintf("%s from credit, %s left", l.Format(l.CreditUsed), l.Format(l.Credit))
	case l.Beyond == "overage" && (l.CreditUsed != 0 || l.Credit != 0):
		return fmt.Sprintf("%s overage, %s from credit, %s left", l.Format(l.Overage), l.Format(l.CreditUsed), l.Format(l.Credit))
	case l.Beyond == "overage" && l.Cap > 0:
		return fmt.Sprintf("%s overage, cap %s", l.Format(l.Overage), l.Format(l.Cap))
	case l.Beyond == "overage":
		return l.Format(l.Overage) + " overage"
	}
	return ""
}

func printSlots(c *console, slots []gate.SlotStatus) {
	printSection(c, slots, "SLOTS OF\tIN USE\tLIMIT", func(s gate.SlotStatus) []string {
		return []string{counterLabel(s.Name, s.Model, s.Parent), fmt.Sprint(s.InUse), fmt.Sprint(s.Limit)}
	})
}

func limitLabel(l gate.LimitStatus) string { return counterLabel(l.Name, l.Model, l.Parent) }

// counterLabel names a counter. A client chose the model, so it must not reach a terminal as control characters.
func counterLabel(name, model, parent string) string {
	if model != "" {
		name += " " + strconv.Quote(model)
	}
	if parent != "" {
		name += " of " + parent
	}
	return name
}

func (cmd *usageCommand) export(c *console) error {
	if cmd.Address != "" {
		return usageError{errors.New("daily usage is kept for accounts, not addresses")}
	}
	query := admin.HistoryQuery{From: cmd.From, To: cmd.To, PageQuery: admin.PageQuery{Account: cmd.Account}}
	export := cmd.exportCosts
	if cmd.Detail || cmd.By != "" {
		export = cmd.exportDetail
	}
	err := export(c, query)
	if err != nil {
		return err
	}
	return cmd.warnOfForgottenDays(c)
}

func (cmd *usageCommand) exportCosts(c *console, query admin.HistoryQuery) error {
	days, err := getAll(c, &cmd.adminFlags, admin.ListDailyUsage, query)
	if err != nil {
		return err
	}
	slices.SortFunc(days, func(a, b operator.DailyUsage) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Account, b.Account))
	})
	return printCSV(c, &cmd.adminFlags, days, []string{"date", "account", "cost"}, func(day operator.DailyUsage) []string {
		return []string{day.Date, keyfile.Guard(day.Account), strconv.FormatInt(day.Cost, 10)}
	})
}

func (cmd *usageCommand) exportDetail(c *console, query admin.HistoryQuery) error {
	by, err := history.ReadGrouping(cmd.By)
	if err != nil {
		return usageError{err}
	}
	rows, err := getAll(c, &cmd.adminFlags, admin.ListUsageDetail, admin.DetailQuery{HistoryQuery: query, By: cmd.By})
	if err != nil {
		return err
	}
	// The rows of one model keep the server's order: by key, user and plan.
	slices.SortStableFunc(rows, func(a, b history.UsageDetail) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Meter, b.Meter), cmp.Compare(a.Model, b.Model))
	})
	asked := func(key, user, plan string) (cells []string) {
		if by.Key {
			cells = append(cells, key)
		}
		if by.User {
			cells = append(cells, textCell(user))
		}
		if by.Plan {
			cells = append(cells, keyfile.Guard(plan))
		}
		return cells
	}
	heading := append([]string{"date", "account", "meter", "model", "amount", "overage", "credit"}, asked("key_id", "user", "plan")...)
	return printCSV(c, &cmd.adminFlags, rows, heading, func(row history.UsageDetail) []string {
		cells := []string{
			row.Date, keyfile.Guard(row.Account), keyfile.Guard(row.Meter), textCell(row.Model),
			row.Amount.String(), row.Overage.String(), row.Credit.String(),
		}
		return append(cells, asked(row.KeyID, row.User, row.Plan)...)
	})
}

// textCell keeps what a client wrote from being run by a spreadsheet, or by a terminal.
func textCell(text string) string {
	return keyfile.Guard(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text))
}

// printCSV prints items as CSV, or as JSON if that was asked for.
func printCSV[T any](c *console, f *adminFlags, items []T, heading []string, cells func(T) []string) error {
	if f.JSON {
		return printJSON(c, items)
	}
	// A write error sticks to the writer, whose Error reports it.
	table := csv.NewWriter(c.out)
	_ = table.Write(heading)
	for _, item := range items {
		_ = table.Write(cells(item))
	}
	table.Flush()
	return table.Error()
}

// warnOfForgottenDays keeps a bill from being made of part of a period.
func (cmd *usageCommand) warnOfForgottenDays(c *console) error {
	retention, err := call(c, &cmd.adminFlags, admin.GetUsageRetention, struct{}{})
	if err != nil {
		return err
	}
	if retention.Seconds == 0 {
		warn(c, "the policy has no usage_history, so the export has only what can be billed, of the last 400 days")
		return nil
	}
	kept := time.Duration(retention.Seconds) * time.Second
	from, err := timetext.ParseTime(cmd.From)
	oldest := time.Now().Add(-kept).UTC().Truncate(store.Day)
	if err == nil && from.Before(oldest) {
		warn(c, fmt.Sprintf("usage_history is %s, so days before %s may be missing", timetext.FormatDuration(kept), oldest.Format(time.DateOnly)))
	}
	return nil
}
