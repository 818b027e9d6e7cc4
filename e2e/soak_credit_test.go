//go:build extra

package e2e

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// topUpAmount is no multiple of streamAmount, so that some streams overdraw the balance.
const topUpAmount = 2500

// payer adds to an account's credit while its streamer spends it. It
// repeats each payment until a replica confirms it, and then once more.
type payer struct {
	stack   *stack
	account string
	cancel  context.CancelFunc
	ended   chan struct{}
	// payments counts the ids that it has used.
	payments int
}

func startPayer(s *stack, account string) *payer {
	ctx, cancel := context.WithCancel(s.t.Context())
	p := &payer{stack: s, account: account, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		for ctx.Err() == nil {
			p.pay()
			time.Sleep(250 * time.Millisecond)
		}
	}()
	s.t.Cleanup(p.stop)
	return p
}

func (p *payer) pay() {
	p.payments++
	payment := fmt.Sprintf(`{"account":%q,"rule":"prepaid","amount":%d,"id":"pay-%d"}`, p.account, topUpAmount, p.payments)
	for try, confirmed := 0, 0; confirmed < 2 && p.stack.t.Context().Err() == nil; try++ {
		if p.post(p.stack.replicas[try%2], payment) {
			confirmed++
		} else {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (p *payer) post(replica *testenv.Plangate, payment string) (confirmed bool) {
	admin := client{address: replica.Admin, transport: p.stack.transport, ctx: p.stack.t.Context()}
	status := admin.with("authorization", "Bearer "+operatorToken).postJSON("/v1/credit", payment).status
	if status >= http.StatusBadRequest && status < http.StatusInternalServerError {
		p.stack.t.Errorf("the payment %s got status %d", payment, status)
		return true
	}
	return status != 0 && status < http.StatusBadRequest
}

// stop lets the payment under way finish.
func (p *payer) stop() {
	p.cancel()
	<-p.ended
}

// expectCreditToAddUp holds the balance against the payments that were made, and
// against the invoice rows, which the store keeps apart from it.
func (p *payer) expectCreditToAddUp() {
	t := p.stack.t
	testenv.Eventually(t, "every stream is settled", func() bool { return p.stack.unsettled() == 0 })
	var balances []struct{ Added, Left int }
	noError(t, json.Unmarshal([]byte(p.stack.operate("credit show --json --account "+p.account)), &balances))
	if len(balances) != 1 {
		t.Fatalf("the balances of %s are %v", p.account, balances)
	}
	balance := balances[0]
	prepaid, used := p.stack.invoiced(p.account, "prepaid")
	streamed, _ := p.stack.invoiced(p.account, "streams")
	equal(t, "tokens under the two rules of "+p.account, prepaid, streamed)
	equal(t, "credit added to "+p.account, balance.Added, p.payments*topUpAmount)
	equal(t, "credit left plus credit used by "+p.account, balance.Left+used, balance.Added)
	t.Logf("%d payments of %d: %d used, %d left", p.payments, topUpAmount, used, balance.Left)
}

// invoiced sums an account's rows of a meter: all that it used, and what credit paid for.
func (s *stack) invoiced(account, meter string) (amount, credit int) {
	rows, err := csv.NewReader(strings.NewReader(s.operate("usage --detail"))).ReadAll()
	noError(s.t, err)
	number := func(cell string) int {
		n, err := strconv.Atoi(cell)
		noError(s.t, err)
		return n
	}
	// The columns are date, account, meter, model, amount, overage and credit.
	for _, row := range rows {
		if row[1] == account && row[2] == meter {
			amount += number(row[4])
			credit += number(row[6])
		}
	}
	return amount, credit
}
