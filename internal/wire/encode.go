package wire

import (
	"bytes"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

const (
	// large is the size from which a value is worth keeping out of the JSON library's buffer.
	large = 16 << 10
	// libraryDepth is the deepest nesting that the JSON library reads.
	libraryDepth = 10_000
)

var encoding = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsontext.AllowInvalidUTF8(true), // An agent's bad byte becomes U+FFFD, not a failed task.
	jsontext.AllowDuplicateNames(true),
	jsontext.EscapeForJS(true), // Some readers of event streams end a line at U+2028.
	json.Deterministic(true),
)

// Text is a string that may be large. Unlike a field of type string, it is encoded and
// decoded without a passing copy.
type Text string

// Verbatim is a JSON value that writes itself, perhaps more than once.
type Verbatim func(*Buffer)

// Marshal encodes a value as A2A 1.0 JSON.
func Marshal(value any) ([]byte, error) {
	return Build(func(b *Buffer) error { return encode(b, value, false) })
}

// Digest returns the SHA-256 of a value's JSON with the members of every object sorted, so
// that equal content gives an equal sum. Stored retry keys depend on every byte of that JSON.
func Digest(value any) (sum [sha256.Size]byte, err error) {
	b := &Buffer{data: make([]byte, 1<<10), drain: sha256.New()}
	if err := encode(b, value, true); err != nil {
		return sum, err
	}
	b.drain.Write(b.data[:b.size])
	return [sha256.Size]byte(b.drain.Sum(nil)), nil
}

// encoder passes the JSON library's output on to a [Buffer]. The library would copy each large
// value whole, so it is given a 0 as a placeholder, and the value is written where that comes by.
type encoder struct {
	options json.Options
	out     *Buffer
	sorts   bool
	// offset is how much the library has written.
	offset  int64
	pending []placeholder
}

type placeholder struct {
	// offset is that of the 0, or of the comma or colon before it.
	offset int64
	value  Verbatim
}

// encoders are pooled for their options, in which the library caches what it learns of each type.
var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.options = json.JoinOptions(encoding, json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(encodeParts),
		json.MarshalToFunc(encodeStatus),
		json.MarshalToFunc(encodeRole),
		json.MarshalToFunc(encodeStreamResponse),
		json.MarshalToFunc(encodeNumber),
		json.MarshalToFunc(e.encodeAny),
		json.MarshalToFunc(e.encodeObject),
		json.MarshalToFunc(e.encodeText),
		json.MarshalToFunc(e.encodeBytes),
		json.MarshalToFunc(e.encodeRaw),
		json.MarshalToFunc(e.encodeVerbatim),
	)))
	return e
}}

func encode(out *Buffer, value any, sorts bool) error {
	e := encoders.Get().(*encoder) //nolint:forcetypeassert // Nothing else is pooled.
	e.out, e.sorts = out, sorts
	err := json.MarshalWrite(e, &value, e.options, jsontext.ReorderRawObjects(sorts))
	*e = encoder{options: e.options}
	encoders.Put(e)
	return err
}

func (e *encoder) Write(data []byte) (int, error) {
	done := 0
	for _, next := range e.pending {
		at := int(next.offset - e.offset)
		at += bytes.IndexByte(data[at:], '0')
		Put(e.out, data[done:at])
		next.value(e.out)
		done = at + 1
	}
	Put(e.out, data[done:])
	e.pending = e.pending[:0]
	e.offset += int64(len(data))
	return len(data), nil
}

func (e *encoder) encodeVerbatim(enc *jsontext.Encoder, value *Verbatim) error {
	e.pending = append(e.pending, placeholder{enc.OutputOffset(), *value})
	return enc.WriteToken(jsontext.Int(0))
}

func (e *encoder) encodeText(enc *jsontext.Encoder, text *Text) error {
	return e.encodeString(enc, string(*text))
}

func (e *encoder) encodeString(enc *jsontext.Encoder, text string) error {
	if len(text) < large {
		return enc.WriteToken(jsontext.String(text))
	}
	return e.encodeVerbatim(enc, new(Verbatim(func(b *Buffer) { PutQuoted(b, text) })))
}

func (e *encoder) encodeBytes(enc *jsontext.Encoder, data *[]byte) error {
	if len(*data) < large {
		return errors.ErrUnsupported
	}
	return e.encodeVerbatim(enc, new(Base64(*data, 1)))
}

func (e *encoder) encodeRaw(enc *jsontext.Encoder, value stdjson.RawMessage) error {
	raw := jsontext.Value(value)
	if len(raw) == 0 {
		return enc.WriteToken(jsontext.Null)
	}
	switch {
	case len(raw) < large || !raw.IsValid(encoding):
		return enc.WriteValue(raw)
	case !e.sorts && enc.StackDepth()+Depth(raw) <= libraryDepth:
		return e.encodeVerbatim(enc, new(Verbatim(func(b *Buffer) { putCompact(b, raw) })))
	case e.sorts && Depth(raw) <= MaxDepth && DigestsLikeMaps(raw):
		return e.encodeVerbatim(enc, new(Verbatim(func(b *Buffer) { putSorted(b, raw) })))
	default: // The library sorts the odd cases, and refuses what it could not read back.
		return enc.WriteValue(raw)
	}
}

// Base64 returns the JSON string that holds data in base64, applied the given number of times.
func Base64(data []byte, times int) Verbatim {
	return func(b *Buffer) {
		Put(b, `"`)
		PutBase64(b, data, times)
		Put(b, `"`)
	}
}
