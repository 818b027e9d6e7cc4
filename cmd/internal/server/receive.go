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
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

const (
	// maxMessage is in bytes. By default Envoy takes 60 KiB of headers.
	maxMessage = 1 << 20
	// smallMessage is the most bytes of a message that is read without reserving memory.
	smallMessage = 16 << 10
	// messageMemory is the most bytes that larger messages hold together, from their
	// first byte until they are answered.
	messageMemory = 72 << 20
	// maxWaitingForMemory is the most calls that wait for a share of that. Each holds a streamWindow.
	maxWaitingForMemory = 1024
	// maxReceiving is the most calls whose message has not arrived.
	maxReceiving = 16384
)

// framedStream is the part of gRPC's server stream that reads a message in two
// steps: its prefix, and then its bytes. gRPC's own RecvMsg does both at once, so
// it cannot wait for memory in between. The stream's type is internal to gRPC, so
// only the tests, and not the compiler, show that it still has these methods.
type framedStream interface {
	ReadMessageHeader(prefix []byte) error
	Read(size int) (mem.BufferSlice, error)
}

// receiver reads the messages of unary calls within a bound on their memory.
type receiver struct {
	maxSize          func() int
	memory           *semaphore.Weighted
	receiving        atomic.Int64
	waitingForMemory atomic.Int64
}

func newReceiver(maxSize func() int) *receiver {
	return &receiver{maxSize: maxSize, memory: semaphore.NewWeighted(messageMemory)}
}

// receive reads the message of the call that ctx belongs to. Unless it fails, the
// caller must free the data, and release what was reserved once it has answered.
func (r *receiver) receive(ctx context.Context) (data mem.BufferSlice, reserved int64, err error) {
	receiving := r.receiving.Add(1)
	defer r.receiving.Add(-1)
	if receiving > maxReceiving {
		return nil, 0, errOverloaded
	}
	stream := grpc.ServerTransportStreamFromContext(ctx).(framedStream)
	size, err := readSize(stream)
	if err != nil {
		return nil, 0, err
	}
	if size > smallMessage {
		if err := r.reserve(ctx, size); err != nil {
			return nil, 0, err
		}
		reserved = size
	}
	data, err = stream.Read(int(size))
	if err != nil {
		r.release(reserved)
		return nil, 0, readFailure(err)
	}
	return data, reserved, nil
}

// readSize reads gRPC's prefix: a byte that says whether the message is compressed, and its size.
func readSize(stream framedStream) (int64, error) {
	var prefix [5]byte
	if err := stream.ReadMessageHeader(prefix[:]); err != nil {
		return 0, readFailure(err)
	}
	if prefix[0] != 0 {
		return 0, status.Error(codes.Unimplemented, "compressed messages are not taken")
	}
	return int64(binary.BigEndian.Uint32(prefix[1:])), nil
}

func readFailure(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return status.Error(codes.InvalidArgument, "the call ended before its message did")
	}
	return err
}

func (r *receiver) reserve(ctx context.Context, size int64) error {
	if limit := int64(r.maxSize()); size > limit {
		return status.Errorf(codes.ResourceExhausted, "the message has %d bytes, and the limit is %d", size, limit)
	}
	waiting := r.waitingForMemory.Add(1)
	defer r.waitingForMemory.Add(-1)
	if waiting > maxWaitingForMemory {
		return errOverloaded
	}
	if err := r.memory.Acquire(ctx, size); err != nil {
		return errOverloaded
	}
	return nil
}

func (r *receiver) release(reserved int64) {
	if reserved > 0 {
		r.memory.Release(reserved)
	}
}
