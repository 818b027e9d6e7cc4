package priceimport

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/wildcard"
	"github.com/plangate/plangate/meter"
)

// genAIKinds has the fields that give the price of a million tokens.
var genAIKinds = map[string]meter.Kind{
	"input_mtok":            meter.Input,
	"cache_read_mtok":       meter.CachedInput,
	"cache_write_mtok":      meter.CacheWrite,
	"cache_write_1h_mtok":   meter.CacheWrite1h,
	"input_audio_mtok":      meter.AudioInput,
	"cache_audio_read_mtok": meter.CachedAudioInput,
	"input_image_mtok":      meter.ImageInput,
	"output_mtok":           meter.Output,
	"output_audio_mtok":     meter.AudioOutput,
	"output_image_mtok":     meter.ImageOutput,
}

// genAIItems has the fields that give the price of some items.
var genAIItems = map[string]struct {
	item  meter.Item
	count float64
}{
	"web_searches_kcount":     {meter.WebSearch, 1000},
	"storage_searches_kcount": {meter.FileSearch, 1000},
	"audio_hours":             {meter.AudioSecond, 3600},
	"input_audio_hours":       {meter.AudioSecond, 3600},
	"input_mchars":            {meter.Character, 1_000_000},
}

type genAIProvider struct {
	ID string `json:"id"`
	// Makes matches the models that the provider makes, and others may resell.
	Makes genAIMatch `json:"model_match"`
	// Resells names the providers whose prices it also has.
	Resells []string     `json:"fallback_model_providers"`
	Models  []genAIModel `json:"models"`
}

type genAIModel struct {
	ID    string     `json:"id"`
	Match genAIMatch `json:"match"`
	// Prices is a map of fields, or a list of genAIPrices.
	Prices   json.RawMessage `json:"prices"`
	Variants []genAIPrices   `json:"price_variants"`
}

// genAIPrices are some prices, and when they apply.
type genAIPrices struct {
	When       map[string]string `json:"when"`
	Constraint struct {
		StartDate date   `json:"start_date"`
		StartTime string `json:"start_time"`
	} `json:"constraint"`
	Fields map[string]json.RawMessage `json:"prices"`
}

func (p *genAIPrices) from() time.Time { return time.Time(p.Constraint.StartDate) }

type date time.Time

func (d *date) UnmarshalText(text []byte) error {
	t, err := timetext.ParseTime(string(text))
	*d = date(t)
	return err
}

// readGenAIPrices puts each model's maker before those who resell it, as the first price of a name counts.
func readGenAIPrices(data []byte, options Options) ([]*model, error) {
	var providers []genAIProvider
	err := json.Unmarshal(data, &providers)
	if err != nil {
		return nil, err
	}
	var first, last []*model
	for _, provider := range providers {
		makes, _ := provider.Makes.patterns()
		for _, source := range provider.Models {
			m := source.read(provider.ID, options.Now)
			isMaker := slices.ContainsFunc(makes, func(pattern string) bool { return wildcard.Matches(pattern, source.ID) })
			if isMaker && options.Provider == "" {
				first = append(first, m)
			} else {
				last = append(last, m)
			}
		}
	}
	if len(first)+len(last) == 0 {
		return nil, errors.New("no provider has models")
	}
	return slices.Concat(first, last, resold(providers, options)), nil
}

// resold returns the models that the chosen provider has from others.
func resold(providers []genAIProvider, options Options) []*model {
	i := slices.IndexFunc(providers, func(p genAIProvider) bool { return strings.EqualFold(p.ID, options.Provider) })
	var models []*model
	for _, maker := range providers {
		if i < 0 || !slices.Contains(providers[i].Resells, maker.ID) {
			continue
		}
		for _, source := range maker.Models {
			models = append(models, source.read(providers[i].ID, options.Now))
		}
	}
	return models
}

