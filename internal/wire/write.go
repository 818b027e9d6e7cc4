package wire

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is a message being written. Each method returns it with more added.
type Message []byte

// Uint adds a varint field.
func (m Message) Uint(number Number, value uint64) Message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

// Text adds a string or bytes field.
func (m Message) Text(number Number, value string) Message {
	return protowire.AppendString(protowire.AppendTag(m, number, protowire.BytesType), value)
}

// Open starts a message inside this one, and returns what Close needs.
func (m Message) Open(number Number) (Message, int) {
	m = append(protowire.AppendTag(m, number, protowire.BytesType), 0)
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
