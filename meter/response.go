package meter

import (
	"bytes"
	"slices"
	"strings"
)

// NotAValue stands in Reading.Values for an object, a list or a very long string.
const NotAValue = "not a number"

// maxHeld is the most bytes of an unfinished event that are held back to see
// whether it must be hidden.
const maxHeld = 16 << 10

// ResponseOptions say how a response is framed, and what is wanted of it.
type ResponseOptions struct {
	// ContentType and ContentEncoding are the response's headers.
	ContentType, ContentEncoding string
	// Header, if set, returns any other header by its name in lower case, or "".
	// It is not called after NewResponse has returned.
	Header func(name string) string
	// Paths are the fields to read, such as "usage.total_tokens".
	Paths []string
	// HideUsage removes the event that a UsageEdit brings about.
	HideUsage bool
}

// isJSONLines knows its many media types, such as application/x-ndjson and application/jsonl.
func isJSONLines(mediaType string) bool {
	return slices.ContainsFunc([]string{"ndjson", "ldjson", "jsonl", "json-l"}, func(name string) bool { return strings.Contains(mediaType, name) })
}

type framing uint8

const (
	// singleJSON is an object, or a list of them.
	singleJSON framing = iota
	jsonLines
	serverSentEvents
	amazonEvents
)

// Response reads a response's body as it passes, and keeps none of its text. It is
// not safe for concurrent use, and End must be called.
type Response struct {
	framing   framing
	gunzipper *gunzipper
	events    eventStream
	amazon    amazonStream
	documents documents
	// inHeaders is what the headers stated.
	inHeaders statement

	hidesUsage bool
	// held is the start of the current event, where that was held back.
	held []byte
	// eventLeft says that part of the current event has been passed on.
	eventLeft bool
}

// NewResponse returns a reader, or nil if the body is of a kind that has no
// usage to read. Plain text is such a kind: a model that was told to write a
// usage object must not set its own price. A body of no stated type is JSON.
func NewResponse(options ResponseOptions) *Response {
	r := &Response{documents: newDocuments(options.Paths)}
	mediaType, _, _ := strings.Cut(strings.ToLower(options.ContentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	switch {
	case mediaType == "text/event-stream":
		r.framing = serverSentEvents
	case mediaType == "application/vnd.amazon.eventstream":
		r.framing = amazonEvents
	case isJSONLines(mediaType):
		r.framing = jsonLines
	case mediaType == "", strings.Contains(mediaType, "json"):
		r.framing = singleJSON
	default:
		return nil
	}
	switch strings.ToLower(strings.TrimSpace(options.ContentEncoding)) {
	case "", "identity":
		r.hidesUsage = options.HideUsage && r.framing == serverSentEvents
	case "gzip", "x-gzip":
		r.gunzipper = newGunzipper(r.read)
	default:
		return nil
	}
	if options.Header != nil {
		r.inHeaders.readHeaders(options.Header)
	}
	return r
}

// ChangesBody reports whether Pass may return other bytes than it is given.
func (r *Response) ChangesBody() bool { return r.hidesUsage }

// Pass reads the next chunk, and returns what the client is to get in its place.
// That is the chunk itself, unless the usage event is being hidden.
func (r *Response) Pass(chunk []byte) []byte {
	switch {
	case r.hidesUsage:
		return r.readAndHide(chunk)
	case r.gunzipper != nil:
		r.gunzipper.add(chunk)
	default:
		r.read(chunk)
	}
	return chunk
}

// Flush returns what Pass has held back, to be sent at the end of the body.
func (r *Response) Flush() []byte {
	held := r.held
	r.held = nil
	return held
}

func (r *Response) read(data []byte) {
	switch r.framing {
	case singleJSON:
		r.documents.read(data)
	case jsonLines:
		for line := range bytes.Lines(data) {
			r.documents.read(line)
			if line[len(line)-1] == '\n' {
				r.documents.cut()
			}
		}
	case serverSentEvents:
		for len(data) > 0 {
			used, _ := r.events.read(data, &r.documents)
			data = data[used:]
		}
	case amazonEvents:
		r.amazon.read(data, &r.documents)
	}
}

// readAndHide leaves out each event that has only usage. That event follows the
// finishing one, so until then nothing is held back.
func (r *Response) readAndHide(chunk []byte) []byte {
	passed := make([]byte, 0, len(r.held)+len(chunk))
	for len(chunk) > 0 {
		used, endedEvent := r.events.read(chunk, &r.documents)
		part := chunk[:used]
		chunk = chunk[used:]

		mayHold := r.documents.finished && !r.documents.sawLast && len(r.held)+len(part) <= maxHeld
		switch {
		case endedEvent && r.documents.lastWasUsageOnly && !r.eventLeft:
			r.held = nil
		case !endedEvent && mayHold && !r.eventLeft:
			r.held = append(r.held, part...)
		default:
			passed = append(passed, r.Flush()...)
			passed = append(passed, part...)
			r.eventLeft = true
		}
		if endedEvent {
			r.eventLeft = false
			r.documents.lastWasUsageOnly = false
		}
	}
	return passed
}

// Reading is what a response's body said.
type Reading struct {
	// Values has the last value at each wanted path that had one, other than null.
	Values map[string]string
	Usage  Usage
	// Whole says that nothing which bears on the cost was still to come. A client
	// may leave before the body ends and still have had all of it.
	Whole bool
	// Writing says that the body was cut while the model still wrote, and that
	// Usage accounts for all that had passed.
	Writing bool
	// Recognized says that the body is in a vendor's shape, so that Usage accounts for it.
	Recognized bool
	// Finished says that a stream's finishing event has passed.
	Finished bool
	// Failed says that the API reported an error in the body, or sent an empty
	// stream. Such a call used what Usage has found, and else nothing.
	Failed bool
}

// End returns what was read. Ended says that the body passed to its end.
func (r *Response) End(ended bool) Reading {
	readToEnd := ended
	if r.gunzipper != nil {
		r.gunzipper.stop()
		readToEnd = ended && !r.gunzipper.failed
	}
	return r.reading(&r.documents, ended, readToEnd && !r.amazon.isBroken)
}

// SoFar returns what End would if the body were cut here. Later calls do not change it.
func (r *Response) SoFar() Reading { return r.reading(r.documents.clone(), false, false) }

// reading ends the documents. ReadToEnd says that all of a whole body could be read.
func (r *Response) reading(d *documents, ended, readToEnd bool) Reading {
	// Some servers send JSON Lines as application/json.
	isStream := r.framing != singleJSON || d.inList || d.completed > 1
	isClosed := !isStream && d.betweenDocuments()
	d.cut()
	d.usage.addHeaders(&r.inHeaders)
	isEmpty := readToEnd && (!d.began || d.sawLast && d.completed == 0 && !d.hasBareText)
	whole := readToEnd || isClosed || isStream && (d.sawLast || d.countedAtFinish)
	// The text of a stream in an unknown shape has not been counted.
	isKnownStream := isStream && (d.isOpenAIs || d.usage.Found())
	wasCut := !ended && !whole
	return Reading{
		Values:     d.values,
		Usage:      d.usage,
		Whole:      whole,
		Writing:    wasCut && (!d.began || isKnownStream && !d.finished),
		Recognized: d.usage.Found() || isStream && (d.finished || d.failed || d.isOpenAIs),
		Finished:   isStream && d.finished,
		Failed:     d.failed || isEmpty,
	}
}
