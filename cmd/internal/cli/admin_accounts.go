package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

type accountsCommands struct {
	List     accountsList     `cmd:"" help:"List accounts with their usage."`
	Show     accountsShow     `cmd:"" help:"Show an account's limits, slots, keys, credit, bans and latest refusals."`
	Set      accountsSet      `cmd:"" help:"Change an account's plan, limits, cap, allow, billing date, parent or prices."`
	EndRaise accountsEndRaise `cmd:"" help:"End an account's newest raise."`
	Suspend  accountsSuspend  `cmd:"" help:"Refuse an account's requests with 402 and a reason."`
	Resume   accountsResume   `cmd:"" help:"End an account's suspension."`
}

type accountArgument struct {
	Account keys.Text `arg:"" help:"The account's name."`
}

func (a accountArgument) name() admin.AccountName { return admin.AccountName(a) }

type accountsList struct {
	Search string `placeholder:"TEXT" help:"Part of the name in any letter case, or a key's id."`
	Near   string `placeholder:"80%" help:"Only those that have used this share of some limit."`
	Top    int    `placeholder:"N" help:"Only the N that used the most, largest first."`
	Meter  string `placeholder:"RULE" help:"Show and rank by a rule's amounts, and not by the plan's cost."`
	adminFlags
}

func (accountsList) Help() string {
	return `USED covers the last 30 days if the policy has usage_history. Otherwise it is the count of the longest limit.

  plangate accounts list --near 80%
  plangate accounts list --top 10 --meter spend`
}

func (cmd *accountsList) Run(c *console) error {
	query := admin.AccountQuery{Search: cmd.Search, Near: cmd.Near, Meter: cmd.Meter}
	if cmd.Top != 0 {
		query.Top = json.Number(fmt.Sprint(cmd.Top))
	}
	accounts, err := getAll(c, &cmd.adminFlags, admin.SearchAccounts, query)
	if err != nil {
		return err
	}
	if cmd.Top != 0 {
		accounts = operator.Largest(accounts, cmd.Top)
	}
	return printTable(c, &cmd.adminFlags, accounts, "ACCOUNT\tPLAN\tUSED\tFULLEST LIMIT\tSTATE", func(s operator.AccountSummary) []string {
		fullest := "none"
		if s.Fullest != nil {
			fullest = fmt.Sprintf("%.0f%% of %s", 100*s.Share, limitLabel(*s.Fullest))
		}
		return []string{s.Account, cmp.Or(s.Plan, "none"), s.Used.String(), fullest, stateOf(s)}
	})
}

func stateOf(s operator.AccountSummary) string {
	switch {
	case s.Fault != "":
		return s.Fault
	case s.Suspended != "":
		return "suspended: " + s.Suspended
	case s.BannedFor > 0:
		return "banned for " + secondsText(s.BannedFor)
	}
	return "active"
}

type accountsSet struct {
	accountArgument
	Plan        *keys.Text `placeholder:"NAME" help:"A plan of the policy, which replaces that of each key."`
	Limits      *string    `placeholder:"RATE,..." help:"Limits that replace the plan's of the same period."`
	Rules       *keys.Text `placeholder:"YAML" help:"The same for rules, such as '{search: 5/min}'."`
	Until       *keys.Text `placeholder:"TIME" help:"When these limits and rules end: a date, a time, or a length such as 7d."`
	Renews      *keys.Text `placeholder:"DATE" help:"A billing date; monthly and yearly quotas renew on its day."`
	Parent      *keys.Text `placeholder:"ACCOUNT" help:"An account that each request is also charged to."`
	PriceFactor *keys.Text `placeholder:"N" help:"Multiplies the cost of each call to a language model, such as 1.2, in place of the plan's."`
	Weight      *keys.Text `placeholder:"N" help:"The account's share of a counter that several wait for, in place of the plan's."`
	restrictionFlags
	adminFlags
}

func (accountsSet) Help() string {
	return `It applies to all of the account's keys, whatever their source, within a second. Usage stays. An empty value clears a field. With --until, the limits are a raise, which is added to those in force.

  plangate accounts set acme --plan pro
  plangate accounts set acme --cap 50.00/month
  plangate accounts set acme --limits 50000/day --until 2028-02-01
  plangate accounts set acme-research --parent acme`
}

func (cmd *accountsSet) Run(c *console) error {
	edit := keys.AccountEdit{
		Plan:        cmd.Plan,
		Limits:      changedLimits(cmd.Limits),
		Rules:       cmd.Rules,
		Cap:         cmd.changedCap(),
		Allow:       cmd.Allow,
		Until:       cmd.Until,
		Renews:      cmd.Renews,
		Parent:      cmd.Parent,
		PriceFactor: cmd.PriceFactor,
		Weight:      cmd.Weight,
	}
	return changeAccount(c, &cmd.adminFlags, admin.SetAccount, admin.AccountEdit{AccountName: cmd.name(), AccountEdit: edit})
}

type accountsEndRaise struct {
	accountArgument
	adminFlags
}

func (cmd *accountsEndRaise) Run(c *console) error {
	return changeAccount(c, &cmd.adminFlags, admin.EndRaise, admin.RaiseToEnd{AccountName: cmd.name()})
}

type accountsSuspend struct {
	accountArgument
	Reason keys.Text `required:"" placeholder:"TEXT" help:"What the account's callers are told."`
	adminFlags
}

func (accountsSuspend) Help() string {
	return `It also suspends the accounts below this one.

  plangate accounts suspend acme --reason "Invoice 1042 is overdue."`
}

func (cmd *accountsSuspend) Run(c *console) error {
	return changeAccount(c, &cmd.adminFlags, admin.SuspendAccount, admin.Suspension{AccountName: cmd.name(), Reason: cmd.Reason})
}

type accountsResume struct {
	accountArgument
	adminFlags
}

func (cmd *accountsResume) Run(c *console) error {
	return changeAccount(c, &cmd.adminFlags, admin.ResumeAccount, cmd.name())
}

// changeAccount posts a change, and prints the record that results.
func changeAccount[In any](c *console, f *adminFlags, route admin.Route[In, admin.ChangedAccount], in In) error {
	changed, err := call(c, f, route, in)
	if err != nil {
		return err
	}
	warn(c, changed.Warnings...)
	if f.JSON {
		return printJSON(c, changed)
	}
	printRecord(c, changed.Account)
	for _, sentence := range changed.Raised {
		c.printf("%s\n", sentence)
	}
	return nil
}

func printRecord(c *console, account *keys.Account) {
	var raises []string
	for _, raise := range account.Raises() {
		raises = append(raises, raise.String())
	}
	var priceFactor string
	if account.PriceFactor != "" {
		priceFactor = "times " + string(account.PriceFactor)
	}
	for _, field := range [][2]string{
		{"account", account.Name},
		{"plan", cmp.Or(string(account.Plan), "that of each key")},
		{"limits", string(account.Limits)},
		{"rules", string(account.Rules)},
		{"cap", oneLine(account.Cap)},
		{"allow", oneLine(account.Allow)},
		{"temporary", strings.Join(raises, "; ")},
		{"renews", string(account.Renews)},
		{"parent", string(account.Parent)},
		{"prices", priceFactor},
		{"weight", string(account.Weight)},
		{"suspended", string(account.Suspended)},
	} {
		if field[1] != "" {
			c.printf("%-11s%s\n", field[0], field[1])
		}
	}
}
