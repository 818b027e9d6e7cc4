package plans

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

func readPrices(v yamlread.Value) price.List {
	var list price.List
	for _, item := range v.List() {
		list.Add(readPrice(item))
	}
	return list
}

func readPrice(v yamlread.Value) *price.Entry {
	f := v.Fields(withKinds("model", "from", "each", "above", "tiers")...)
	require(v, f, "a price", "model")
	rates := readRates(f)
	if len(rates) > 0 || !f.Get("each").Present() {
		require(v, f, "a price", "input", "output")
	}
	entry := &price.Entry{Models: readEach(f.Get("model"), asItIs), From: readTime(f.Get("from"))}
	entry.Tokens = rates.WithDefaults()
	entry.Each = readItemPrices(f.Get("each"))
	entry.Above = readLongPrompts(f.Get("above"), entry.Tokens)
	entry.Tiers = readTiers(f.Get("tiers"))
	return entry
}

// withKinds adds the name of each kind of token to the names of some fields.
func withKinds(names ...string) []string {
	for kind := range meter.KindCount {
		names = append(names, kind.String())
	}
	return names
}

func readRates(f yamlread.Fields) price.Rates {
	rates := price.Rates{}
	for kind := range meter.KindCount {
		v := f.Get(kind.String())
		if v.Present() {
			rates[kind] = readMoney(v, 0)
		}
	}
	return rates
}

func readItemPrices(v yamlread.Value) map[meter.Item]int64 {
	f := v.Fields(namesOf(meter.Items)...)
	prices := map[meter.Item]int64{}
	for _, item := range meter.Items {
		each, ok := read(f.Get(string(item)), price.ParseEach)
		if ok {
			prices[item] = each
		}
	}
	return prices
}

func readLongPrompts(v yamlread.Value, base price.Rates) []price.LongPrompt {
	var all []price.LongPrompt
	for _, item := range v.Some() {
		f := item.Fields(withKinds("tokens")...)
		require(item, f, "above", "tokens", "input")
		threshold := f.Get("tokens").Int(1, store.MaxCount, 0)
		isRepeat := slices.ContainsFunc(all, func(other price.LongPrompt) bool { return other.Threshold == threshold })
		if isRepeat && threshold > 0 {
			item.Errorf("there are two prices above %d tokens", threshold)
		}
		all = append(all, price.LongPrompt{Threshold: threshold, Tokens: readRates(f)})
	}
	slices.SortFunc(all, func(a, b price.LongPrompt) int { return cmp.Compare(a.Threshold, b.Threshold) })
	below := base
	for i := range all {
		all[i].Tokens = below.ForLongPrompt(all[i].Tokens)
		below = all[i].Tokens
	}
	return all
}

func readTiers(v yamlread.Value) map[string]price.Factor {
	tiers := map[string]price.Factor{}
	for _, pair := range v.Pairs() {
		name, _ := readName(pair.Name)
		name = strings.ToLower(name)
		if slices.Contains([]string{"auto", "default", "standard"}, name) {
			pair.Name.Errorf("the tier %s is the price itself, so it takes no factor", name)
		}
		tiers[name], _ = read(pair.Value, price.ParseFactor)
	}
	return tiers
}

// readMoney returns millionths, or else the fallback.
func readMoney(v yamlread.Value, fallback int64) int64 {
	text, ok := v.Text()
	if !ok {
		return fallback
	}
	amount, err := money.Parse(text)
	if !v.Check(err) {
		return fallback
	}
	if amount < 0 || amount > store.MaxCount {
		v.Errorf("%q: expected an amount from 0 to %s", v.Raw(), money.Format(store.MaxCount))
		return fallback
	}
	return amount
}
