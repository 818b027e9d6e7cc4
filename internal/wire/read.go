// Package wire reads and writes Envoy's protobuf messages field by field.
//
// The generated code cannot serve: it rejects a string that is not UTF-8, which
// Envoy sends whenever a client does, and a rejected call can skip every limit.
// It also costs more than the decision itself.
package wire

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/plangate/plangate/internal/bypass"
)

// Number is a field's number.
type Number = protowire.Number

// Field is a varint or length-delimited field. Other kinds read as empty.
type Field struct {
	Uint uint64
	// Bytes are part of the message being read.
	Bytes []byte
}

// Text shares the message's memory, which nobody may change afterwards.
func (f Field) Text() string { return bypass.String(f.Bytes) }

// Reader walks a message and those inside it.
type Reader struct {
	// Malformed says that some message was cut short or garbled.
	Malformed bool
}

// Fields yields the fields of a message.
func (r *Reader) Fields(message []byte) func(func(Number, Field) bool) {
	return func(yield func(Number, Field) bool) {
		for rest := message; len(rest) > 0; {
			number, field, size := next(rest)
			if size < 0 {
				r.Malformed = true
				return
			}
			rest = rest[size:]
			if !yield(number, field) {
				return
			}
		}
	}
}

func next(b []byte) (number Number, field Field, size int) {
	// Nearly every field is a short string or message with a small number.
	if len(b) > 1 && b[0] < 0x80 && b[0] > 7 && protowire.Type(b[0]&7) == protowire.BytesType && b[1] < 0x80 && int(b[1]) <= len(b)-2 {
		size = 2 + int(b[1])
		return Number(b[0] >> 3), Field{Bytes: b[2:size]}, size
	}
	number, kind, tagSize := protowire.ConsumeTag(b)
	if tagSize < 0 {
		return 0, field, tagSize
	}
	b = b[tagSize:]
	switch kind {
	case protowire.VarintType:
		field.Uint, size = protowire.ConsumeVarint(b)
	case protowire.BytesType:
		field.Bytes, size = protowire.ConsumeBytes(b)
	default:
		size = protowire.ConsumeFieldValue(number, kind, b)
	}
	if size < 0 {
		return 0, field, size
	}
	return number, field, tagSize + size
}

// Get follows a path of field numbers down from a message. What is absent is empty.
func (r *Reader) Get(message []byte, path ...Number) Field {
	found := Field{Bytes: message}
	for _, wanted := range path {
		message, found = found.Bytes, Field{}
		for number, field := range r.Fields(message) {
			if number == wanted {
				found = field
			}
		}
	}
	return found
}

// Pair reads a map entry, or any message whose fields 1 and 2 are a key and a value.
func (r *Reader) Pair(message []byte) (key string, value Field) {
	for number, field := range r.Fields(message) {
		switch number {
		case 1:
			key = field.Text()
		case 2:
			value = field
		}
	}
	return key, value
}

// Entries yields the keys and values of a field that is a map of messages.
func (r *Reader) Entries(message []byte, wanted Number) func(func(string, []byte) bool) {
	return func(yield func(string, []byte) bool) {
		for number, entry := range r.Fields(message) {
			if number != wanted {
				continue
			}
			key, value := r.Pair(entry.Bytes)
			if !yield(key, value.Bytes) {
				return
			}
		}
	}
}

// Entry returns one value of such a map. What is absent is empty.
func (r *Reader) Entry(message []byte, number Number, wanted string) []byte {
	for key, value := range r.Entries(message, number) {
		if key == wanted {
			return value
		}
	}
	return nil
}
