package priceimport

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/meter"
)

// liteLLMKinds has the fields that give the price of one token.
var liteLLMKinds = map[string]meter.Kind{
	"input_cost_per_token":                       meter.Input,
	"input_cost_per_token_cache_hit":             meter.CachedInput,
	"cache_read_input_token_cost":                meter.CachedInput,
	"cache_creation_input_token_cost":            meter.CacheWrite,
	"cache_creation_input_token_cost_above_1hr":  meter.CacheWrite1h,
	"cache_creation_input_token_cost_above_12hr": meter.CacheWrite1h,
	"input_cost_per_audio_token":                 meter.AudioInput,
	"cache_read_input_audio_token_cost":          meter.CachedAudioInput,
	"input_cost_per_image_token":                 meter.ImageInput,
	"output_cost_per_token":                      meter.Output,
	"output_cost_per_audio_token":                meter.AudioOutput,
	"output_cost_per_image_token":                meter.ImageOutput,
}

// liteLLMItems has the fields that give the price of some items. One with a mode
// means something else for a model of another mode.
var liteLLMItems = map[string]struct {
	item  meter.Item
	count float64
	mode  string
}{
	"file_search_cost_per_1k_calls":     {meter.FileSearch, 1000, ""},
	"code_interpreter_cost_per_session": {meter.CodeSession, 1, ""},
	"output_cost_per_image":             {meter.Image, 1, ""},
	"input_cost_per_second":             {meter.AudioSecond, 1, "audio_transcription"},
	"input_cost_per_character":          {meter.Character, 1, "audio_speech"},
	"input_cost_per_query":              {meter.SearchUnit, 1, "rerank"},
}

// liteLLMRate takes apart a name such as input_cost_per_token_above_200k_tokens_priority.
var liteLLMRate = regexp.MustCompile(`^(.*?)(?:_above_(\d{1,6})k_tokens)?(?:_(priority|flex|balanced|ultrafast))?$`)

// bearsOnCost tells the fields that are prices from those that describe a model.
var bearsOnCost = regexp.MustCompile(`cost|pricing|multiplier`)

// liteLLMFields are those of one model, or of one of its dated prices or ranges.
type liteLLMFields map[string]json.RawMessage

// liteLLMModel has the fields of a model that are not plain numbers.
type liteLLMModel struct {
	Provider   string             `json:"litellm_provider"`
	Mode       string             `json:"mode"`
	HearsAudio bool               `json:"supports_audio_input"`
	Search     map[string]float64 `json:"search_context_cost_per_query"`
	Ranges     []liteLLMFields    `json:"tiered_pricing"`
	Scheduled  []liteLLMFields    `json:"scheduled_pricing"`
	Specific   liteLLMFields      `json:"provider_specific_entry"`
}

func readLiteLLM(table map[string]json.RawMessage, options Options) ([]*model, error) {
	var models []*model
	for _, name := range slices.Sorted(maps.Keys(table)) {
		raw := table[name]
		var alias struct {
			Of string `json:"alias_of"`
		}
		err := json.Unmarshal(raw, &alias)
		if err == nil && alias.Of != "" {
			raw = table[alias.Of]
		}
		var fields liteLLMFields
		err = json.Unmarshal(raw, &fields)
		// The table also has a sample, and entries that are no models.
		if err == nil && fields["litellm_provider"] != nil && name != "sample_spec" {
			models = append(models, readLiteLLMModel(name, raw, fields, options))
		}
	}
	if len(models) == 0 {
		return nil, errors.New("no entry has the field litellm_provider")
	}
	return models, nil
}

func readLiteLLMModel(name string, raw json.RawMessage, fields liteLLMFields, options Options) *model {
	var about liteLLMModel
	err := json.Unmarshal(raw, &about)
	m := &model{name: name, provider: about.Provider, patterns: []string{name}}
	if options.Provider != "" {
		// The vendor's own API knows the model without LiteLLM's prefix.
		m.patterns[0] = strings.TrimPrefix(name, about.Provider+"/")
	}
	if err != nil {
		m.lacks("the whole model, as its prices cannot be read: %v", err)
		return m
	}
	m.drafts = append(m.drafts, about.draft(m, time.Time{}, fields))
	for _, changes := range about.Scheduled {
		var from time.Time
		err = json.Unmarshal(changes["effective_at"], &from)
		if err != nil {
			m.lacks("scheduled_pricing")
			continue
		}
		fields = maps.Clone(fields)
		maps.Copy(fields, changes)
		m.drafts = append(m.drafts, about.draft(m, from, fields))
	}
	slices.SortStableFunc(m.drafts, func(a, b *draft) int { return a.from.Compare(b.from) })
	return m
}

func (about *liteLLMModel) draft(m *model, from time.Time, fields liteLLMFields) *draft {
	d := newDraft(from)
	d.hearsAudio = about.HearsAudio
	about.readPrices(m, d, fields, 0)
	for _, step := range about.Ranges {
		var bounds [2]float64
		err := json.Unmarshal(step["range"], &bounds)
		if err != nil {
			m.lacks("tiered_pricing")
			continue
		}
		about.readPrices(m, d, step, int64(bounds[0]))
	}
	if len(about.Search) > 0 {
		amounts := slices.Collect(maps.Values(about.Search))
		d.setEach(meter.WebSearch, slices.Max(amounts))
		if slices.Min(amounts) < slices.Max(amounts) {
			m.lacks("the price of a web search by its context size; the highest applies")
		}
	}
	for _, tier := range []string{"fast", "us"} {
		factor, isFactor := factorFrom(number(about.Specific[tier]))
		if isFactor {
			d.factors[tier] = factor
		}
	}
	if about.Provider == "openai" && d.tiers["priority"] != nil {
		// OpenAI takes both names for one tier.
		d.tiers["fast"] = d.tiers["priority"]
	}
	return d
}

// readPrices reads the fields that are numbers. Their rates apply above a threshold.
func (about *liteLLMModel) readPrices(m *model, d *draft, fields liteLLMFields, threshold int64) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		isReadApart := name == "search_context_cost_per_query" || name == "tiered_pricing" || name == "scheduled_pricing"
		if isReadApart || !bearsOnCost.MatchString(name) || string(fields[name]) == "null" {
			continue
		}
		amount := number(fields[name])
		parts := liteLLMRate.FindStringSubmatch(strings.ReplaceAll(name, "\n", " "))
		kind, isRate := liteLLMKinds[parts[1]]
		thousands, _ := strconv.ParseInt(parts[2], 10, 64) // Without a threshold it is 0.
		each, isItem := liteLLMItems[name]
		var isKept bool
		switch {
		case isRate:
			isKept = d.setRate(parts[3], cmp.Or(thousands*1000, threshold), kind, amount)
		case isItem && (each.mode == "" || each.mode == about.Mode):
			isKept = d.setEach(each.item, amount/each.count)
		case name == "output_cost_per_reasoning_token":
			isKept = amount == number(fields["output_cost_per_token"])
		default:
			isKept = amount == 0
		}
		if !isKept {
			m.lacks("%s", name)
		}
	}
}

// number is NaN, which no price takes, for anything but a number.
func number(raw json.RawMessage) float64 {
	var amount float64
	err := json.Unmarshal(raw, &amount)
	if err != nil {
		return math.NaN()
	}
	return amount
}