func (source *genAIModel) read(provider string, now time.Time) *model {
	m := &model{name: source.ID, provider: provider}
	var isWhole bool
	m.patterns, isWhole = source.Match.patterns()
	if !isWhole {
		m.lacks("names that only a regular expression matches")
		m.patterns = append(m.patterns, source.ID)
	}
	all := make([]genAIPrices, 1)
	err := json.Unmarshal(source.Prices, &all[0].Fields)
	if err != nil {
		err = json.Unmarshal(source.Prices, &all)
	}
	if err != nil {
		m.lacks("the whole model, as its prices cannot be read: %v", err)
		return m
	}
	for _, prices := range all {
		d := newDraft(prices.from())
		// Gemini bills sound as input, unless the model has a price for it.
		d.hearsAudio = provider == "google" && strings.HasPrefix(source.ID, "gemini")
		readGenAIFields(m, d, "", prices.Fields)
		rates := d.base[0]
		if strings.HasPrefix(source.ID, "gpt-image") && rates.Has(meter.Output) && !rates.Has(meter.ImageOutput) {
			// The table gives no second price for a model whose only output is images.
			rates[meter.ImageOutput] = rates[meter.Output]
		}
		source.readVariants(m, d, now)
		if prices.Constraint.StartTime == "" || len(m.drafts) == 0 {
			m.drafts = append(m.drafts, d)
			continue
		}
		m.lacks("prices by the time of day; the highest applies")
		allDay := m.drafts[len(m.drafts)-1]
		if d.base[0][meter.Output] > allDay.base[0][meter.Output] {
			allDay.base = d.base
		}
	}
	return m
}

// readVariants reads the service tiers. The first variant of a tier that is in force counts.
func (source *genAIModel) readVariants(m *model, d *draft, now time.Time) {
	for _, variant := range source.Variants {
		tier := cmp.Or(variant.When["service_tier"], variant.When["speed"])
		isLater := variant.from().After(now) && variant.from().After(d.from)
		switch {
		case len(variant.Fields) == 0, d.tiers[tier] != nil:
		case len(variant.When) > 1 || !tierName.MatchString(tier) || tier == "default":
			for name, value := range variant.When {
				m.lacks("the prices for %s %s", name, value)
			}
		case isLater:
			m.lacks("a later change in the tier %s", tier)
		default:
			readGenAIFields(m, d, tier, variant.Fields)
		}
	}
}

var tierName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

func readGenAIFields(m *model, d *draft, tier string, fields map[string]json.RawMessage) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		kind, isRate := genAIKinds[name]
		each, isItem := genAIItems[name]
		isKept := string(fields[name]) == "null"
		switch {
		case isKept:
		case isRate:
			isKept = readGenAIRate(d, tier, kind, fields[name])
		case isItem && tier == "":
			isKept = d.setEach(each.item, number(fields[name])/each.count)
		}
		if !isKept {
			m.lacks("%s", strings.TrimSpace(tier+" "+name))
		}
	}
}

// readGenAIRate reads a number, or a base with the rates of long prompts.
func readGenAIRate(d *draft, tier string, kind meter.Kind, raw json.RawMessage) bool {
	const million = 1_000_000
	var rate struct {
		Base  json.RawMessage `json:"base"`
		Steps []struct {
			Start float64 `json:"start"`
			Price float64 `json:"price"`
		} `json:"tiers"`
	}
	err := json.Unmarshal(raw, &rate)
	if err != nil {
		return d.setRate(tier, 0, kind, number(raw)/million)
	}
	isKept := d.setRate(tier, 0, kind, number(rate.Base)/million)
	for _, step := range rate.Steps {
		isKept = d.setRate(tier, int64(step.Start), kind, step.Price/million) && isKept
	}
	return isKept
}

// genAIMatch says which names are a model's. One of its fields is set.
type genAIMatch struct {
	Equals     string       `json:"equals"`
	StartsWith string       `json:"starts_with"`
	EndsWith   string       `json:"ends_with"`
	Contains   string       `json:"contains"`
	Regex      string       `json:"regex"`
	Or         []genAIMatch `json:"or"`
}

// datesAsPatterns and datedName let through the usual regular expression: a name and then a date.
var (
	datesAsPatterns = strings.NewReplacer(`\d{4}-\d{2}-\d{2}`, "20*-*-*", `\d{8}`, "20*", `\.`, ".", "^", "", "$", "")
	datedName       = regexp.MustCompile(`^\^([\w/:@-]|\\\.|\\d\{4\}-\\d\{2\}-\\d\{2\}|\\d\{8\})+\$$`)
)

// patterns returns false if some names have no pattern.
func (match *genAIMatch) patterns() (patterns []string, isWhole bool) {
	switch {
	case match.Equals != "":
		return []string{match.Equals}, true
	case match.StartsWith != "":
		return []string{match.StartsWith + "*"}, true
	case match.EndsWith != "":
		return []string{"*" + match.EndsWith}, true
	case match.Contains != "":
		return []string{"*" + match.Contains + "*"}, true
	case datedName.MatchString(match.Regex):
		return []string{datesAsPatterns.Replace(match.Regex)}, true
	}
	isWhole = len(match.Or) > 0
	for _, branch := range match.Or {
		some, isBranchWhole := branch.patterns()
		patterns = append(patterns, some...)
		isWhole = isWhole && isBranchWhole
	}
	return patterns, isWhole
}
