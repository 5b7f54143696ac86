package main

import (
	"context"
	"iter"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
)

// windowBytes is the Go client's flow-control window. Every connection here gets the same.
const windowBytes = 8 << 20

// message is an encoded protobuf message. The few fields of Dapr's API and of OTLP that the
// benchmark needs are all strings or messages, and are read and written by their numbers.
type message []byte

func (m message) with(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// all gives each occurrence of a field.
func (m message) all(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if number == field && kind == protowire.BytesType {
				value, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(number):])
				if !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}

func (m message) first(field protowire.Number) message {
	for value := range m.all(field) {
		return value
	}
	return nil
}

// rawCodec has gRPC carry messages as they are.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(value any) ([]byte, error) { return value.(message), nil }

func (rawCodec) Unmarshal(data []byte, into any) error {
	*into.(*message) = data
	return nil
}

type handler func(context.Context, message) (message, error)

// serve answers the unary methods of one service until it fails.
func serve(listener net.Listener, service string, methods map[string]handler) error {
	description := grpc.ServiceDesc{ServiceName: service}
	for name, handle := range methods {
		description.Methods = append(description.Methods, grpc.MethodDesc{
			MethodName: name,
			Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				var request message
				if err := decode(&request); err != nil {
					return nil, err
				}
				return handle(ctx, request)
			},
		})
	}
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(64<<20))
	server.RegisterService(&description, nil)
	return server.Serve(listener)
}
