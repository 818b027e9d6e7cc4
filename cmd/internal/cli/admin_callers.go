package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/keyfile"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

type subjectFlags struct {
	Account string `xor:"subject" placeholder:"NAME" help:"An account."`
	Address string `xor:"subject" placeholder:"IP" help:"A caller without a key."`
}

func (f subjectFlags) subject() (gate.Subject, error) {
	if f.Account+f.Address == "" {
		return gate.Subject{}, usageError{errors.New("name a caller with --account or --address")}
	}
	return gate.Subject(f), nil
}

type usageCommand struct {
	subjectFlags
	From string `placeholder:"DATE" help:"Export daily usage as CSV, from this day in UTC, such as 2028-01-01."`
	To   string `placeholder:"DATE" help:"The last day to export; today unless given."`
	adminFlags
}

func (usageCommand) Help() string {
	return `It spends and writes nothing. Daily usage is each account's admitted plan cost, and needs usage_history in the policy.

  plangate usage --account acme
  plangate usage --from 2028-01-01 --to 2028-01-31 >january.csv`
}

func (cmd *usageCommand) Run(c *console) error {
	if cmd.From+cmd.To != "" {
		return cmd.export(c)
	}
	if _, err := cmd.subject(); err != nil {
		return err
	}
	usage, err := get[gate.Usage](c, &cmd.adminFlags, "/v1/usage", url.Values{"account": {cmd.Account}, "address": {cmd.Address}})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, usage)
	}
	if c.printf("%s, on plan %s", cmd.Account+cmd.Address, cmp.Or(usage.Plan, "none")); usage.BannedFor > 0 {
		c.printf(", banned for %v", time.Duration(usage.BannedFor)*time.Second)
	}
	c.printf("\n\n")
	return printTable(c, &cmd.adminFlags, usage.Limits, "LIMIT\tRATE\tUSED\tREMAINING\tRESET IN", func(l gate.LimitStatus) []string {
		return []string{l.Name, l.Rate, fmt.Sprint(l.Used), fmt.Sprint(l.Remaining), (time.Duration(l.Reset) * time.Second).String()}
	})
}

func (cmd *usageCommand) export(c *console) error {
	if cmd.Address != "" {
		return usageError{errors.New("daily usage is kept for accounts, not addresses")}
	}
	days, err := getAll[operator.DailyUsage](c, &cmd.adminFlags, "/v1/usage/daily", url.Values{"account": {cmd.Account}, "from": {cmd.From}, "to": {cmd.To}})
	if err != nil {
		return err
	}
	if err := cmd.warnOfForgottenDays(c); err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, days)
	}
	rows := [][]string{{"date", "account", "cost"}}
	for _, day := range days {
		rows = append(rows, []string{day.Date, keyfile.Guard(day.Account), strconv.FormatInt(day.Cost, 10)})
	}
	return csv.NewWriter(c.out).WriteAll(rows)
}

// warnOfForgottenDays keeps a bill from being made of part of a period.
func (cmd *usageCommand) warnOfForgottenDays(c *console) error {
	policy, err := get[view.Policy](c, &cmd.adminFlags, "/v1/policy", nil)
	if err != nil {
		return err
	}
	kept, err := timetext.ParseDuration(policy.UsageHistory)
	if err != nil {
		return err
	}
	oldest := time.Now().Add(-kept).UTC().Truncate(store.Day)
	if from, err := timetext.ParseTime(cmd.From); err == nil && from.Before(oldest) {
		fmt.Fprintf(c.err, "warning: usage_history is %s, so days before %s may be missing\n", policy.UsageHistory, oldest.Format(time.DateOnly))
	}
	return nil
}

type resetCommand struct {
	subjectFlags
	adminFlags
}

func (resetCommand) Help() string {
	return "It clears the plan's counters and those of every rule that are the caller's own. Bans and daily usage stay."
}

func (cmd *resetCommand) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, "/v1/reset", subject, "Cleared the counters of "+cmd.Account+cmd.Address+".")
}

type bansCommands struct {
	List bansList `cmd:"" help:"List the bans in force."`
	Add  bansAdd  `cmd:"" help:"Ban a caller on every path that is not exempt."`
	Lift bansLift `cmd:"" help:"End a caller's bans and backoff, and forget their offences."`
}

type bansList struct{ adminFlags }

func (cmd *bansList) Run(c *console) error {
	bans, err := getAll[operator.Ban](c, &cmd.adminFlags, "/v1/bans", url.Values{})
	if err != nil {
		return err
	}
	return printTable(c, &cmd.adminFlags, bans, "CALLER\tON\tUNTIL\tCAUSE", func(ban operator.Ban) []string {
		cause := "offences"
		if ban.ByOperator {
			cause = "operator"
		}
		return []string{ban.Account + ban.Address, cmp.Or(ban.Rule, "every path"), ban.Until.Format(time.RFC3339), cause}
	})
}

type bansAdd struct {
	subjectFlags
	For string `required:"" placeholder:"TIME" help:"How long, such as 2h or 7d."`
	adminFlags
}

func (bansAdd) Help() string {
	return `Banning an address refuses its requests without a key; the policy's block refuses all of them.

  plangate bans add --account acme --for 2h`
}

func (cmd *bansAdd) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, "/v1/bans", admin.NewBan{Subject: subject, For: cmd.For}, "Banned "+cmd.Account+cmd.Address+" for "+cmd.For+".")
}

type bansLift struct {
	subjectFlags
	adminFlags
}

func (cmd *bansLift) Run(c *console) error {
	subject, err := cmd.subject()
	if err != nil {
		return err
	}
	return change(c, &cmd.adminFlags, "/v1/bans/lift", subject, cmd.Account+cmd.Address+" is not banned now.")
}
