// Package priceimport turns the price tables of LiteLLM and genai-prices into a
// policy's prices, and says what it had to leave out.
package priceimport

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plangate/plangate/internal/wildcard"
	"github.com/plangate/plangate/plans/price"
)

// maxFileSize is the largest table, in bytes.
const maxFileSize = 64 << 20

// Options choose what to import.
type Options struct {
	// Models are patterns. With any, no other model gets a price.
	Models []string
	// Provider, if set, is the one vendor whose prices are wanted.
	Provider string
	// Now tells past prices, which are left out, from those in force.
	Now time.Time
}

// Result is an imported table.
type Result struct {
	Prices price.List
	// Gaps has the names of the models concerned, by each thing that was left out.
	Gaps map[string][]string
}

// model is one model of a table.
type model struct {
	name     string
	provider string
	// patterns match the names under which it is called.
	patterns []string
	// drafts are its prices, the earliest first.
	drafts []*draft
	// gaps are what the table says of it, and a policy cannot.
	gaps []string
}

func (m *model) lacks(format string, args ...any) {
	m.gaps = append(m.gaps, fmt.Sprintf(format, args...))
}

// Read imports a table of either form.
func Read(file io.Reader, options Options) (*Result, error) {
	text := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(text, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("a price table may have at most %d MiB", maxFileSize>>20)
	}
	models, err := readModels(data, options)
	if err != nil {
		return nil, fmt.Errorf("this is not LiteLLM's or genai-prices' JSON: %w", err)
	}
	if options.Provider != "" {
		models, err = ofProvider(models, options.Provider)
		if err != nil {
			return nil, err
		}
	}
	result := &Result{Gaps: map[string][]string{}}
	for _, m := range models {
		result.add(m, options)
	}
	return result, nil
}

func readModels(data []byte, options Options) ([]*model, error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		return readGenAIPrices(data, options)
	}
	var table map[string]json.RawMessage
	err := json.Unmarshal(data, &table)
	if err != nil {
		return nil, err
	}
	if table["providers"] != nil {
		return readGenAIPrices(table["providers"], options)
	}
	return readLiteLLM(table, options)
}

func ofProvider(models []*model, provider string) ([]*model, error) {
	var known []string
	var chosen []*model
	for _, m := range models {
		known = append(known, m.provider)
		if strings.EqualFold(m.provider, provider) {
			chosen = append(chosen, m)
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	slices.Sort(known)
	return nil, errors.New("the table has no such provider, but has: " + strings.Join(slices.Compact(known), " "))
}

// add puts a model's prices in the list, the latest first, as the first that is in force counts.
func (r *Result) add(m *model, options Options) {
	patterns := narrow(m.patterns, options.Models)
	if len(patterns) == 0 && len(narrow([]string{m.name}, options.Models)) == 0 {
		return
	}
	isTaken := func(pattern string) bool { return r.Prices.Find(pattern, options.Now) != nil }
	if len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return !isTaken(pattern) }) {
		r.note("a second price for the same name; choose whose with --provider", m.name)
		return
	}
	patterns = slices.DeleteFunc(patterns, isTaken)
	for _, d := range slices.Backward(m.drafts) {
		finished, isUsable := d.finish(m)
		if !isUsable || len(patterns) == 0 {
			m.lacks("the whole model, as its main price is left out")
			break
		}
		if !d.from.After(options.Now) {
			r.Prices.Add(&price.Entry{Models: patterns, Price: finished})
			break
		}
		r.Prices.Add(&price.Entry{Models: patterns, From: d.from, Price: finished})
	}
	for _, gap := range m.gaps {
		r.note(gap, m.name)
	}
}

func (r *Result) note(gap, name string) {
	names := r.Gaps[gap]
	if len(names) == 0 || names[len(names)-1] != name {
		r.Gaps[gap] = append(names, name)
	}
}

// narrow keeps of some patterns what is wanted. A wider pattern must not stay, as it
// would also price the models that were left out, which the table lists before it.
func narrow(patterns, wanted []string) []string {
	if len(wanted) == 0 {
		wanted = []string{"*"}
	}
	var kept []string
	for _, pattern := range patterns {
		for _, want := range wanted {
			common := overlap(pattern, strings.TrimSpace(want))
			if common != "" && !slices.Contains(kept, common) {
				kept = append(kept, common)
			}
		}
	}
	return kept
}

// overlap returns a pattern whose matches fit both of two others, or "" if it finds none.
func overlap(pattern, want string) string {
	covers := func(wide, narrow string) bool {
		return wildcard.Matches(strings.ToLower(wide), strings.ToLower(narrow))
	}
	for _, candidate := range []string{pattern, want, strings.TrimPrefix(pattern, "*")} {
		if covers(pattern, candidate) && covers(want, candidate) {
			return candidate
		}
	}
	return ""
}
