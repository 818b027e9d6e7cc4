package gate

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/plangate/plangate/store"
)

// A request may name other models that answer in its model's place, or run besides
// it. A rule that reads the field "model" is then tried once with each of them there.

// modelField is the field of a body that names its model.
const modelField = "model"

// perModel returns one match for each model that this one stands for. It returns
// nil if the rule does not read the model, or the request names no other.
func (m *match) perModel() []match {
	if !slices.Contains(m.rule.BodyPaths, modelField) {
		return nil
	}
	models := m.models
	if models == nil {
		models = m.readings.bodyFor(m.rule).models()
	}
	var all []match
	for i := range models {
		one := *m
		one.models = models[i : i+1 : i+1]
		all = append(all, one)
	}
	return all
}

// models lists all that a request may run, or is nil if that is only its own.
func (b *body) models() []string {
	others := slices.Concat(b.Fallbacks, b.Helpers)
	own := cmp.Or(b.Fields[modelField], b.Model)
	if others == nil || own == "" {
		return others
	}
	return append([]string{own}, others...)
}

// field returns the value at a path in the body.
func (m *match) field(path string) (value string, present bool) {
	if path == modelField && m.models != nil {
		return m.models[0], true
	}
	value, present = m.readings.bodyFor(m.rule).Fields[path]
	return value, present
}

// rawField returns the JSON at a path in the body, or "".
func (m *match) rawField(path string) string {
	if path == modelField && m.models != nil {
		quoted, _ := json.Marshal(m.models[0]) // A string always marshals.
		return string(quoted)
	}
	return m.readings.bodyFor(m.rule).Raw[path]
}

// fitOfModels is exact if the body and when fit exactly with each model, and loose if they fit with any.
func fitOfModels(m *match, caller Caller) fit {
	each := m.perModel()
	if each == nil {
		return fitOfContent(m, caller)
	}
	worst, anyFits := exact, false
	for i := range each {
		result := fitOfContent(&each[i], caller)
		worst = worst.and(result)
		anyFits = anyFits || result.level > noFit
	}
	if anyFits && worst.level == noFit {
		return fit{looseFit, "it fits only some of the request's models"}
	}
	return worst
}

// appendUses appends the charges under a rule that applies: one for each counter
// that the request's models count in.
func (p *pricer) appendUses(uses []ruleUse, m *match) ([]ruleUse, *refusal) {
	each := m.perModel()
	if each == nil {
		return append(uses, ruleUse{m.rule, m}), nil
	}
	byRecord := map[store.Key]*match{}
	for i := range each {
		one := &each[i]
		if fitOfContent(one, p.caller.Caller).level == noFit {
			continue
		}
		c, refused := p.ruleCounters(m.rule, one)
		if refused != nil {
			return nil, refused
		}
		group := byRecord[c.Record]
		if group != nil {
			group.models = append(group.models, one.models...)
			continue
		}
		byRecord[c.Record] = one
		uses = append(uses, ruleUse{m.rule, one})
	}
	return uses, nil
}
