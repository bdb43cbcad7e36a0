package wire

import (
	"bytes"
	stdjson "encoding/json"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields, once, the members of a value that is a JSON object, without decoding their values.
func Members(value any) (members iter.Seq2[string, stdjson.RawMessage], isObject bool) {
	raw, isRaw := value.(stdjson.RawMessage)
	if !isRaw {
		raw, _ = Marshal(value) // What cannot be encoded is no object.
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), trusting)
	if first, err := decoder.ReadToken(); err != nil || first.Kind() != '{' {
		return nil, false
	}
	return func(yield func(string, stdjson.RawMessage) bool) {
		for decoder.PeekKind() == '"' {
			token, _ := decoder.ReadToken() // Raw values are validated where they enter.
			name := token.String()
			member, _ := decoder.ReadValue()
			end := int(decoder.InputOffset())
			if !yield(name, raw[end-len(member):end:end]) {
				return
			}
		}
	}, true
}
