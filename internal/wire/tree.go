package wire

import (
	stdjson "encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func (e *encoder) encodeAny(enc *jsontext.Encoder, value *any) error {
	return e.encodeValue(enc, *value)
}

// encodeValue walks decoded JSON, in which any string may be large.
func (e *encoder) encodeValue(enc *jsontext.Encoder, value any) error {
	switch typed := value.(type) {
	case string:
		return e.encodeString(enc, typed)
	case stdjson.RawMessage:
		return e.encodeRaw(enc, typed)
	case bool:
		return enc.WriteToken(jsontext.Bool(typed))
	case float64:
		return encodeDouble(enc, typed)
	case []any:
		return e.encodeArray(enc, typed)
	case map[string]any:
		return e.encodeObject(enc, typed)
	default:
		return json.MarshalEncode(enc, value)
	}
}

func (e *encoder) encodeArray(enc *jsontext.Encoder, items []any) error {
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for _, item := range items {
		if err := e.encodeValue(enc, item); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndArray)
}

func (e *encoder) encodeObject(enc *jsontext.Encoder, members map[string]any) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	sorted := slices.AppendSeq(make([]string, 0, 16), maps.Keys(members))
	slices.Sort(sorted)
	for _, name := range sorted {
		if err := enc.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		if err := e.encodeValue(enc, members[name]); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

func encodeDouble(enc *jsontext.Encoder, number float64) error {
	return enc.WriteValue(jsontext.AppendFloat(enc.AvailableBuffer(), number, 64)) // It refuses NaN and infinities.
}

func encodeNumber(enc *jsontext.Encoder, number stdjson.Number) error {
	return enc.WriteValue(jsontext.Value(number))
}
