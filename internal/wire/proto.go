package wire

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// GRPCRequest returns the kind of message that the method at a path takes, or nil if there is no such method.
func GRPCRequest(path string) protoreflect.MessageDescriptor {
	name := strings.ReplaceAll(strings.TrimPrefix(path, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if method, ok := found.(protoreflect.MethodDescriptor); ok {
		return method.Input()
	}
	return nil
}

// ProtoFields yields each field of an encoded message with its contents, up to the first that
// is malformed. The field is nil unless it is a known one that holds text, bytes or a message.
func ProtoFields(data []byte, kind protoreflect.MessageDescriptor) iter.Seq2[protoreflect.FieldDescriptor, []byte] {
	return func(yield func(protoreflect.FieldDescriptor, []byte) bool) {
		for rest := data; len(rest) > 0; {
			number, encoding, length := protowire.ConsumeField(rest)
			if length < 0 {
				return
			}
			var (
				field    protoreflect.FieldDescriptor
				contents []byte
			)
			if encoding == protowire.BytesType {
				_, _, tagLength := protowire.ConsumeTag(rest)
				field = kind.Fields().ByNumber(number)
				contents, _ = protowire.ConsumeBytes(rest[tagLength:])
			}
			if !yield(field, contents) {
				return
			}
			rest = rest[length:]
		}
	}
}
