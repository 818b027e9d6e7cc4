package view

import (
	"strings"
	"time"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/price"
)

// Price shows a price.Entry. Its numbers are decimals.
type Price struct {
	Models []string `json:"models"`
	From   string   `json:"from,omitempty"`
	Rates
	Each  map[string]string `json:"each,omitempty"`
	Above []LongPrompt      `json:"above,omitempty"`
	Tiers map[string]string `json:"tiers,omitempty"`
}

// LongPrompt shows the rates of a call whose input is past some number of tokens.
type LongPrompt struct {
	Tokens int64 `json:"tokens"`
	Rates
}

// Rates shows what a million tokens of each kind cost.
type Rates struct {
	Input            string `json:"input"`
	CachedInput      string `json:"cached_input"`
	CacheWrite       string `json:"cache_write"`
	CacheWrite1h     string `json:"cache_write_1h,omitempty"`
	AudioInput       string `json:"audio_input,omitempty"`
	CachedAudioInput string `json:"cached_audio_input,omitempty"`
	ImageInput       string `json:"image_input,omitempty"`
	Output           string `json:"output"`
	AudioOutput      string `json:"audio_output,omitempty"`
	ImageOutput      string `json:"image_output,omitempty"`
}

// fields has the field of each kind.
func (r *Rates) fields() [meter.KindCount]*string {
	return [meter.KindCount]*string{
		meter.Input:            &r.Input,
		meter.CachedInput:      &r.CachedInput,
		meter.CacheWrite:       &r.CacheWrite,
		meter.CacheWrite1h:     &r.CacheWrite1h,
		meter.AudioInput:       &r.AudioInput,
		meter.CachedAudioInput: &r.CachedAudioInput,
		meter.ImageInput:       &r.ImageInput,
		meter.Output:           &r.Output,
		meter.AudioOutput:      &r.AudioOutput,
		meter.ImageOutput:      &r.ImageOutput,
	}
}

// Describe lists the kinds that have a price, such as "input 2.50, cached input 0.25".
func (r *Rates) Describe() string {
	var parts []string
	for kind, field := range r.fields() {
		if *field != "" {
			parts = append(parts, strings.ReplaceAll(meter.Kind(kind).String(), "_", " ")+" "+*field)
		}
	}
	return strings.Join(parts, ", ")
}

func ofRates(rates price.Rates) Rates {
	var v Rates
	for kind, rate := range rates {
		*v.fields()[kind] = money.Format(rate)
	}
	return v
}

func ofPrice(entry *price.Entry) Price {
	v := Price{Models: entry.Models, Rates: ofRates(entry.Tokens), Each: map[string]string{}, Tiers: map[string]string{}}
	if !entry.From.IsZero() {
		v.From = entry.From.Format(time.RFC3339)
	}
	for item, each := range entry.Each {
		v.Each[string(item)] = price.FormatEach(each)
	}
	for _, long := range entry.Above {
		v.Above = append(v.Above, LongPrompt{Tokens: long.Threshold, Rates: ofRates(long.Tokens)})
	}
	for tier, factor := range entry.Tiers {
		v.Tiers[tier] = factor.String()
	}
	return v
}
