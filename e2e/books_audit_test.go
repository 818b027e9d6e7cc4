package e2e

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/testenv"
)

var punctual = flag.Bool("punctual", false, "hold the books to the times that the docs promise, which takes an idle machine")

// within waits until a check finds nothing wrong. Only with -punctual must that be as soon as promised.
func (s *seller) within(promised time.Duration, what string, check func() error) {
	s.t.Helper()
	began := time.Now()
	for {
		waited := time.Since(began)
		err := check()
		if err == nil {
			s.t.Logf("%s after %v", what, waited.Round(10*time.Millisecond))
			return
		}
		if waited > testenv.Patience || *punctual && waited > promised {
			s.t.Fatalf("gave up waiting until %s:\n%.3000v", what, err)
		}
		time.Sleep(promised / 20)
	}
}

// expectAgreement holds all that plangate says of money against the witness. No request may be running.
func (s *seller) expectAgreement() {
	s.t.Helper()
	s.within(5*time.Second, "the books, the store and the witness agree", func() error {
		a := &auditor{seller: s}
		a.audit()
		return errors.Join(a.findings...)
	})
}

// amounts are money, in millionths. The total includes the other two.
type amounts struct{ total, overage, credit int }

func (a *amounts) add(more amounts) {
	a.total += more.total
	a.overage += more.overage
	a.credit += more.credit
}

// auditor makes one pass, with the commands that a seller has.
type auditor struct {
	*seller
	findings []error
}

func (a *auditor) report(format string, args ...any) {
	a.findings = append(a.findings, fmt.Errorf(format, args...))
}

func (a *auditor) audit() {
	// This comes first, as the other commands may set off a repair.
	a.run("books check")
	recorded := a.auditRecords()
	invoiced, requests := a.readInvoices()
	for account, b := range a.buyers {
		if invoiced[account] != recorded[account] {
			a.report("%s is invoiced %+v, but its records come to %+v", account, invoiced[account], recorded[account])
		}
		a.auditSplit(b, recorded[account])
		a.auditRequests(b, requests[account])
		a.auditBalance(b, recorded[account].credit)
		a.auditCounters(b, recorded[account].total, requests[account])
	}
}

// run reports a command that fails, as one may while a server comes back.
func (a *auditor) run(line string) string {
	cmd := a.adminCommand(line)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		a.report("%s: %v\n%s%s", line, err, output, &complaint)
		return ""
	}
	return string(output)
}

