package meter

import (
	"cmp"
	"strings"
)

// partType says how a part bears on the counts at the top of its answer.
type partType uint8

const (
	// extraPart is not in them.
	extraPart partType = iota
	// imageToolPart is not in them, and is the work of the image tool's model.
	imageToolPart
	// turnPart is in them, unless its model declined and another answered.
	turnPart
	// fallbackPart is in them, and its model is the one that answered.
	fallbackPart
)

// part is usage that an answer states apart from its own.
type part struct {
	partType partType
	model    string
	counts   statedCounts
}

// statement is what an answer, or one of its events, states of its cost.
type statement struct {
	counts statedCounts
	parts  []part

	model, imageModel string
	tier, region      string
	statesTier        bool
	// isSound says that all output is audio, and inputOnly that there is none.
	isSound, inputOnly bool

	// entry is what has been read of the current entry of a breakdown.
	entry entry
}

type entry struct {
	role   role
	amount int64
}

// read takes a value that has a stated role. Each event of a stream repeats the
// model and the tier, so earlier is used to save copying them.
func (s *statement) read(field *answerField, t *token, earlier *Usage) {
	counts, model := &s.counts, &s.model
	if field.inPart && len(s.parts) > 0 {
		latest := &s.parts[len(s.parts)-1]
		counts, model = &latest.counts, &latest.model
	}
	switch {
	case field.role == partStart && t.kind == objectStart:
		s.parts = append(s.parts, part{partType: field.partType})
	case field.role == entryStart:
		s.entry = entry{}
	case field.role == inputOnly:
		s.inputOnly = true
	case !t.isScalar() || t.isNull() || t.length == 0:
	case field.role.isCount():
		field.readCount(t, counts)
	case field.role == modelName:
		*model = reuse(earlier.Model, t.head)
	default:
		s.readWord(field, t)
	}
}

// reuse returns the text as a string, and copies it only if it differs from the known one.
func reuse(known string, text []byte) string {
	if known == string(text) {
		return known
	}
	return string(text)
}

func (f *answerField) readCount(t *token, counts *statedCounts) {
	count, isCount := parseCount(t.head)
	switch {
	case !isCount:
	case f.isRepeated:
		counts.add(f.role, count)
	default:
		// Some answers state a count under two names, and 0 under one of them.
		counts.set(f.role, max(count, counts.value[f.role]))
	}
}

func (s *statement) readWord(field *answerField, t *token) {
	switch field.role {
	case imageModelName:
		s.imageModel = string(t.head)
	case tierName:
		s.readTier(string(t.head))
	case regionName:
		s.region = tierNamed(string(t.head))
	case iterationType:
		if len(s.parts) > 0 {
			s.parts[len(s.parts)-1].partType = iterationTypes[string(t.head)]
		}
	case entryLabel:
		s.entry.role = field.labels[strings.ToLower(string(t.head))]
		s.endEntry()
	case entryAmount:
		s.entry.amount, _ = parseCount(t.head)
		s.endEntry()
	case tallied:
		for _, tally := range field.tallies {
			if tally.value == anyValue || tally.value == string(t.head) {
				s.counts.add(tally.role, tally.change)
			}
		}
	}
}

// readTier keeps the first that is not the base tier, as an answer may state several.
func (s *statement) readTier(word string) {
	s.tier = cmp.Or(s.tier, tierNamed(word))
	s.statesTier = true
}

// endEntry counts an entry once both of its fields have come, in either order.
func (s *statement) endEntry() {
	if s.entry.role != 0 && s.entry.amount > 0 {
		s.counts.add(s.entry.role, s.entry.amount)
		s.entry = entry{}
	}
}

func (s *statement) readHeaders(header func(name string) string) {
	for i := range vendors {
		for name, role := range vendors[i].countHeaders {
			text := header(name)
			if text == "" {
				continue
			}
			count, isCount := parseCount([]byte(text))
			if isCount {
				s.counts.set(role, count)
			}
		}
	}
	for _, name := range tierHeaders {
		word := header(name)
		if word != "" {
			s.readTier(word)
		}
	}
}

// update takes what a later event states in place of what an earlier one did.
func (s *statement) update(later *statement) {
	s.counts.update(&later.counts)
	if len(later.parts) > 0 {
		s.parts = later.parts
	}
	if later.statesTier {
		s.tier, s.statesTier = later.tier, true
	}
	s.region = cmp.Or(later.region, s.region)
	s.model = cmp.Or(later.model, s.model)
	s.imageModel = cmp.Or(later.imageModel, s.imageModel)
	s.isSound = s.isSound || later.isSound
	s.inputOnly = s.inputOnly || later.inputOnly
}
