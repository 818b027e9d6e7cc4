// Package door has what the doors share.
package door

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plangate/plangate/internal/wire"
)

// ErrMalformed answers a message that is not protobuf.
var ErrMalformed = status.Error(codes.InvalidArgument, "the request is not a valid protobuf message")

// Handler answers one encoded message with another. It may keep the request.
type Handler func(ctx context.Context, request []byte) (wire.Message, error)

// Register serves the one method of a generated service by a Handler. The bytes
// travel as the unknown fields of an empty message, which any codec passes unread.
func Register(server grpc.ServiceRegistrar, service grpc.ServiceDesc, handler Handler) {
	method := service.Methods[0].MethodName
	info := &grpc.UnaryServerInfo{FullMethod: "/" + service.ServiceName + "/" + method}
	unary := func(ctx context.Context, message any) (any, error) {
		carrier := message.(*emptypb.Empty).ProtoReflect()
		reply, err := handler(ctx, carrier.GetUnknown())
		carrier.SetUnknown([]byte(reply))
		return message, err
	}
	service.Methods = []grpc.MethodDesc{{
		MethodName: method,
		Handler: func(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
			message := new(emptypb.Empty)
			err := decode(message)
			if err != nil {
				return nil, err
			}
			if interceptor != nil {
				return interceptor(ctx, message, info, unary)
			}
			return unary(ctx, message)
		},
	}}
	server.RegisterService(&service, nil)
}

// Receive returns a stream's next message, encoded. The caller may keep it.
func Receive(stream grpc.ServerStream) ([]byte, error) {
	carrier := new(emptypb.Empty)
	err := stream.RecvMsg(carrier)
	return carrier.ProtoReflect().GetUnknown(), err
}

// Send puts an encoded message on a stream. Nobody may change it afterwards.
func Send(stream grpc.ServerStream, message wire.Message) error {
	carrier := new(emptypb.Empty)
	carrier.ProtoReflect().SetUnknown([]byte(message))
	return stream.SendMsg(carrier)
}
