// Package wire reads and writes the SDK's types as A2A 1.0 JSON, which is also the stored form.
//
// It stands in for the SDK's own JSON methods, which round large integers, know no
// snake_case names and scan a payload again at each level of nesting.
package wire

import (
	"bytes"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	encoding = json.JoinOptions(
		jsonv1.OmitEmptyWithLegacySemantics(true),
		jsontext.AllowInvalidUTF8(true), // An agent's bad byte becomes U+FFFD, not a failed task.
		jsontext.AllowDuplicateNames(true),
		jsontext.EscapeForJS(true), // Some readers of event streams end a line at U+2028.
		json.Deterministic(true),
		json.WithMarshalers(json.JoinMarshalers(
			json.MarshalToFunc(encodeParts),
			json.MarshalToFunc(encodeStatus),
			json.MarshalToFunc(encodeStreamResponse),
			json.MarshalToFunc(encodeRaw),
			json.MarshalToFunc(encodeNumber),
		)),
	)
	decoding = Decoding(func(p *Part) *Part { return p }, json.JoinUnmarshalers(json.UnmarshalFromFunc(decodeState), json.UnmarshalFromFunc(decodeRole)))
	trusting = json.JoinOptions(decoding, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// Decoding returns the options that read a caller's JSON, for a version of A2A that spells
// a part as P and has its own names for states and roles.
func Decoding[P any](flatten func(*P) *Part, enums *json.Unmarshalers) json.Options {
	parts := func(dec *jsontext.Decoder, parts *a2a.ContentParts) error { return decodeParts(dec, parts, flatten) }
	return json.JoinOptions(
		json.MatchCaseInsensitiveNames(true), // This also matches snake_case, as protobuf JSON requires.
		json.WithUnmarshalers(json.JoinUnmarshalers(
			json.UnmarshalFromFunc(parts),
			enums,
			json.UnmarshalFromFunc(decodeValue),
			json.UnmarshalFromFunc(decodeStreamResponse),
		)),
	)
}

// Marshal encodes a value as A2A 1.0 JSON.
func Marshal(value any) ([]byte, error) {
	buffer := buffers.Get().(*bytes.Buffer) //nolint:forcetypeassert // Nothing else is pooled.
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := json.MarshalWrite(buffer, value, encoding); err != nil {
		return nil, err
	}
	return bytes.Clone(buffer.Bytes()), nil
}

// buffers stay grown. The library's own are thrown away when small events follow large ones.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Digest returns the SHA-256 of a value's JSON with the members of every object sorted, so
// that equal content gives an equal sum. Stored retry keys depend on every byte of that JSON.
func Digest(value any) (sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	err = json.MarshalWrite(hash, value, encoding, jsontext.ReorderRawObjects(true))
	hash.Sum(sum[:0])
	return sum, err
}

// UnmarshalStrict decodes a caller's JSON. It refuses duplicate names and invalid UTF-8.
func UnmarshalStrict(data []byte, value any) error {
	return json.Unmarshal(data, value, decoding)
}

// Unmarshal decodes JSON from the store, a peer or the agent. Where the target is an
// empty interface, everything but a string or null stays a [stdjson.RawMessage].
func Unmarshal(data []byte, value any) error {
	return json.Unmarshal(data, value, trusting)
}

// Valid reports whether data is one JSON value that [Marshal] can carry.
func Valid(data []byte) bool {
	return jsontext.Value(data).IsValid(encoding)
}

// Explain words a decoding error for the sender, without Go's type names.
func Explain(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err.Error()
	case semantic.Err != nil:
		return fmt.Sprintf("%v, at %q", semantic.Err, semantic.JSONPointer)
	case semantic.JSONPointer == "":
		return "a JSON object is expected"
	default:
		return fmt.Sprintf("the value at %q has the wrong type", semantic.JSONPointer)
	}
}

func encodeRaw(enc *jsontext.Encoder, raw stdjson.RawMessage) error {
	if len(raw) == 0 {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteValue(jsontext.Value(raw))
}

func encodeNumber(enc *jsontext.Encoder, number stdjson.Number) error {
	return enc.WriteValue(jsontext.Value(number))
}

func decodeValue(dec *jsontext.Decoder, value *any) error {
	if kind := dec.PeekKind(); kind == '"' || kind == 'n' {
		return errors.ErrUnsupported // The default is exact for these.
	}
	raw, err := dec.ReadValue()
	*value = stdjson.RawMessage(raw.Clone())
	return err
}
