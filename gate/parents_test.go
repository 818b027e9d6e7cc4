package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store/memstore"
)

// newDurableRig is a gate with books, which can keep accounts.
func newDurableRig(t *testing.T, policy string) *rig {
	t.Helper()
	return newReplica(t, policy, memstore.New(memstore.Options{}), testbooks.New(t))
}

func (r *rig) setAccount(name string, edit keys.AccountEdit) {
	r.t.Helper()
	_, err := r.Keys().Manager().SetAccount(r.t.Context(), name, edit)
	if err != nil {
		r.t.Fatal(err)
	}
}

const teams = `
usage_path: /usage
plans:
  team: {limits: 10/h, ban: {after: 1, within: 1h, for: 1h}}
  company: {limits: 3/h, ban: {after: 1, within: 1h, for: 1h}}
keys:
  static:
    - {key: red, plan: team, account: red}
    - {key: blue, plan: team, account: blue}
    - {key: boss, plan: company, account: acme}
`

func newTeams(t *testing.T, more string) *rig {
	t.Helper()
	r := newDurableRig(t, teams+more)
	r.setAccount("red", keys.AccountEdit{Parent: new(keys.Text("acme"))})
	r.setAccount("blue", keys.AccountEdit{Parent: new(keys.Text("acme"))})
	return r
}

// used lists an account's limits as NAME=USED.
func (r *rig) usedBy(account string) string {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), Subject{Account: account})
	if err != nil {
		r.t.Fatal(err)
	}
	return describeUsage(usage)
}

func describeUsage(usage Usage) string {
	var parts []string
	for _, limit := range usage.Limits {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s=%d", limit.Model, limit.Name, limit.Used)))
	}
	return strings.Join(parts, ", ")
}

func TestAParentsRefusalCostsNothingAndBansNobody(t *testing.T) {
	r := newTeams(t, "")
	r.expect(request("GET /", "x-api-key:red"), 200, 200)
	r.expect(request("GET /", "x-api-key:blue"), 200, 429, 429, 429)
	r.expect(request("GET /", "x-api-key:red"), 429, 429)
	equal(t, r.usedBy("red"), "team/hour=2, company/hour=3")
	equal(t, r.usedBy("blue"), "team/hour=1, company/hour=3")
	equal(t, r.usedBy("acme"), "company/hour=3")
}

func TestAParentPaysTheRulesThatCountByCaller(t *testing.T) {
	r := newTeams(t, `
rules:
  - {name: each, limits: 9/h}
  - {name: large, match: {plan: company}, limits: 9/h, charge: 2}
  - {name: site, by: all, limits: 2/h}
  - {name: per-key, by: key, limits: 2/h}`)
	r.expect(request("GET /", "x-api-key:red"), 200, 200, 429)
	equal(t, r.usedBy("acme"), "company/hour=2, each/hour=2, large/hour=4")

	r.expectRule(RuleRequest{Rule: "each", Identity: "blue", Cost: 7}, Admitted)
	r.expectRule(RuleRequest{Rule: "each", Identity: "red"}, Limited)
}

func TestAParentLimitsNoAccountThatIsNeverLimited(t *testing.T) {
	r := newTeams(t, `never_limit: "account:red"`)
	r.expect(request("GET /", "x-api-key:red"), 200, 200, 200, 200)
	equal(t, r.usedBy("acme"), "company/hour=0")
}

func TestBlockingOrSuspendingAParentStopsItsChildren(t *testing.T) {
	newTeams(t, `block: "account:acme"`).expect(request("GET /", "x-api-key:red"), 403)

	r := newTeams(t, "rules: {name: jobs, limits: 9/h}")
	_, err := r.Keys().Manager().Suspend(t.Context(), "acme", "Invoice 7 is unpaid.")
	equal(t, err, nil)
	equal(t, r.expect(request("GET /", "x-api-key:red"), 402).Detail, "This account is suspended: Invoice 7 is unpaid.")
	r.expectRule(RuleRequest{Rule: "jobs", Identity: "red"}, Suspended)
	usage := r.Decide(t.Context(), request("GET /usage", "x-api-key:red"))
	equal(t, strings.Contains(usage.Body, `"suspended":"Invoice 7 is unpaid."`), true)
}
