package meter

import (
	"bytes"
	"encoding/binary"

	"github.com/aws/smithy-go/eventstream"
	"github.com/go-json-experiment/json"
)

// maxAmazonMessage is more than the format allows, in bytes.
const maxAmazonMessage = 32 << 20

// amazonStream takes the JSON out of Bedrock's binary event stream.
type amazonStream struct {
	// pending is the start of a message, as the decoder takes only whole ones.
	pending bytes.Buffer
	payload []byte
	// isBroken says that a message could not be decoded, and so no later one can be found.
	isBroken bool
}

func (s *amazonStream) read(chunk []byte, to *documents) {
	if s.isBroken {
		return
	}
	s.pending.Write(chunk)
	// A message starts with its length.
	for s.pending.Len() >= 4 && !s.isBroken {
		length := binary.BigEndian.Uint32(s.pending.Bytes())
		if length > maxAmazonMessage {
			s.isBroken = true
			return
		}
		if s.pending.Len() < int(length) {
			return
		}
		err := s.readMessage(s.pending.Next(int(length)), to)
		s.isBroken = err != nil
	}
}

func (s *amazonStream) readMessage(encoded []byte, to *documents) error {
	message, err := eventstream.NewDecoder().Decode(bytes.NewReader(encoded), s.payload)
	if err != nil {
		return err
	}
	s.payload = message.Payload
	if message.Headers.Get(":message-type") != eventstream.StringValue("event") {
		to.failed = true
		return nil
	}
	// InvokeModel wraps each of the model's own events in base64.
	event := struct {
		Bytes []byte `json:"bytes"`
	}{}
	if message.Headers.Get(":event-type") == eventstream.StringValue("chunk") {
		err = json.Unmarshal(message.Payload, &event)
	} else {
		event.Bytes = message.Payload
	}
	to.read(event.Bytes)
	to.cut()
	return err
}
