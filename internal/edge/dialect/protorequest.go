package dialect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// How deep JSON may nest in a message, and in a part. The levels around it count towards the limit.
const (
	messageLevels = wire.MaxDepth - 1
	partLevels    = wire.MaxDepth - 3
)

var errTooDeep = fmt.Errorf("the message %w", wire.ErrTooDeep)

// decodeProto reads a request as the protobuf message M, and converts it.
func decodeProto[M proto.Message, Request any](data []byte, request *Request, convert func(M, *protoValues) (*Request, error)) error {
	var sent M
	sent, _ = sent.ProtoReflect().New().Interface().(M)
	values := &protoValues{encoded: map[proto.Message][]byte{}}
	if err := values.unmarshal(data, sent.ProtoReflect()); err != nil {
		return err
	}
	converted, err := convert(sent, values)
	return assign(request, converted, cmp.Or(err, values.err))
}

// bySDK adapts one of the SDK's converters, for a request that holds no JSON.
func bySDK[M, Request any](convert func(M) (*Request, error)) func(M, *protoValues) (*Request, error) {
	return func(sent M, _ *protoValues) (*Request, error) { return convert(sent) }
}

// protoValues carries a request's JSON past the SDK, which would build two trees from it, and
// read data that is not an object as an empty one.
type protoValues struct {
	// encoded holds the bytes of each Struct and Value that was left empty.
	encoded map[proto.Message][]byte
	// err is the first failure to read one of them.
	err error
}

// unmarshal fills a message, but for each Struct and Value in it.
func (v *protoValues) unmarshal(data []byte, message protoreflect.Message) error {
	switch empty := message.Interface().(type) {
	case *structpb.Struct, *structpb.Value:
		if earlier := v.encoded[empty]; len(earlier) > 0 { // A field that is sent twice is merged.
			v.encoded[empty] = append(earlier, data...)
		} else {
			v.encoded[empty] = slices.Clip(data)
		}
		return nil
	}
	for len(data) > 0 {
		next, rest, ok := cutField(data)
		if !ok {
			return errors.New("the request is not valid protobuf")
		}
		var err error
		switch field := message.Descriptor().Fields().ByNumber(next.number); {
		case field == nil || field.Message() == nil || next.encoding != protowire.BytesType:
			err = proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(data[:len(data)-len(rest)], message.Interface())
		case field.IsList():
			err = v.unmarshal(next.contents, message.Mutable(field).List().AppendMutable().Message())
		default:
			err = v.unmarshal(next.contents, message.Mutable(field).Message())
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// value returns what a Value holds.
func (v *protoValues) value(empty *structpb.Value, levels int) any {
	return v.read(v.encoded[empty], levels)
}

// object returns what a Struct holds.
func (v *protoValues) object(empty *structpb.Struct, levels int) any {
	data := v.encoded[empty]
	if raw, ok := transcode(data, levels, putStruct); ok {
		return raw
	}
	return v.tree(data, new(structpb.Struct), levels)
}

// metadata returns the members of a Struct, or nil if it was not sent.
func (v *protoValues) metadata(empty *structpb.Struct, levels int) map[string]any {
	if empty == nil {
		return nil
	}
	members := map[string]any{}
	ok := eachMember(v.encoded[empty], func(key, value []byte) bool {
		members[string(key)] = v.read(value, levels-1)
		return true
	})
	if !ok {
		members, _ = v.tree(v.encoded[empty], new(structpb.Struct), levels).(map[string]any)
	}
	return members
}

// read returns an encoded Value as the JSON dialects would: a string, nil or raw JSON.
func (v *protoValues) read(data []byte, levels int) any {
	if kind, rest, _ := cutField(data); len(rest) == 0 {
		switch {
		case kind.is(nullField, protowire.VarintType):
			return nil
		case kind.is(stringField, protowire.BytesType) && utf8.Valid(kind.contents):
			return string(kind.contents)
		}
	}
	if raw, ok := transcode(data, levels, putValue); ok {
		return raw
	}
	return v.tree(data, new(structpb.Value), levels)
}

// tree leaves a Struct or a Value to the protobuf library, which knows every encoding and every fault.
func (v *protoValues) tree(data []byte, message proto.Message, levels int) (tree any) {
	if err := proto.Unmarshal(data, message); err != nil {
		v.err = cmp.Or(v.err, err)
		return nil
	}
	switch message := message.(type) {
	case *structpb.Struct:
		tree = message.AsMap()
	case *structpb.Value:
		tree = message.AsInterface()
	}
	if raw, err := wire.Marshal(tree); err != nil || wire.Depth(raw) > levels {
		v.err = cmp.Or(v.err, errTooDeep)
	}
	return tree
}

// transcode returns the JSON that put makes of data, if that has the same digest as a tree would.
func transcode(data []byte, levels int, put func(*wire.Buffer, []byte, int) bool) (json.RawMessage, bool) {
	raw, err := wire.Build(func(b *wire.Buffer) error {
		if !put(b, data, levels) {
			return errors.ErrUnsupported
		}
		return nil
	})
	return raw, err == nil && wire.DigestsLikeMaps(raw)
}
