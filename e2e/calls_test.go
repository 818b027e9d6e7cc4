package e2e

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// callsPolicy makes each answer of answerWithUsage cost 0.25.
const callsPolicy = `
usage_path: /usage
usage_history: 90d
prices: [{model: "*", input: 1000, output: 3000}]
plans: {pro: {limits: 1000/month}}
rules:
  - {name: spend, match: {path: /v1/**}, charge: {llm: cost}, limits: {rate: 0.25/month, beyond: overage}}
  - {name: secret, match: {path: /v1/**}, charge: {llm: total_tokens}, limits: {rate: 10000000/day, hidden: true}}
`

func answerWithUsage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"object": "chat.completion", "usage": {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}}`)
}

func openCallsShop(t *testing.T, books string) shop {
	t.Parallel()
	return openShop(t, setup{policy: callsPolicy, door: "extproc", books: books}, http.HandlerFunc(answerWithUsage))
}

// chatFor makes a call for an end user, and returns its id once it is settled.
func (s shop) chatFor(key madeKey, user string) string {
	s.t.Helper()
	body, err := json.Marshal(map[string]string{"model": "large", "user": user})
	noError(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://"+s.address+"/v1/chat/completions?q=private", strings.NewReader(string(body)))
	noError(s.t, err)
	request.Header = http.Header{"X-Api-Key": {key.Key}, "Content-Type": {"application/json"}, "Origin": {"https://app.example"}}
	response, err := http.DefaultClient.Do(request)
	noError(s.t, err)
	_, err = io.Copy(io.Discard, response.Body)
	noError(s.t, errors.Join(err, response.Body.Close()))
	equal(s.t, "status", response.StatusCode, 200)
	s.awaitSettled()
	return response.Header.Get("x-plangate-call")
}

// columnsOf runs a command that prints CSV, and returns some of its columns.
func (s *stack) columnsOf(line string, names ...string) string {
	s.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(s.operate(line))).ReadAll()
	noError(s.t, err)
	var picked []string
	for _, row := range rows[1:] {
		var cells []string
		for _, name := range names {
			cells = append(cells, row[slices.Index(rows[0], name)])
		}
		picked = append(picked, strings.Join(cells, " "))
	}
	return strings.Join(picked, "; ")
}

func TestASellerListsAndCorrectsTheCallsBehindABill(t *testing.T) {
	for name, books := range map[string]string{"sqlite": "", "postgres": postgresBooks} {
		t.Run(name, func(t *testing.T) {
			shop := openCallsShop(t, books)
			s := shop.stack
			s.operate("accounts set org --plan pro")
			s.operate("accounts set acme --parent org")
			web := s.makeKey("keys create --account acme --plan pro")
			other := s.makeKey("keys create --account other --plan pro")
			first := shop.chatFor(web, "ann")
			// Of two replicas' calls, the one that reaches the books first is the included one.
			equal(t, "the call just made", s.columnsOf("calls", "id"), first)
			second := shop.chatFor(web, "=cmd|\x1b[2J,\"x")
			third := shop.chatFor(other, "bob")

			export := s.operate("calls --account acme")
			contains(t, export, "id,time,account,key_id,user,method,path,status,model,usage,cost,overage,credit,basis,corrects,reason\n",
				",acme,"+web.ID+",ann,POST,/v1/chat/completions,200,large,input=100 output=50,0.25,0.00,0.00,reported,,\n")
			lacks(t, export, "private", web.Key, "\x1b")
			equal(t, "an account's", s.columnsOf("calls --account acme", "user", "overage"), "'=cmd| [2J,\"x 0.25; ann 0.00")
			equal(t, "a parent's", s.columnsOf("calls --account org", "id", "account"), second+" acme; "+first+" acme")
			equal(t, "a key's", s.columnsOf("calls --key "+other.ID, "id"), third)
			equal(t, "of earlier days", s.columnsOf("calls --to "+time.Now().AddDate(0, 0, -2).Format(time.DateOnly), "id"), "")
			var all []history.Call
			noError(t, json.Unmarshal([]byte(s.operate("calls --json")), &all))
			equal(t, "all calls", len(all), 3)

			contains(t, s.operate("calls correct "+second+" --cost 0.10 --reason cut-off"), "came to 0.25, and now comes to 0.10")
			contains(t, s.operate("calls correct "+second+" --cost 0.10 --reason cut-off"), "nothing changed")
			contains(t, s.operateInVain("calls correct none --cost 0 --reason x"), "no call with this id")
			equal(t, "a corrected call", s.columnsOf("calls --id "+second, "cost", "overage", "corrects"), "0.25 0.25 ; -0.15 -0.15 "+second)
			contains(t, s.operate("usage --account acme --detail"), "date,account,meter,model,amount,overage,credit\n")
			contains(t, s.operate("usage --account other --detail --by plan,user,key"),
				"credit,key_id,user,plan\n", ",other,spend,large,0.25,0.00,0.00,"+other.ID+",bob,pro\n")
			contains(t, s.operate("usage --account acme --by user"), ",spend,large,0.25,0.00,0.00,ann\n", ",\"'=cmd")
			contains(t, s.operate("audit --account acme"), "correct call")
			testenv.Eventually(t, "the store has followed the correction", func() bool { return s.adminCommand("books check").Run() == nil })
		})
	}
}

func TestBooksCheckFailsOnADifference(t *testing.T) {
	shop := openCallsShop(t, postgresBooks)
	s := shop.stack
	s.operate("credit add --account idle --rule spend --amount 5.00 --id first")
	contains(t, s.operate("books check"), "The store and the books agree on 1 record")
	// A replica looks again at what has just changed, so it may be first to find a difference.
	testenv.Eventually(t, "the check finds a balance that was changed by hand", func() bool {
		s.postgres.Exec(t, "UPDATE balances SET added = added + 1000000")
		check := s.adminCommand("books check")
		output, _ := check.CombinedOutput()
		return check.ProcessState.ExitCode() == 1 && strings.Contains(string(output), "{a:idle}")
	})
}

func TestCallersReadTheirOwnDaysAndCallsAndNoOthers(t *testing.T) {
	shop := openCallsShop(t, "")
	s := shop.stack
	s.operate("accounts set org --plan pro")
	s.operate("accounts set acme --parent org")
	parent := s.makeKey("keys create --account org --plan pro")
	full := s.makeKey("keys create --account acme --plan pro")
	capped := s.makeKey("keys create --account acme --plan pro --cap 100/h")
	public := s.makeKey(`keys create --account acme --plan pro --allow {"origins":["https://app.example"]}`)
	ofFull := shop.chatFor(full, "ann")
	ofCapped := shop.chatFor(capped, "bob")
	ofPublic := shop.chatFor(public, "eve")
	s.operate("calls correct " + ofFull + " --cost 0.20 --reason suspected-fraud")
	read := func(key madeKey, query string) string {
		return s.key(key.Key).until("/usage?"+query, hasStatus(200)).body
	}

	calls := read(full, "show=calls&account=org")
	contains(t, calls, ofFull, ofCapped, ofPublic, `"user":"eve"`, `"cost":-0.05`)
	lacks(t, calls, "suspected-fraud", `"org"`, "secret")
	days := read(full, "show=days")
	contains(t, days, `"meter":"spend","model":"large"`, `"meter":"plan"`)
	lacks(t, days, `"org"`, "secret")
	contains(t, read(full, "show=calls&to=2020-01-01"), `"calls":[]`)

	calls = read(capped, "show=calls")
	contains(t, calls, ofCapped)
	lacks(t, calls, ofFull, ofPublic)
	contains(t, read(capped, "show=days"), `"model":"large","amount":0.25`)
	contains(t, read(parent, "show=calls"), `"calls":[]`)

	page := s.key(public.Key).with("origin", "https://app.example")
	page.until("/usage", hasStatus(200))
	page.expect("/usage?show=calls", 403)
	page.expect("/usage?show=days", 403)
	s.expect("/usage?show=calls", 401)
	s.key(full.Key).expect("/usage?show=all", 400)
	s.key(full.Key).expect("/usage?show=days&from=soon", 400)
}

func TestDashboardListsFindsAndCorrectsACall(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	customer := s.key(s.makeKey("keys create --account acme --plan pro").Key)
	s.operate("credit add --account acme --rule reports --amount 5.00 --id first")
	customer.expect("/report", slices.Repeat([]int{200}, 11)...)
	id := customer.expect("/report", 200).header.Get("x-plangate-call")

	b.find("acme")
	b.see("GET /report", "The first 10 records")
	b.clickAt("//section[.//h2='Calls']//button[.='Show more']")
	b.see("12 records")
	b.expectFitsAPhone("calls")
	b.clickAt("//section[.//h2='Calls']//tbody//a")
	b.see("Id " + id)

	b.click("Overview")
	b.find(id)
	b.see("Id "+id, "Cost 0.25", "acme reports 0.25 0.00 0.25")
	b.change("Correct its cost", "Correct", "cost", "0.05", "reason", hostileAccount)
	b.see("Cost 0.05, corrected from 0.25", hostileAccount+" -0.20 0.00 -0.20")
	b.expectFitsAPhone("call")
	b.click("acme")
	b.see("Wallet 5.00 2.80 2.20", "correction "+hostileAccount, "correct call")

	b.click("Sign out")
	b.submit("Sign in", "token", s.makeToken("support"))
	b.see("a-support, support")
	b.find(id)
	lacks(t, b.see("Id "+id), "Correct its cost")
}

func TestDashboardShowsAnAccountWithoutBooks(t *testing.T) {
	t.Parallel()
	const policy = "plans: {pro: {limits: 3/h}}\nkeys: {static: {key: k, plan: pro, account: acme}}"
	s := start(t, setup{policy: policy, door: "extauthz", serve: withAdminAPI, redis: true, books: noBooks})
	b := openBrowser(t, s.replicas[0].Admin)
	b.open("/#token=" + operatorToken)
	b.see("Most refused callers")
	b.find("acme")
	lacks(t, b.see("Latest refusals", "changes are only in the server's log"), "Calls", "there are no books")
	b.change("Ban", "Ban")
	b.see("given by an operator")
}

func TestTheFlagsOfCallsAreCompletedWithoutTheWordList(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{"plangate calls --acc": "--account", "plangate calls correct --re": "--reason"} {
		complete := testenv.Command(t, "complete")
		complete.Env = append(complete.Env, "COMP_LINE="+line)
		equal(t, line, strings.TrimSpace(testenv.Output(t, complete)), want)
	}
}
