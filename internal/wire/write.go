package wire

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is a message being written. Each method returns it with more added.
type Message []byte

// start adds a field's tag, and the varint that follows it: a value or a length.
func (m Message) start(number Number, kind protowire.Type, varint uint64) Message {
	tag := protowire.EncodeTag(number, kind)
	// Nearly every field has a small number, and is short.
	if tag < 0x80 && varint < 0x80 {
		return append(m, byte(tag), byte(varint))
	}
	return protowire.AppendVarint(protowire.AppendVarint(m, tag), varint)
}

// Uint adds a varint field.
func (m Message) Uint(number Number, value uint64) Message {
	return m.start(number, protowire.VarintType, value)
}

// Text adds a string or bytes field.
func (m Message) Text(number Number, value string) Message {
	return append(m.start(number, protowire.BytesType, uint64(len(value))), value...)
}

// Open starts a message inside this one, and returns what Close needs.
func (m Message) Open(number Number) (Message, int) {
	m = m.start(number, protowire.BytesType, 0)
	return m, len(m)
}

// Close ends the inner message that was opened last.
func (m Message) Close(start int) Message {
	length := uint64(len(m) - start)
	if length < 0x80 {
		m[start-1] = byte(length)
		return m
	}
	var digits [10]byte
	return slices.Replace(m, start-1, start, protowire.AppendVarint(digits[:0], length)...)
}

// Pair adds a message whose fields 1 and 2 are a key and a value.
func (m Message) Pair(number Number, key, value string) Message {
	m, start := m.Open(number)
	return m.Text(1, key).Text(2, value).Close(start)
}

// StructText adds a string to a google.protobuf.Struct, unless it is empty.
func (m Message) StructText(key, value string) Message {
	if value == "" {
		return m
	}
	m, entry := m.Open(1)
	m, inner := m.Text(1, key).Open(2)
	return m.Text(3, value).Close(inner).Close(entry)
}
