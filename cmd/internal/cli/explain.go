package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/keys/sqlsource"
	"github.com/plangate/plangate/store/memstore"
)

type explainCommand struct {
	policyFlag
	Live    bool     `help:"Ask the running server, which knows managed keys, accounts, counters and bans."`
	Key     string   `placeholder:"KEY" help:"The request's API key. Set PLANGATE_KEY to keep it out of your shell's history."`
	Address string   `default:"192.0.2.1" placeholder:"IP" help:"Who connects to Envoy (default: ${default})."`
	Header  []string `sep:"none" placeholder:"NAME:VALUE" help:"A header of the request; may be repeated. Host and x-forwarded-for go here."`
	Body    string   `placeholder:"JSON" help:"The request's body, where a rule or an allow reads it."`
	adminFlags
	Method string `arg:"" help:"Such as GET."`
	Path   string `arg:"" help:"The path, with any query."`
}

func (explainCommand) Help() string {
	return `It prints the caller, the plan, each rule with why it matched or did not, and the limits. It reads no counter, and asks the policy's lookup about a key that is not static. With --live it asks the running server in place of reading a policy. So it does for a key that starts with pgk_, if PLANGATE_ADMIN_TOKEN is set.

  plangate explain --key token-1234 GET /search?q=maps
  plangate explain --address 10.0.0.5 --header x-forwarded-for:203.0.113.9 POST /login`
}

func (cmd *explainCommand) Run(c *console) error {
	example := gate.Example{Method: cmd.Method, Path: cmd.Path, Key: cmd.Key, Address: cmd.Address, Headers: cmd.Header, Body: cmd.Body}
	request, err := example.Request()
	if err != nil {
		return usageError{err}
	}
	var x gate.Explanation
	if cmd.Live || cmd.hasManagedKey() && cmd.AdminToken != "" {
		x, err = call(c, &cmd.adminFlags, admin.Explain, example)
	} else {
		x, err = cmd.explainByPolicy(c, request)
	}
	if err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c, x)
	}
	printExplanation(c, &x)
	return nil
}

func (cmd *explainCommand) hasManagedKey() bool { return strings.HasPrefix(cmd.Key, keys.Prefix) }

// explainByPolicy decides a request as a server with an empty store would.
func (cmd *explainCommand) explainByPolicy(c *console, request *gate.Request) (gate.Explanation, error) {
	policy, err := cmd.load()
	if err != nil {
		return gate.Explanation{}, err
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{Keys: keys.Options{OpenSQL: sqlsource.Open}})
	defer g.Close()
	x := g.Explain(c.ctx, request)
	if x.Account == "" && cmd.hasManagedKey() {
		return x, errors.New("only a running server knows managed keys; set PLANGATE_ADMIN_TOKEN to ask it")
	}
	return x, nil
}

func printExplanation(c *console, x *gate.Explanation) {
	caller := "address " + x.Address.String()
	if x.Account != "" {
		caller = fmt.Sprintf("account %s (key id %s), from %s", x.Account, x.KeyID, x.Address)
	}
	c.printf("caller  %s\n", caller)
	c.printf("plan    %s\n", cmp.Or(x.Plan, "none"))
	c.printf("answer  %s\n", strings.TrimSpace(describeAnswer(x)+". "+x.Detail))
	if len(x.Rules) > 0 {
		c.printf("\nrules\n")
	}
	for _, rule := range x.Rules {
		matched := "no"
		if rule.Matched {
			matched = "yes"
		}
		c.printf("  %-4s%s: %s\n", matched, rule.Name, rule.Why)
	}
	for _, allow := range x.Allows {
		c.printf("\n%s\n", ofParent(allow.Of, allow.Parent))
		printAllow(c, &allow.Allow)
	}
	for _, charge := range x.Charges {
		printCharge(c, charge, x.Plan)
	}
}

func describeAnswer(x *gate.Explanation) string {
	switch {
	case x.Reason == gate.Answered:
		return "does not reach the API"
	case x.Status != 0:
		return fmt.Sprintf("refused with %d", x.Status)
	case x.Reason == gate.Exempt:
		return "passes, as it is exempt"
	case len(x.Charges) == 0:
		return "passes, as no limit applies"
	}
	return "passes if its limits have room"
}

// ofParent says in a heading which parent account it speaks of, if any.
func ofParent(heading, parent string) string {
	if parent == "" {
		return heading
	}
	return heading + " (parent " + parent + ")"
}

func printCharge(c *console, charge gate.ExplainedCharge, plan string) {
	heading := "plan " + plan
	if charge.Rule != "" {
		heading = "rule " + charge.Rule
	}
	if charge.CapOf != "" {
		heading = "cap of the " + charge.CapOf
	}
	heading = ofParent(heading, charge.Parent) + ": costs " + money.FormatCount(charge.Cost, len(charge.Limits) > 0 && charge.Limits[0].Money)
	if charge.Held {
		heading += ", settled when the response ends"
	}
	c.printf("\n%s\n", heading)
	printTerms(c, charge.Terms)
	printField(c, "counted in", charge.Record)
}
