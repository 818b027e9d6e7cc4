package priceimport

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

// draft is a price as the tables give it, where each tier has rates of its own.
type draft struct {
	from time.Time
	base ladder
	// tiers has the rates of each service tier.
	tiers map[string]ladder
	// factors has the tiers for which a table gives a factor.
	factors map[string]price.Factor
	each    map[meter.Item]int64
	// hearsAudio says that the model takes sound, at the price of input unless it has another.
	hearsAudio bool
	// hasBadRate says that the price of some tokens is no amount that a policy takes.
	hasBadRate bool
}

// ladder has rates by the number of input tokens above which they apply. The base is at 0.
type ladder map[int64]price.Rates

func newDraft(from time.Time) *draft {
	return &draft{from: from, base: ladder{}, tiers: map[string]ladder{}, factors: map[string]price.Factor{}, each: map[meter.Item]int64{}}
}

// trillionths rounds an amount of the currency. It returns false for one that no policy takes.
func trillionths(amount float64) (int64, bool) {
	rounded := math.Round(amount * 1e12)
	return int64(rounded), rounded >= 0 && rounded < 1e18
}

// setRate takes the price of one token. The tier is "" for the base.
func (d *draft) setRate(tier string, threshold int64, kind meter.Kind, amount float64) bool {
	rate, ok := trillionths(amount)
	if !ok || rate > store.MaxCount || threshold < 0 || threshold > store.MaxCount {
		d.hasBadRate = true
		return false
	}
	steps := d.base
	if tier != "" {
		if d.tiers[tier] == nil {
			d.tiers[tier] = ladder{}
		}
		steps = d.tiers[tier]
	}
	if steps[threshold] == nil {
		steps[threshold] = price.Rates{}
	}
	steps[threshold][kind] = rate
	return true
}

func (d *draft) setEach(item meter.Item, amount float64) bool {
	each, ok := trillionths(amount)
	if ok {
		d.each[item] = each
	}
	return ok
}

// finish returns the price, and adds to the model's gaps. It returns false if the
// model, or some of its tokens, would be free only because prices were left out.
func (d *draft) finish(m *model) (price.Price, bool) {
	rates := price.Rates{meter.Input: 0, meter.Output: 0}
	p := price.Price{Tokens: rates, Each: d.each, Tiers: maps.Clone(d.factors)}
	for _, threshold := range slices.Sorted(maps.Keys(d.base)) {
		rates = maps.Clone(rates)
		maps.Copy(rates, d.base[threshold])
		if threshold == 0 {
			p.Tokens = d.withAudio(rates)
		} else {
			p.Above = append(p.Above, price.LongPrompt{Threshold: threshold, Tokens: d.withAudio(rates)})
		}
	}
	for tier, steps := range d.tiers {
		factor, ok := d.factorOf(steps[0])
		if !ok {
			m.lacks("the tier %s", tier)
			continue
		}
		p.Tiers[tier] = factor
		for _, kind := range d.kindsOffFactor(steps, factor) {
			m.lacks("the %s tier's own price of %s; the tier's factor applies", tier, kind)
		}
	}

	isPaid := func(amount int64) bool { return amount > 0 }
	costsSomething := slices.ContainsFunc(slices.Collect(maps.Values(p.Tokens)), isPaid) ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Each)), isPaid)
	return p, !d.hasBadRate && (costsSomething || len(m.gaps) == 0)
}

func (d *draft) withAudio(rates price.Rates) price.Rates {
	if !d.hearsAudio || rates[meter.Input] == 0 || rates.Has(meter.AudioInput) {
		return rates
	}
	rates = maps.Clone(rates)
	rates[meter.AudioInput] = rates[meter.Input]
	if rates.Has(meter.CachedInput) && !rates.Has(meter.CachedAudioInput) {
		rates[meter.CachedAudioInput] = rates[meter.CachedInput]
	}
	return rates
}

// factorOf is the higher of what a tier multiplies input and output by.
func (d *draft) factorOf(tier price.Rates) (price.Factor, bool) {
	var ratio float64
	for _, kind := range []meter.Kind{meter.Input, meter.Output} {
		base := d.base[0][kind]
		if base > 0 {
			ratio = max(ratio, float64(tier[kind])/float64(base))
		}
	}
	return factorFrom(ratio)
}

func factorFrom(ratio float64) (price.Factor, bool) {
	millionths := math.Round(ratio * float64(price.One))
	return price.Factor(millionths), millionths > 0 && millionths <= float64(price.MaxFactor)
}

// kindsOffFactor lists the kinds whose rate in a tier is more than a thousandth from what a factor gives.
func (d *draft) kindsOffFactor(tier ladder, factor price.Factor) []meter.Kind {
	var kinds []meter.Kind
	for threshold, rates := range tier {
		for kind, rate := range rates {
			byFactor := float64(d.base[threshold].Nearest(kind)) * float64(factor) / float64(price.One)
			if math.Abs(byFactor-float64(rate)) > float64(rate)/1000 {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}
