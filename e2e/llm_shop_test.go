package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// llmShopPolicy is examples/llm-shop.yaml, with customers as in a customerPolicy. They
// are on the plan team. The key "key-broke" is that of a prepaid account with no credit.
// It has no allow, so that every path of the vendors is tried against the prices.
func llmShopPolicy(t *testing.T, customers int) string {
	example, err := os.ReadFile("../examples/llm-shop.yaml")
	noError(t, err)
	hook := serveLocally(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	example = regexp.MustCompile(`(?m)^(    allow|usage_path):.*\n(      .*\n)*`).ReplaceAll(example, nil)
	var policy strings.Builder
	policy.WriteString(strings.NewReplacer("${HOOK_URL}", "http://"+hook, "${HOOK_SECRET}", "c2VjcmV0").Replace(string(example)))
	policy.WriteString("usage_path: /usage\nkeys:\n  static:\n    - {key: key-broke, account: broke, plan: prepaid}\n")
	for i := range customers {
		fmt.Fprintf(&policy, "    - {key: key-c%d, account: c%[1]d, plan: team}\n", i)
	}
	return policy.String()
}

// providersBill is what some runs cost by the example's prices, in millionths and rounded up.
func providersBill(runs []mockllm.Run) int {
	const perMillionth = 200
	var total int
	for _, r := range runs {
		// These are in hundredths of a millionth.
		var tokens, items int
		switch r.Model {
		case "large":
			tokens = (r.Input-r.Cached-r.Written1h)*250 + r.Cached*25 + r.Written1h*500 + r.Output*1000
			items = r.Searches * 1_000_000
		case "small":
			tokens = r.Input*10 + r.Output*40
		case "draw":
			tokens = r.Input*500 + r.Image*4000
		case "transcribe":
			items = r.Seconds * 10_000
		case "speak":
			items = r.Characters * 1500
		}
		halves := map[string]int{"": 2, "priority": 4, "flex": 1}[r.Tier]
		total += tokens*halves + items*2
	}
	return (total + perMillionth - 1) / perMillionth
}

// expectProvidersBill compares what a customer was charged with the API's own book.
func (c customer) expectProvidersBill(what string, book *mockllm.Book) (ranAModel bool) {
	c.t.Helper()
	spent := c.used("spend")
	runs := book.Of(c.account)
	for _, run := range runs {
		if run.Unseen != "" {
			c.t.Errorf("%s started work for nothing: %s", what, run.Unseen)
		}
	}
	if spent != providersBill(runs) || len(runs) > 0 && spent == 0 {
		c.t.Errorf("%s was charged %d millionths, and the provider bills %d for %+v", what, spent, providersBill(runs), runs)
	}
	return len(runs) > 0
}

func TestNoMethodOfTheSDKsRunsAModelForNothing(t *testing.T) {
	api := &mockllm.API{Book: &mockllm.Book{}}
	t.Parallel()
	s := openShop(t, setup{policy: llmShopPolicy(t, 1000), door: "extproc"}, api)
	python := exec.Command(testenv.Tool(t, "python-llm"), "testdata/llm_every_method.py", "http://"+s.address)
	// No proxy or base URL from the environment may lead the SDKs elsewhere.
	python.Env = []string{"PATH=/usr/bin:/bin"}

	outcomes := map[string]string{}
	counts := map[string]int{}
	for line := range strings.Lines(testenv.Output(t, python)) {
		var call struct {
			Method, Account string
			Answers         []struct {
				Status int
				Body   string
			}
		}
		noError(t, json.Unmarshal([]byte(line), &call))
		c := s.newCustomer()
		equal(t, "the account", c.account, call.Account)
		outcome := "free"
		if c.expectProvidersBill(call.Method, api.Book) {
			outcome = "metered"
		}
		for _, answer := range call.Answers {
			if answer.Status == http.StatusOK {
				continue
			}
			outcome = "refused"
			if answer.Status != http.StatusBadRequest || !strings.Contains(answer.Body, `"message":"The `) {
				t.Errorf("%s got %d, and not 400 with a reason: %s", call.Method, answer.Status, answer.Body)
			}
		}
		outcomes[call.Method] = outcome
		counts[outcome]++
	}
	t.Log(counts)

	for want, methods := range map[string]string{
		"metered": `openai.chat.completions.create openai.chat.completions.stream openai.completions.create openai.embeddings.create
			openai.responses.create openai.responses.parse openai.responses.compact openai.images.generate openai.images.edit
			openai.audio.speech.create openai.audio.transcriptions.create
			anthropic.messages.create anthropic.messages.stream anthropic.beta.messages.tool_runner`,
		"free": `openai.responses.cancel openai.responses.input_tokens.count openai.files.create openai.conversations.create
			openai.moderations.create openai.uploads.parts.create anthropic.messages.count_tokens anthropic.beta.files.upload`,
		"refused": `openai.responses.connect openai.realtime.connect openai.batches.create openai.fine_tuning.jobs.create
			openai.videos.create openai.beta.threads.runs.create anthropic.messages.batches.create`,
	} {
		for method := range strings.FieldsSeq(methods) {
			equal(t, method, outcomes[method], want)
		}
	}
}

func TestTheShopChargesWhatTheProviderBills(t *testing.T) {
	t.Parallel()
	for _, door := range bodyDoors {
		t.Run(door, func(t *testing.T) {
			api := &mockllm.API{Book: &mockllm.Book{}}
			s := openShop(t, setup{policy: llmShopPolicy(t, 100), door: door}, api)
			expectDearCallsToPay(t, s, api.Book)
			expectCompressedCallsToPay(t, s, api.Book)
			expectFailuresToBeFree(t, s)
			expectOnlyFreeCallsWithoutCredit(t, s, api)
		})
	}
}

func TestAnAccountAndItsParentPayByTheirOwnFactors(t *testing.T) {
	t.Parallel()
	s := openShop(t, setup{policy: llmShopPolicy(t, 2), door: "extproc"}, newMockLLM())
	reseller, client := s.newCustomer(), s.newCustomer()
	s.stack.operate("accounts set c0 --price-factor 0.8")
	s.stack.operate("accounts set c1 --price-factor 1.5 --parent c0")
	s.stack.awaitOnEachReplica("/v1/usage?account=c1", `"c0"`)
	client.expectPost(chatPath, `{"model":"large"}`, 200)
	equal(t, "the parent's cost", reseller.used("spend"), 2650*8/10)
	contains(t, client.expect("/usage", 200).body, "0.003975")
}

func expectDearCallsToPay(t *testing.T, s shop, book *mockllm.Book) {
	for _, call := range [][2]string{
		{chatPath, `"model":"large","service_tier":"priority"`},
		{"/v1/responses", `"model":"large","service_tier":"flex","tools":[{"type":"web_search"}]`},
		{chatPath, `"model":"small","models":["small","large"]`},
		{chatPath, `"models":["large","small"]`},
		{"/v1/messages", `"model":"large","cache_control":{"type":"ephemeral","ttl":"1h"}`},
		{"/v1/messages", `"model":"large","tools":[{"type":"web_search_20250305"}]`},
		{"/v1/messages", `"model":"large","context_management":{"edits":[{"type":"compact_20260112"}]}`},
		{"/v1/messages", `"model":"small","tools":[{"type":"advisor_20260301","model":"large"}]`},
		{"/openai/deployments/large/chat/completions?api-version=1", `"model":"small"`},
	} {
		for _, body := range []string{"{" + call[1] + "}", "{" + call[1] + `,"stream":true}`} {
			c := s.newCustomer()
			c.expectPost(call[0], body, 200)
			equal(t, body+" ran a model", c.expectProvidersBill(body, book), true)
			tokens := 0
			for _, run := range book.Of(c.account) {
				tokens += run.Input + run.Output
			}
			equal(t, "tokens of "+body, c.used("tokens"), tokens)
		}
	}
}

func expectCompressedCallsToPay(t *testing.T, s shop, book *mockllm.Book) {
	compress := func(encoding, text string) string {
		var packed bytes.Buffer
		var writer io.WriteCloser = gzip.NewWriter(&packed)
		if encoding == "zstd" {
			writer, _ = zstd.NewWriter(&packed)
		}
		_, _ = io.WriteString(writer, text)
		noError(t, writer.Close())
		return packed.String()
	}
	for _, encoding := range []string{"gzip", "zstd"} {
		c := s.newCustomer().with("content-encoding", encoding)
		c.expectPost(chatPath, compress(encoding, `{"model":"large","stream":true}`), 200)
		c.expectPost(chatPath, compress(encoding, strings.Repeat(" ", 9<<20)+`{"model":"large"}`), 413)
		equal(t, encoding+" ran a model", c.expectProvidersBill(encoding, book), true)
	}
}

func expectFailuresToBeFree(t *testing.T, s shop) {
	const call = `{"model":"large","input":"hi","max_output_tokens":100000}`
	for _, failure := range []string{"object", "event", "empty"} {
		c := s.newCustomer().with(mockllm.Fail, failure)
		c.expectPost("/v1/responses", call, 200)
		equal(t, "the charge for the failure "+failure, c.used("spend")+c.used("tokens"), 0)
	}
	c := s.newCustomer().with(mockllm.Fail, "cut")
	c.postJSON("/v1/responses", call)
	between(t, "tokens for an answer that the API cut", c.used("tokens"), 0, 20)
}

func expectOnlyFreeCallsWithoutCredit(t *testing.T, s shop, api *mockllm.API) {
	broke := s.key("key-broke")
	broke.expectPost("/v1/messages/count_tokens", `{"model":"large","messages":"`+strings.Repeat(" word", 100_000)+`"}`, 200)
	broke.expectPost("/v1/responses/resp_1/cancel", "", 200)
	broke.expectPost(chatPath, `{"model":"large"}`, 402)
	for _, call := range []struct{ path, body, reason string }{
		{"/v1/responses", `{"model":"large","background":true}`, "background"},
		{"/v1/batches", `{"input_file_id":"file-1"}`, "batches"},
		{chatPath, `{"model":"small","service_tier":"priority"}`, "priority"},
		{chatPath, `{"model":"small","models":["other"]}`, "other"},
		{chatPath, `{"model":"small","modalities":["audio"]}`, "audio_output"},
		{"/v1/responses", `{"model":"small","tools":[{"type":"web_search"}]}`, "web_search"},
	} {
		contains(t, s.newCustomer().expectPost(call.path, call.body, 400).body, call.reason)
	}
	contains(t, broke.with("connection", "upgrade", "upgrade", "websocket").expect("/v1/responses", 400).body, "websocket")
	equal(t, "runs for an account with no credit", len(api.Book.Of("broke")), 0)
}
