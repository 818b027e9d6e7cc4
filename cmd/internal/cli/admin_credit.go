package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
)

type creditCommands struct {
	Add  creditAdd  `cmd:"" help:"Add to an account's balance, or correct it."`
	Show creditShow `cmd:"" help:"Show an account's balances."`
}

type creditAdd struct {
	Account keys.Text    `required:"" placeholder:"NAME" help:"Whose balance."`
	Rule    string       `placeholder:"NAME" help:"The rule whose balance it is. Any that counts money names the wallet, and so does wallet. Without it, the balance is the plan's."`
	Amount  signedAmount `required:"" placeholder:"N" help:"In the unit of the plan or rule, such as 5000 or 20.00. A negative one corrects."`
	ID      keys.Text    `required:"" placeholder:"REF" help:"Your reference, such as a payment's. It counts once, so a command can be run again."`
	Expires keys.Text    `placeholder:"TIME" help:"When the unused part lapses: a date, a time, or a length such as 14d."`
	adminFlags
}

// signedAmount is a flag's value that may start with a minus sign.
type signedAmount string

// Decode implements kong.MapperValue. kong would take "-5" for a flag.
func (a *signedAmount) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("expected an amount")
	}
	*a = signedAmount(token.String())
	return nil
}

func (creditAdd) Help() string {
	return `  plangate credit add --account acme --rule spend --amount 20.00 --id payment-1042
  plangate credit add --account acme --rule spend --amount 5.00 --id trial --expires 14d
  plangate credit add --account acme --rule spend --amount -20.00 --id refund-1042`
}

func (cmd *creditAdd) Run(c *console) error {
	deposit := operator.NewDeposit{Account: cmd.Account, Rule: cmd.Rule, Amount: keys.Text(cmd.Amount), ID: cmd.ID, Expires: cmd.Expires}
	result, err := call(c, &cmd.adminFlags, admin.AddCredit, deposit)
	if err != nil {
		return err
	}
	warn(c, result.Warning)
	if cmd.JSON {
		return printJSON(c, result)
	}
	if result.Repeated {
		c.printf("%s was added before, so nothing changed. ", cmd.ID)
	}
	c.printf("%s has %s left under %s.\n", result.Account, result.Left, metersOf(result.Balance))
	return nil
}

type creditShow struct {
	Account  string `required:"" placeholder:"NAME" help:"Whose balances."`
	Rule     string `placeholder:"NAME" help:"Only this rule's balance, plan for the plan's, or wallet."`
	Deposits bool   `help:"List the deposits, oldest first, in place of the balances."`
	adminFlags
}

const balanceHeading = "CREDIT UNDER\tADDED\tUSED\tLEFT"

func balanceCells(b operator.Balance) []string {
	var notes []string
	for _, part := range b.Lapsing {
		notes = append(notes, fmt.Sprintf("%s lapses at %s", part.Amount, part.Expires.Format(time.RFC3339)))
	}
	if b.Lapsed != "" {
		notes = append(notes, b.Lapsed.String()+" has lapsed")
	}
	left := b.Left.String()
	if len(notes) > 0 {
		left += " (" + strings.Join(notes, "; ") + ")"
	}
	return []string{metersOf(b), b.Added.String(), b.Used.String(), left}
}

// metersOf names all that share a balance.
func metersOf(b operator.Balance) string { return cmp.Or(strings.Join(b.Rules, ", "), b.Meter) }

func (cmd *creditShow) Run(c *console) error {
	account := admin.OneAccount{Account: cmd.Account}
	balances, err := call(c, &cmd.adminFlags, admin.ListBalances, admin.BalanceQuery{OneAccount: account, Rule: cmd.Rule})
	if err != nil {
		return err
	}
	if !cmd.Deposits {
		return printTable(c, &cmd.adminFlags, balances.Items, balanceHeading, balanceCells)
	}
	deposits := []operator.Deposit{}
	for _, balance := range balances.Items {
		more, err := getAll(c, &cmd.adminFlags, admin.ListDeposits, admin.DepositQuery{OneAccount: account, Rule: balance.Meter})
		if err != nil {
			return err
		}
		deposits = append(deposits, more...)
	}
	slices.SortStableFunc(deposits, func(a, b operator.Deposit) int { return a.At.Compare(b.At) })
	return printTable(c, &cmd.adminFlags, deposits, "AT\tUNDER\tAMOUNT\tID", func(d operator.Deposit) []string {
		amount := d.Amount.String()
		if !d.Expires.IsZero() {
			amount += " until " + d.Expires.Format(time.RFC3339)
		}
		return []string{d.At.Format(time.RFC3339), d.Meter, amount, d.ID}
	})
}
