package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests sell a trial, a spending cap and a free plan with examples/llm-shop.yaml.

// openExampleShop serves examples/llm-shop.yaml, before an API that keeps its own book.
func openExampleShop(t *testing.T, door string) (shop, *mockllm.Book) {
	example, err := os.ReadFile("../examples/llm-shop.yaml")
	noError(t, err)
	hook := serveLocally(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	policy := strings.NewReplacer("${HOOK_URL}", "http://"+hook, "${HOOK_SECRET}", "c2VjcmV0").Replace(string(example))
	api := &mockllm.API{Book: &mockllm.Book{}}
	return openShop(t, setup{policy: policy, door: door}, api), api.Book
}

func TestRecipeAFreePlanBarredFromTheLargeModels(t *testing.T) {
	t.Parallel()
	for _, door := range andModule("extproc", "extauthz") {
		t.Run(door, func(t *testing.T) {
			s, book := openExampleShop(t, door)
			free := s.key(s.stack.newKey("free", "hobby").Key)
			refused := free.expectPost(chatPath, `{"model":"large"}`, 403)
			contains(t, refused.body, `{"error":{"message":"Your plan may not use the model \"large\"."`)
			free.expectPost(chatPath, `{"model":"small","models":["large"]}`, 403)
			free.expectPost("/v1/messages", `{"model":"small","tools":[{"type":"advisor_20260301","model":"large"}]}`, 403)
			equal(t, "runs", len(book.Of("hobby")), 0)
			free.expectPost(chatPath, `{"model":"small"}`, 200)

			team := s.key(s.stack.newKey("team", "globex").Key)
			team.expectPost(chatPath, `{"model":"large"}`, 200)
			team.expectPost("/v1/files", `{}`, 403)
			for _, path := range []string{"/v1/files", "/v1/responses/resp_1", chatPath} {
				team.expect(path, 403)
			}
			team.expect("/v1/usage", 200)
		})
	}
}

func TestRecipeASpendingCap(t *testing.T) {
	t.Parallel()
	s, book := openExampleShop(t, "extproc")
	const limit, oneCall = 20_000, 2650
	c := s.key(s.stack.newKey("enterprise", "globex").Key)
	s.stack.operate("accounts set globex --cap 0.02/month")
	s.stack.awaitOnEachReplica("/v1/usage?account=globex", `"cap_of":"account"`)

	var all sync.WaitGroup
	for range 30 {
		all.Go(func() { c.with(mockllm.Interval, "5ms").postJSON(chatPath, `{"model":"large","stream":true}`) })
	}
	all.Wait()
	s.awaitSettled()
	var last reply
	for range 10 {
		last = c.chatWith("large")
		s.awaitSettled()
	}
	equal(t, "the status at the cap", last.status, 429)
	contains(t, last.body, "The account's cap of 0.02 per month", "insufficient_quota")

	billed := providersBill(book.Of("globex"))
	between(t, "what the provider bills", billed, limit-oneCall, limit+oneCall)
	_, capRow, _ := strings.Cut(c.expect("/v1/usage", 200).body, `"cap_of":"account"`)
	capRow, _, _ = strings.Cut(capRow, "}")
	contains(t, capRow, `"used":`+money.Format(int64(billed))+",")

	s.stack.operate("accounts set globex --cap=")
	testenv.Eventually(t, "the cap is lifted", func() bool { return c.chatWith("large").status == 200 })
}

func TestRecipeATrial(t *testing.T) {
	t.Parallel()
	s, book := openExampleShop(t, "extproc")
	c := s.key(s.stack.newKey("prepaid", "newco").Key)
	equal(t, "the status before the trial", c.chatWith("small").status, 402)
	ends := time.Now().Add(10 * time.Second)
	s.stack.operate("credit add --account newco --rule wallet --amount 5.00 --id trial --expires " + ends.Format(time.RFC3339))
	testenv.Eventually(t, "the trial works", func() bool { return c.chatWith("small").status == 200 })

	time.Sleep(time.Until(ends))
	equal(t, "the status after the trial", c.chatWith("small").status, 402)
	equal(t, "runs", len(book.Of("newco")), 1)
	s.stack.operate("credit add --account newco --rule wallet --amount 20.00 --id payment-1")
	testenv.Eventually(t, "the same key works after a payment", func() bool { return c.chatWith("small").status == 200 })
}