// rowsOf reads CSV whose first line names the columns.
func (s *seller) rowsOf(text string) (rows []map[string]string) {
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	noError(s.t, err)
	for i := 1; i < len(lines); i++ {
		row := map[string]string{}
		for column, name := range lines[0] {
			row[name] = lines[i][column]
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *seller) millionths(text string) int {
	if text == "" {
		return 0
	}
	count, err := money.Parse(text)
	noError(s.t, err)
	return int(count)
}

// bookedCall is a call's first record, with the amounts of any later ones added.
type bookedCall struct {
	amounts
	record map[string]string
	// firsts counts the records that correct no other. isLost says that no record has the call's real end.
	firsts int
	isLost bool
}

// callsByTag reads the output of plangate calls.
func (s *seller) callsByTag(output string) map[string]*bookedCall {
	calls := map[string]*bookedCall{}
	for _, row := range s.rowsOf(output) {
		tag, isExport := strings.CutPrefix(row["path"], exportPath)
		if !isExport {
			tag = row["user"]
		}
		if calls[tag] == nil {
			calls[tag] = &bookedCall{}
		}
		call := calls[tag]
		call.add(amounts{s.millionths(row["cost"]), s.millionths(row["overage"]), s.millionths(row["credit"])})
		call.isLost = row["basis"] == "lost"
		if row["corrects"] == "" {
			call.firsts++
			call.record = row
		}
	}
	return calls
}

// auditRecords holds each record against its call, and returns their sums by account.
func (a *auditor) auditRecords() map[string]amounts {
	booked := a.callsByTag(a.run("calls"))
	served := a.model.book()
	for tag, call := range served {
		if booked[tag] == nil {
			a.report("%s's call %s, of %d, has no record", call.account, tag, call.cost)
		}
	}
	sums := map[string]amounts{}
	for tag, call := range booked {
		a.auditCall(tag, call, served[tag])
		sum := sums[call.record["account"]]
		sum.add(call.amounts)
		sums[call.record["account"]] = sum
	}
	return sums
}

func (a *auditor) auditCall(tag string, call *bookedCall, served witnessedCall) {
	a.mu.Lock()
	id, wasAnswered := a.callIDs[tag]
	isUnfinished := a.unfinished[tag]
	a.mu.Unlock()
	wasServed := served.account != ""
	// Behind ext_proc, the replica adds its headers as the answer passes.
	diedBeforeHeaders := id == "" && a.mayBeLost
	switch {
	case call.firsts != 1:
		a.report("the call %s has %d records", tag, call.firsts)
	case !wasServed && call.total > a.mostForUnserved(call):
		a.report("a call that never reached the API costs %d: %v", call.total, call.record)
	case !wasServed:
	case call.isLost && !a.mayBeLost:
		a.report("a call is lost, though its follower lives: %v", call.record)
	case call.record["account"] != served.account || call.record["key_id"] != a.buyers[served.account].ID:
		a.report("a call of %s is recorded as %v", served.account, call.record)
	case wasAnswered && id != call.record["id"] && !diedBeforeHeaders:
		a.report("the answer named the call %q, which is recorded as %v", id, call.record)
	case call.total > served.cost || call.total < served.cost && !call.isLost && !isUnfinished:
		a.report("a call of %d costs %d: %v", served.cost, call.total, call.record)
	case wasAnswered && call.total == 0 && !call.isLost:
		a.report("a call that was answered is free: %v", call.record)
	}
}

// mostInput is more than the input of a chatBody is estimated at, in tokens.
const mostInput = 50

// mostForUnserved is 0 but after a kill. Nobody can then know whether an admitted call went on to the API.
func (a *auditor) mostForUnserved(call *bookedCall) int {
	switch {
	case !a.mayBeLost:
		return 0
	case strings.HasPrefix(call.record["path"], exportPath):
		return exportFee
	}
	return mostInput * inputPrice
}

// readInvoices sums the invoice rows by account: those in money, and the count of requests.
func (a *auditor) readInvoices() (invoiced map[string]amounts, requests map[string]int) {
	invoiced, requests = map[string]amounts{}, map[string]int{}
	for _, row := range a.rowsOf(a.run("usage --detail")) {
		account := row["account"]
		if row["meter"] == "plan" {
			requests[account] += a.millionths(row["amount"]) / money.One
			continue
		}
		sum := invoiced[account]
		sum.add(amounts{a.millionths(row["amount"]), a.millionths(row["overage"]), a.millionths(row["credit"])})
		invoiced[account] = sum
	}
	return invoiced, requests
}

// auditSplit works out from the price list who pays for what.
func (a *auditor) auditSplit(b *buyer, got amounts) {
	want := amounts{total: got.total}
	switch b.plan {
	case "prepaid":
		want.credit = got.total
	case "team":
		want.credit = max(got.total-includedSpend, 0)
	case "metered":
		want.overage = max(got.total-includedSpend, 0)
	}
	if got != want {
		a.report("%s is billed %+v, want %+v", b.account, got, want)
	}
}

func (a *auditor) auditRequests(b *buyer, invoiced int) {
	served := a.model.requestsOf(b.account)
	if invoiced < served-b.mayBeMissing || invoiced > served+int(b.failed.Load()) {
		a.report("%s is invoiced %d requests, but %d were served, %d failed and %d may be missing", b.account, invoiced, served, b.failed.Load(), b.mayBeMissing)
	}
}

func (a *auditor) auditBalance(b *buyer, used int) {
	paid := 0
	for _, p := range a.payments {
		if p.Account == b.account {
			paid += a.millionths(p.Amount)
		}
	}
	if paid == 0 {
		return
	}
	shown := a.run("credit show --json --account " + b.account)
	var balances []operator.Balance
	err := json.Unmarshal([]byte(shown), &balances)
	if err != nil || len(balances) != 1 || a.millionths(balances[0].Added.String()) != paid || a.millionths(balances[0].Left.String()) != paid-used {
		a.report("%s has paid %d and used %d, but its balance is %s", b.account, paid, used, shown)
	}
}

// auditCounters checks the monthly counters that decide, as the buyer sees them.
func (a *auditor) auditCounters(b *buyer, spent, requests int) {
	r := a.envoys[0].key(b.Key).do("/usage")
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		return
	}
	if b.wasReset {
		spent, requests = 0, 0
	}
	var usage struct {
		Limits []struct {
			Name string
			Used json.Number
		}
	}
	err := json.Unmarshal([]byte(r.body), &usage)
	var countedSpend, countedRequests int
	for _, limit := range usage.Limits {
		if strings.HasPrefix(limit.Name, b.plan+"/") {
			countedRequests += a.millionths(limit.Used.String()) / money.One
		} else {
			countedSpend += a.millionths(limit.Used.String())
		}
	}
	if err != nil || countedSpend != spent || countedRequests != requests {
		a.report("%s is invoiced %d and %d requests, but is shown %s", b.account, spent, requests, r.body)
	}
}
