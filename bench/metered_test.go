package bench

import (
	"fmt"
	"strings"
	"testing"
)

const (
	meteredCallers = 500
	adminToken     = "the-admin-token-of-a-benchmark"
)

// meteredRules takes more prices. Its limits refuse nothing.
const meteredRules = `
prices: [%s{model: "large*", input: 2, output: 10}]
rules:
  - {name: tokens, match: {path: /v1/chat/**}, by: [caller, "body:model"], limits: 4000000000/day, charge: {llm: total_tokens}}
  - {name: spend, match: {path: /v1/chat/**}, limits: 4000.00/month, charge: {llm: cost}}
`

// meteredPolicy takes more fields of its plan, and more prices.
func meteredPolicy(planFields, prices string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "usage_history: 400d\nplans: {pro: {limits: 60000000/min, %s}}", planFields)
	fmt.Fprintf(&text, meteredRules+"keys:\n  static:\n", prices)
	for i := range meteredCallers {
		fmt.Fprintf(&text, "    - {key: %s, plan: pro, account: a%d}\n", key(i), i)
	}
	return text.String()
}

// BenchmarkMetered sends calls to a language model through Envoy, under a plan, a
// token limit by model and a money limit.
func BenchmarkMetered(b *testing.B) {
	policy := meteredPolicy("", "")
	api := startModel(b)
	proxies := append(startOthers(b, api.address),
		startMeteredService(b, "plangate, service", api.address, policy),
		startMeteredModule(b, "plangate, module", api.address, policy))
	for _, connections := range []int{32, 1} {
		for _, call := range usualCalls() {
			b.Run(fmt.Sprintf("%d/%s", connections, call.name), func(b *testing.B) {
				count := *calls / 20 / call.slowness
				if connections == 1 {
					count /= 12
				}
				api.compare(b, call, connections, count, proxies)
			})
		}
	}
}

func BenchmarkLargeCalls(b *testing.B) {
	policy := meteredPolicy("", "")
	api := startModel(b)
	proxies := append(startOthers(b, api.address),
		startMeteredService(b, "plangate, service", api.address, policy),
		startMeteredService(b, "plangate, service behind ext_authz", api.address, policy, "--door", "extauthz"),
		startMeteredModule(b, "plangate, module", api.address, policy))
	for _, call := range largeCalls() {
		b.Run(call.name, func(b *testing.B) { api.compare(b, call, 2, max(*calls/10_000, 2), proxies) })
	}
}

// policiesWithLongLists returns one with 5,000 prices, and one that allows 10,000 models and 5,000 paths.
func policiesWithLongLists() (manyPrices, longAllow string) {
	var prices, models, paths strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&prices, `{model: ["large-%dx*", "*/vendor-%[1]d"], input: 1, output: 1}, `, i)
		fmt.Fprintf(&models, `"large-%dx*", "*/vendor-%[1]d", `, i)
		fmt.Fprintf(&paths, `"/v1/r%d/**", `, i)
	}
	allow := fmt.Sprintf("allow: {models: [%s large-2], paths: [%s /v1/chat/completions]}", &models, &paths)
	return meteredPolicy("", prices.String()), meteredPolicy(allow, "")
}

func BenchmarkLongLists(b *testing.B) {
	manyPrices, longAllow := policiesWithLongLists()
	api := startModel(b)
	api.compare(b, plainCall("1KB", 1000, 1), 32, *calls/25, []*meteredProxy{
		startBareEnvoy(b, api.address),
		startMeteredService(b, "one price", api.address, meteredPolicy("", "")),
		startMeteredService(b, "5,000 prices", api.address, manyPrices),
		startMeteredService(b, "a long allow", api.address, longAllow),
		startMeteredModule(b, "the module, one price", api.address, meteredPolicy("", "")),
		startMeteredModule(b, "the module, 5,000 prices", api.address, manyPrices),
		startMeteredModule(b, "the module, a long allow", api.address, longAllow),
	})
}
