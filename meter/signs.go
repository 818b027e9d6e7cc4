package meter

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// sign is a value in a request that asks for something with a cost of its own, or
// that names its end user.
//
// A sign only ever adds to what a request asks for. So no body need be refused for
// one: it counts in every spelling of its path, each time that it is repeated, and
// inside any lists.
type sign struct {
	// path has no "[]". A name of "*" is any other whose value is a list.
	path string
	// prefix, in lower case, is how the value starts. Without one, any value but null counts.
	prefix string

	means meaning
	// kind, unless it is Input, and item, unless it is "", are asked for.
	kind Kind
	item Item
	// unseenInput is the likely number of input tokens that the vendor adds.
	unseenInput int64
}

// meaning is what a sign says besides its kind, item and input.
type meaning uint8

const (
	// The value names a model that may answer instead, or one that may run besides.
	fallbackModel meaning = iota + 1
	helperModel
	// toolUses is the most times that a tool may run.
	toolUses
	// impliedItem says that the sign's item is billed once, and that the answer may not state it.
	impliedItem
	// imageTool says that a second model may draw an image.
	imageTool
	// chatMessages are wrapped in the model's template.
	chatMessages
	// toolStart begins the next tool.
	toolStart
	// reasoning says that the model is to think before it answers.
	reasoning
	// The value names the end user. Of these three, a later one wins over an earlier.
	userInMetadata
	plainUser
	safetyUser
)

// Input that a request does not show, in tokens.
const (
	// toolPromptTokens is the prompt that tells a model how to call tools. OpenAI's is short.
	toolPromptTokens      = 800
	shortToolPromptTokens = 200
	// builtInToolTokens is that prompt and the vendor's own description of a tool.
	builtInToolTokens = 1500
	// storedInputTokens stands for a conversation or prompt that the vendor keeps.
	storedInputTokens = 4000
)

// maxOtherModels is the most fallbacks and helpers that a request may name.
const maxOtherModels = 8

// signPlaces has the signs of all vendors, under folded names.
var signPlaces = func() *place {
	top := &place{}
	for _, s := range fromVendors(func(v vendor) []sign { return v.signs }) {
		p := top
		for name := range strings.SplitSeq(s.path, ".") {
			p = p.add(string(appendFolded(nil, []byte(name))))
			p.items = p
		}
		p.signs = append(p.signs, s)
	}
	return top
}()

// signReader reads the signs of a request, and estimates its input in the same pass.
type signReader struct {
	input  InputCounter
	cursor cursor

	fallbacks, helpers []string
	kinds              []Kind
	items, implied     []Item
	toolUses           int64
	unseenInput        int64
	hasImageTool       bool
	isChat             bool
	reasons            bool
	err                error

	// user is the end user, who was named by a sign with the meaning userSource.
	user       string
	userSource meaning

	// tool is what has been read of the current tool.
	tool                  struct{ draws, namesModel bool }
	usesDefaultImageModel bool
}

// readSigns reads a body that is known to be valid JSON.
func readSigns(body []byte) *signReader {
	r := &signReader{cursor: cursor{top: signPlaces, foldsNames: true}}
	r.input.scanner.scan(body, r)
	return r
}

func (r *signReader) readToken(t *token) {
	r.input.readToken(t)
	p := r.cursor.step(t)
	if p == nil || t.kind == arrayStart || t.isNull() {
		return
	}
	if p.path == "*" && !r.cursor.inList() {
		return
	}
	for i := range p.signs {
		s := &p.signs[i]
		if s.prefix == "" || t.isScalar() && hasPrefixFold(t.head, s.prefix) {
			r.readSign(s, t)
		}
	}
}

func hasPrefixFold(text []byte, prefix string) bool {
	text = bytes.TrimSpace(text)
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

func (r *signReader) readSign(s *sign, t *token) {
	r.unseenInput = max(r.unseenInput, s.unseenInput)
	if s.kind != Input {
		r.kinds = appendNew(r.kinds, s.kind)
	}
	if s.item != "" {
		r.items = appendNew(r.items, s.item)
	}
	switch s.means {
	case fallbackModel:
		r.fallbacks = r.addModel(r.fallbacks, t)
	case helperModel:
		r.helpers = r.addModel(r.helpers, t)
		r.tool.namesModel = t.length > 0 && t.kind == stringValue
	case toolUses:
		uses, _ := strconv.ParseInt(string(t.head), 10, 32) // What is no number gives 0.
		r.toolUses = max(r.toolUses, uses)
	case impliedItem:
		r.implied = appendNew(r.implied, s.item)
	case imageTool:
		r.hasImageTool = true
		r.tool.draws = true
	case toolStart:
		r.endTool()
	case chatMessages:
		r.isChat = true
	case reasoning:
		r.reasons = true
	case userInMetadata, plainUser, safetyUser:
		r.readUser(s.means, t)
	}
}

func (r *signReader) readUser(source meaning, t *token) {
	if t.kind != stringValue || t.length == 0 || r.cursor.inList() || source < r.userSource {
		return
	}
	printable := func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}
	r.user = strings.Map(printable, strings.ToValidUTF8(string(t.head), ""))
	r.userSource = source
}

func (r *signReader) endTool() {
	r.usesDefaultImageModel = r.usesDefaultImageModel || r.tool.draws && !r.tool.namesModel
	r.tool.draws, r.tool.namesModel = false, false
}

func (r *signReader) addModel(models []string, t *token) []string {
	// "default" leaves the choice to the vendor, whose answer names the model.
	if t.kind != stringValue || t.length == 0 || string(t.head) == "default" {
		return models
	}
	name := string(t.head)
	switch {
	case slices.Contains(models, name):
	case t.length > maxModel || !isModelName(name):
		r.err = errModelName
	case len(r.fallbacks)+len(r.helpers) == maxOtherModels:
		r.err = fmt.Errorf("the body names more than %d other models", maxOtherModels)
	default:
		return append(models, name)
	}
	return models
}

// modelsBesides returns the models that may run other than the request's own.
func (r *signReader) modelsBesides(model string) (fallbacks, helpers []string) {
	helpers = r.helpers
	r.endTool()
	if r.usesDefaultImageModel {
		helpers = appendNew(helpers, defaultImageModel)
	}
	isOwn := func(name string) bool { return name == model }
	return slices.DeleteFunc(r.fallbacks, isOwn), slices.DeleteFunc(helpers, isOwn)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
