package meter

import (
	"bytes"
	"maps"
	"slices"
)

// documents reads a sequence of JSON objects: one alone, the lines of JSON
// Lines, the data of events, or the items of a list at the top level.
type documents struct {
	scanner scanner
	// depth counts the open containers of the current document.
	depth int
	// inList says that the documents are the items of a list that is still open.
	inList bool
	// completed counts the documents that were read to their end.
	completed int
	// began says that more than white space has been read.
	began bool
	// hasBareText says that there was text outside any document.
	hasBareText bool

	vendor  cursor
	current document
	usage   Usage
	// isOpenAIs says that a document had one of OpenAI's shapes, whose streams
	// may run for long before they have any text or count.
	isOpenAIs bool
	// finished says that the model has stopped writing, as far as has been seen.
	finished bool
	// countedAtFinish says that counts came with the finish, or after it.
	countedAtFinish bool
	// sawLast says that the stream has announced its own end.
	sawLast bool
	// failed says that the API has reported an error.
	failed bool
	// lastWasUsageOnly says that the latest document had usage and no choices.
	lastWasUsageOnly bool

	wanted cursor
	// values has the latest value at each wanted path.
	values map[string]string
}

// document is what has been read of the current document.
type document struct {
	event
	// own is what it states at its top, and wrapped what it states of an answer that it holds.
	own, wrapped statement
	text         weight
	hasChoice    bool
}

func newDocuments(paths []string) documents {
	wanted := &place{}
	for _, path := range paths {
		wanted.add(path)
	}
	return documents{vendor: cursor{top: vendorPlaces}, wanted: cursor{top: wanted}}
}

func (d *documents) read(data []byte) {
	d.began = d.began || len(bytes.TrimSpace(data)) > 0
	d.scanner.scan(data, d)
}

// cut ends a document that may be unfinished, so that it cannot swallow the next.
func (d *documents) cut() {
	if d.depth > 0 {
		d.endDocument()
	}
	d.scanner.reset()
	d.inList = false
}

// clone returns a copy that may be cut, but not read into.
func (d *documents) clone() *documents {
	copied := *d
	copied.values = maps.Clone(d.values)
	// Only the parts of the current document are still written to.
	copied.current.own.parts = slices.Clone(d.current.own.parts)
	copied.current.wrapped.parts = slices.Clone(d.current.wrapped.parts)
	return &copied
}

// betweenDocuments reports whether a document has been read, and no other is open.
func (d *documents) betweenDocuments() bool { return d.completed > 0 && d.depth == 0 && !d.inList }

func (d *documents) readToken(t *token) {
	if d.depth == 0 && !d.startsDocument(t) {
		return
	}
	vendorPlace := d.vendor.step(t)
	if vendorPlace != nil {
		d.readVendorValue(vendorPlace, t)
	}
	if d.wanted.top.fields != nil {
		d.readWanted(t)
	}
	switch t.kind {
	case objectStart, arrayStart:
		d.depth++
	case containerEnd:
		d.depth--
		if d.depth == 0 {
			d.completed++
			d.endDocument()
		}
	}
}

// startsDocument reads a token that is outside any document.
func (d *documents) startsDocument(t *token) bool {
	switch t.kind {
	case objectStart:
		return true
	case arrayStart:
		if d.inList {
			return true
		}
		d.inList = true
	case containerEnd:
		d.inList = false
	default:
		// OpenAI's last event is [DONE], which scans as a list of one word.
		isDone := d.inList && string(t.head) == "DONE"
		d.sawLast = d.sawLast || isDone
		d.hasBareText = d.hasBareText || !isDone
	}
	return false
}

func (d *documents) readVendorValue(p *place, t *token) {
	current := &d.current
	isString := t.kind == stringValue
	isLiteral := t.kind == literalValue
	switch {
	case p.isWrapped:
		current.wrapped.read(&p.answerField, t, &d.usage)
	case p.role.isStated():
		current.own.read(&p.answerField, t, &d.usage)
	case p.role == generatedText && isString:
		current.text += t.weight
	case p.role == finishReason && isString && t.length > 0:
		current.finishes = true
	case p.role == doneFlag && isLiteral && string(t.head) == "true":
		current.isLast = true
	case p.role == eventType && isString:
		d.isOpenAIs = d.isOpenAIs || bytes.HasPrefix(t.head, []byte("response."))
		known, isKnown := eventTypes[string(t.head)]
		if isKnown {
			current.event = known
		}
	case p.role == failure && (t.kind == objectStart || isString && t.length > 0):
		d.failed = true
	case p.role == choiceList:
		d.isOpenAIs = true
	case p.role == choice:
		current.hasChoice = true
	}
}

func (d *documents) readWanted(t *token) {
	p := d.wanted.step(t)
	if p == nil || p.path == "" {
		return
	}
	value := string(t.head)
	switch {
	case t.kind == objectStart || t.kind == arrayStart || t.length > maxHead:
		value = NotAValue
	case t.isNull(), value == "":
		return
	}
	if d.values == nil {
		d.values = map[string]string{}
	}
	d.values[p.path] = value
}

func (d *documents) endDocument() {
	current := &d.current
	stated := &current.own
	if current.wrapsAnswer {
		stated.update(&current.wrapped)
	}
	if current.adds != 0 {
		d.usage.stated.counts.add(current.adds, 1)
	}
	stated.isSound = current.isSound && stated.counts.hasTokens()
	if current.text > 0 && !current.isSound {
		// Most servers send a token an event, so this rounds down, but not to nothing.
		d.usage.uncounted += max(int64(current.text/oneToken), 1)
		d.finished = false
		d.countedAtFinish = false
	}
	d.finished = d.finished || current.finishes
	d.sawLast = d.sawLast || current.isLast
	d.failed = d.failed || current.fails

	d.usage.update(stated)
	hasCounts := stated.counts.isUsage()
	if hasCounts {
		d.countedAtFinish = d.finished
		if stated.counts.coverOutput() {
			d.usage.uncounted = 0
		}
	}
	d.lastWasUsageOnly = hasCounts && !current.hasChoice && current.text == 0

	d.current = document{}
	d.depth = 0
	d.vendor.reset()
	d.wanted.reset()
}
