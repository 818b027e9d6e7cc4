package server

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

const (
	// smallMessage is the most bytes of a message that is read without reserving memory.
	smallMessage = 16 << 10
	// messageMemory is the most bytes that the larger messages of one receiver hold
	// together, from their first byte until they are answered. A message that is
	// larger still is read when no other is.
	messageMemory = 48 << 20
)

// framedStream is the part of gRPC's server stream that reads a message in two
// steps: its prefix, and then its bytes. gRPC's own RecvMsg does both at once, so
// it cannot wait for memory in between. The stream's type is internal to gRPC, so
// only the tests, and not the compiler, show that it still has these methods.
type framedStream interface {
	ReadMessageHeader(prefix []byte) error
	Read(size int) (mem.BufferSlice, error)
}

// receiver reads messages within a bound on their memory.
type receiver struct {
	// maxSize gives the largest message to accept, in bytes.
	maxSize func() int
	// maxWaiting is the most messages that wait for memory. Each holds a streamWindow.
	maxWaiting int64

	memory  *semaphore.Weighted
	waiting atomic.Int64
}

func newReceiver(maxSize func() int, maxWaiting int64) *receiver {
	return &receiver{maxSize: maxSize, maxWaiting: maxWaiting, memory: semaphore.NewWeighted(messageMemory)}
}

// receive reads the next message of the call that ctx belongs to, or returns io.EOF.
// Unless it fails, the caller must free the data, and release what was reserved
// once it has answered.
func (r *receiver) receive(ctx context.Context) (data mem.BufferSlice, reserved int64, err error) {
	stream := grpc.ServerTransportStreamFromContext(ctx).(framedStream)
	size, err := readSize(stream)
	if err != nil {
		return nil, 0, err
	}
	reserved, err = r.reserve(ctx, size)
	if err != nil {
		return nil, 0, err
	}
	data, err = stream.Read(int(size))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		r.release(reserved)
		return nil, 0, err
	}
	return data, reserved, nil
}

// readSize reads gRPC's prefix: a byte that says whether the message is compressed, and its size.
func readSize(stream framedStream) (int64, error) {
	var prefix [5]byte
	err := stream.ReadMessageHeader(prefix[:])
	if err != nil {
		return 0, err
	}
	if prefix[0] != 0 {
		return 0, status.Error(codes.Unimplemented, "compressed messages are not taken")
	}
	return int64(binary.BigEndian.Uint32(prefix[1:])), nil
}

func (r *receiver) reserve(ctx context.Context, size int64) (reserved int64, err error) {
	if size <= smallMessage {
		return 0, nil
	}
	limit := int64(r.maxSize())
	if size > limit {
		return 0, status.Errorf(codes.ResourceExhausted, "the message has %d bytes, and the limit is %d", size, limit)
	}
	waiting := r.waiting.Add(1)
	defer r.waiting.Add(-1)
	if waiting > r.maxWaiting {
		return 0, errOverloaded
	}
	reserved = min(size, messageMemory)
	err = r.memory.Acquire(ctx, reserved)
	if err != nil {
		return 0, errOverloaded
	}
	return reserved, nil
}

func (r *receiver) release(reserved int64) {
	if reserved > 0 {
		r.memory.Release(reserved)
	}
}

// boundedStream is a stream whose messages a receiver reads. A message keeps its
// memory until the handler asks for the next one, or returns.
type boundedStream struct {
	grpc.ServerStream
	receiver *receiver
	codec    encoding.CodecV2
	reserved int64
}

func (s *boundedStream) RecvMsg(message any) error {
	s.releaseLast()
	data, reserved, err := s.receiver.receive(s.Context())
	if err != nil {
		return err
	}
	defer data.Free()
	s.reserved = reserved
	return s.codec.Unmarshal(data, message)
}

func (s *boundedStream) releaseLast() {
	s.receiver.release(s.reserved)
	s.reserved = 0
}
