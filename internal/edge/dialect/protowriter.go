package dialect

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// The fields of google.protobuf.Value.
const (
	nullField protowire.Number = iota + 1
	numberField
	stringField
	boolField
	structField
	listField
)

// The fields of a Struct or a ListValue, and of a Struct's entries.
const (
	itemField  protowire.Number = 1
	keyField   protowire.Number = 1
	valueField protowire.Number = 2
)

// protoWriter writes protobuf fields, and JSON as google.protobuf.Value without building a tree.
type protoWriter struct {
	out *wire.Buffer
	// err is the first failure.
	err error
}

func (w *protoWriter) uvarint(value uint64) {
	var encoded [binary.MaxVarintLen64]byte
	wire.Put(w.out, binary.AppendUvarint(encoded[:0], value))
}

func (w *protoWriter) varint(field protowire.Number, value int64) {
	w.uvarint(protowire.EncodeTag(field, protowire.VarintType))
	w.uvarint(uint64(value))
}

func (w *protoWriter) flag(field protowire.Number, value bool) {
	w.varint(field, int64(protowire.EncodeBool(value)))
}

func (w *protoWriter) double(field protowire.Number, value float64) {
	var encoded [8]byte
	w.uvarint(protowire.EncodeTag(field, protowire.Fixed64Type))
	wire.Put(w.out, protowire.AppendFixed64(encoded[:0], math.Float64bits(value)))
}

// nested writes a field that holds whatever contents writes.
func (w *protoWriter) nested(field protowire.Number, contents func()) {
	w.uvarint(protowire.EncodeTag(field, protowire.BytesType))
	start := w.out.BeginDelimited()
	contents()
	w.out.EndDelimited(start)
}

// text mends invalid UTF-8, for which a client would refuse the whole message.
func (w *protoWriter) text(field protowire.Number, text string) {
	w.nested(field, func() { wire.PutValid(w.out, text) })
}

func (w *protoWriter) optionalText(field protowire.Number, text string) {
	if text != "" {
		w.text(field, text)
	}
}

func (w *protoWriter) metadata(field protowire.Number, metadata map[string]any) {
	if metadata != nil {
		w.nested(field, func() { w.members(metadata) })
	}
}

// members writes the contents of a Struct, from a map or from a raw object.
func (w *protoWriter) members(object any) {
	switch object := object.(type) {
	case json.RawMessage:
		w.scan(object, func(scanner *wire.Scanner, _ []byte) { w.rawMembers(scanner) })
	case map[string]any:
		for key, value := range object {
			w.nested(itemField, func() {
				w.text(keyField, key)
				w.nested(valueField, func() { w.value(value) })
			})
		}
	}
}

// value writes the contents of a Value.
func (w *protoWriter) value(value any) {
	switch value := value.(type) {
	case nil:
		w.varint(nullField, 0)
	case bool:
		w.flag(boolField, value)
	case float64:
		w.double(numberField, value)
	case string:
		w.text(stringField, value)
	case map[string]any:
		w.nested(structField, func() { w.members(value) })
	case []any:
		w.nested(listField, func() {
			for _, item := range value {
				w.nested(itemField, func() { w.value(item) })
			}
		})
	case json.RawMessage:
		w.scan(value, w.rawValue)
	default:
		raw, err := wire.Marshal(value)
		w.err = cmp.Or(w.err, err)
		w.scan(raw, w.rawValue)
	}
}

// scan checks raw JSON, and passes write its first token and a scanner for the others.
func (w *protoWriter) scan(raw []byte, write func(*wire.Scanner, []byte)) {
	if len(raw) == 0 {
		w.value(nil)
		return
	}
	if !jsontext.Value(raw).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		w.err = cmp.Or(w.err, errors.New("a raw value is not valid JSON"))
		return
	}
	scanner := wire.Scanner(raw)
	write(&scanner, scanner.Next())
}

// rawValue writes the contents of a Value, from the JSON that begins with the token first.
func (w *protoWriter) rawValue(scanner *wire.Scanner, first []byte) {
	switch first[0] {
	case 'n':
		w.varint(nullField, 0)
	case 't', 'f':
		w.flag(boolField, first[0] == 't')
	case '"':
		w.nested(stringField, func() { wire.PutUnquoted(w.out, first) })
	case '{':
		w.nested(structField, func() { w.rawMembers(scanner) })
	case '[':
		w.nested(listField, func() { w.rawItems(scanner) })
	default:
		number, _ := strconv.ParseFloat(string(first), 64)
		w.double(numberField, max(-math.MaxFloat64, min(number, math.MaxFloat64))) // A Value may not be infinite.
	}
}

// rawMembers leaves duplicate names in. A reader keeps the last, in protobuf as in JSON.
func (w *protoWriter) rawMembers(scanner *wire.Scanner) {
	for name := scanner.Next(); name[0] != '}'; name = scanner.Next() {
		if name[0] == ',' {
			continue
		}
		scanner.Next() // The colon.
		w.nested(itemField, func() {
			w.nested(keyField, func() { wire.PutUnquoted(w.out, name) })
			w.nested(valueField, func() { w.rawValue(scanner, scanner.Next()) })
		})
	}
}

func (w *protoWriter) rawItems(scanner *wire.Scanner) {
	for first := scanner.Next(); first[0] != ']'; first = scanner.Next() {
		if first[0] != ',' {
			w.nested(itemField, func() { w.rawValue(scanner, first) })
		}
	}
}
