package envoy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// jsonReader reads valid JSON into the nodes that YAML is read into. The YAML library
// would refuse some of it, such as an escaped emoji or a very long name.
type jsonReader struct {
	decoder *json.Decoder
	source  []byte
	// line is the number of the line that the decoder had reached at offset.
	line, offset int
}

func readJSON(source []byte) (*yaml.Node, error) {
	r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(source)), source: source, line: 1}
	r.decoder.UseNumber()
	return r.value()
}

// faultInJSON says where a text stops being JSON.
func faultInJSON(source []byte) error {
	err := json.Unmarshal(source, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(source[:syntax.Offset], []byte("\n")), err)
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	offset := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.source[r.offset:offset], []byte("\n"))
	r.offset = offset

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		n.Content, err = r.content()
	case string:
		n.Tag = "!!str"
		n.Value = token
	case json.Number:
		n.Tag = "!!float"
		n.Value = token.String()
	case bool:
		n.Tag = "!!bool"
		n.Value = fmt.Sprint(token)
	default:
		n.Tag = "!!null"
		n.Value = "null"
	}
	return n, err
}

// content reads the rest of a list, or of a map, whose names and values take turns.
func (r *jsonReader) content() ([]*yaml.Node, error) {
	var content []*yaml.Node
	for r.decoder.More() {
		inner, err := r.value()
		if err != nil {
			return nil, err
		}
		content = append(content, inner)
	}
	_, err := r.decoder.Token()
	return content, err
}

func indentedJSON(root node) ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, appendJSON(nil, root), "", "  ")
	if err != nil {
		return nil, fmt.Errorf("writing JSON: %w", err)
	}
	return append(out.Bytes(), '\n'), nil
}

// appendJSON keeps the order of fields and the digits of numbers, as decoding would not.
func appendJSON(out []byte, n node) []byte {
	switch n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for name, value := range n.fields() {
			out = append(appendJSONString(out, name), ':')
			out = append(appendJSON(out, value), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.items() {
			out = append(appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	if n.ShortTag() == "!!str" {
		return appendJSONString(out, n.Value)
	}
	return append(out, n.Value...)
}

func appendJSONString(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes, and a Buffer takes all.
	return buffer.Bytes()
}
