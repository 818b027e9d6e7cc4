package door

import (
	"bytes"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Codec is gRPC's own for protobuf, but passes the doors' bytes without walking
// them. The doors also work without it.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(proto.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if carrier, ok := message.(*emptypb.Empty); ok {
		return mem.BufferSlice{mem.SliceBuffer(carrier.ProtoReflect().GetUnknown())}, nil
	}
	return c.CodecV2.Marshal(message)
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	if carrier, ok := message.(*emptypb.Empty); ok {
		carrier.ProtoReflect().SetUnknown(ownBytes(data))
		return nil
	}
	return c.CodecV2.Unmarshal(data, message)
}

// ownBytes copies all but a small message, which gRPC keeps in no pool.
func ownBytes(data mem.BufferSlice) []byte {
	if len(data) == 1 {
		if unpooled, ok := data[0].(mem.SliceBuffer); ok {
			return unpooled
		}
	}
	// Unlike data.Materialize, Join does not clear the memory that it then fills.
	parts := make([][]byte, len(data))
	for i, buffer := range data {
		parts[i] = buffer.ReadOnlyData()
	}
	return bytes.Join(parts, nil)
}
