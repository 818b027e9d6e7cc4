package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/keyfile"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

type usageCommand struct {
	subjectFlags
	From   string `placeholder:"DATE" help:"Export daily usage as CSV, from this day in UTC, such as 2028-01-01."`
	To     string `placeholder:"DATE" help:"The last day to export; today unless given."`
	Detail bool   `help:"Export a row for each meter and model, with its overage and credit."`
	adminFlags
}

func (usageCommand) Help() string {
	return `It spends and writes nothing. An export needs usage_history in the policy. Without --detail it has each account's plan cost.

  plangate usage --account acme
  plangate usage --from 2028-01-01 --to 2028-01-31 --detail >january.csv`
}

func (cmd *usageCommand) Run(c *console) error {
	if cmd.From != "" || cmd.To != "" || cmd.Detail {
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
	if cmd.Detail {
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
	rows, err := getAll(c, &cmd.adminFlags, admin.ListUsageDetail, query)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b operator.UsageDetail) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Meter, b.Meter), cmp.Compare(a.Model, b.Model))
	})
	heading := []string{"date", "account", "meter", "model", "amount", "overage", "credit"}
	return printCSV(c, &cmd.adminFlags, rows, heading, func(row operator.UsageDetail) []string {
		return []string{
			row.Date, keyfile.Guard(row.Account), keyfile.Guard(row.Meter), keyfile.Guard(row.Model),
			row.Amount.String(), row.Overage.String(), row.Credit.String(),
		}
	})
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
	if cmd.From == "" {
		return nil
	}
	retention, err := call(c, &cmd.adminFlags, admin.GetUsageRetention, struct{}{})
	if err != nil {
		return err
	}
	kept := time.Duration(retention.Seconds) * time.Second
	from, err := timetext.ParseTime(cmd.From)
	oldest := time.Now().Add(-kept).UTC().Truncate(store.Day)
	if err == nil && from.Before(oldest) {
		warn(c, fmt.Sprintf("usage_history is %s, so days before %s may be missing", timetext.FormatDuration(kept), oldest.Format(time.DateOnly)))
	}
	return err
}
