package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The JSON library quotes and unquotes a string only into a copy of it. The functions here
// give the same bytes, straight into a [Buffer].

// The characters that JSON escapes with one letter, and their letters.
const (
	shortEscaped = "\"\\\b\f\n\r\t/"
	shortEscapes = `"\bfnrt/`
)

// noRune stands for the end of a string.
const noRune rune = -1

// PutQuoted writes text as a JSON string.
func PutQuoted[T string | []byte](b *Buffer, text T) {
	Put(b, `"`)
	putEscaped(b, text)
	Put(b, `"`)
}

// PutValid writes text with U+FFFD in place of each byte that is not UTF-8.
func PutValid(b *Buffer, text string) {
	if utf8.ValidString(text) {
		Put(b, text)
		return
	}
	for _, r := range text {
		b.putRune(r)
	}
}

// PutUnquoted writes the text of a JSON string, with U+FFFD in place of each byte that is not UTF-8.
func PutUnquoted(b *Buffer, quoted []byte) {
	for rest := quoted[1 : len(quoted)-1]; len(rest) > 0; {
		var plain []byte
		var r rune
		plain, r, rest = cutEscape(rest)
		putValidBytes(b, plain)
		if r != noRune {
			b.putRune(r)
		}
	}
}

func putValidBytes(b *Buffer, text []byte) {
	if utf8.Valid(text) {
		Put(b, text)
		return
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		b.putRune(r)
		text = text[size:]
	}
}

// PutBase64 writes data in base64, applied the given number of times.
func PutBase64(b *Buffer, data []byte, times int) {
	var w io.Writer = b
	for range times {
		encoder := base64.NewEncoder(base64.StdEncoding, w)
		defer encoder.Close() // Each ends before the one that it writes to.
		w = encoder
	}
	_, _ = w.Write(data)
}

// putRequoted writes a JSON string with only the escapes that it needs.
func putRequoted(b *Buffer, quoted []byte) {
	Put(b, `"`)
	for rest := quoted[1 : len(quoted)-1]; len(rest) > 0; {
		var plain []byte
		var r rune
		plain, r, rest = cutEscape(rest)
		putEscaped(b, plain)
		if r != noRune {
			putEscapedRune(b, r)
		}
	}
	Put(b, `"`)
}

// unquote returns the text of a JSON string, with U+FFFD in place of each byte that is not UTF-8.
func unquote(quoted []byte) string {
	if !utf8.Valid(quoted) {
		quoted = bytes.Map(func(r rune) rune { return r }, quoted) // It reads a bad byte as U+FFFD.
	}
	var text strings.Builder
	text.Grow(len(quoted) - len(`""`))
	for rest := quoted[1 : len(quoted)-1]; len(rest) > 0; {
		var plain []byte
		var r rune
		plain, r, rest = cutEscape(rest)
		text.Write(plain)
		if r != noRune {
			text.WriteRune(r)
		}
	}
	return text.String()
}

func putEscaped[T string | []byte](b *Buffer, text T) {
	start := 0
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
		}
		if needsEscape(r) || r == utf8.RuneError {
			Put(b, text[start:i])
			putEscapedRune(b, r)
			start = i + size
		}
		i += size
	}
	Put(b, text[start:])
}

func needsEscape(r rune) bool {
	return r < ' ' || r == '"' || r == '\\' || r == '\u2028' || r == '\u2029'
}

func putEscapedRune(b *Buffer, r rune) {
	if !needsEscape(r) {
		b.putRune(r)
		return
	}
	if i := strings.IndexRune(shortEscaped, r); i >= 0 {
		Put(b, []byte{'\\', shortEscapes[i]})
		return
	}
	escape := []byte(`\u0000`)
	hex.Encode(escape[2:], []byte{byte(r >> 8), byte(r)})
	Put(b, escape)
}

// cutEscape splits the inside of a JSON string around its first escape, which it decodes.
func cutEscape(inside []byte) (plain []byte, r rune, rest []byte) {
	at := bytes.IndexByte(inside, '\\')
	if at < 0 {
		return inside, noRune, nil
	}
	plain, rest = inside[:at], inside[at:]
	if i := strings.IndexByte(shortEscapes, rest[1]); i >= 0 {
		return plain, rune(shortEscaped[i]), rest[len(`\n`):]
	}
	r, rest = cutCodeUnit(rest)
	if !utf16.IsSurrogate(r) {
		return plain, r, rest
	}
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		low, after := cutCodeUnit(rest)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return plain, pair, after
		}
	}
	return plain, utf8.RuneError, rest
}

// cutCodeUnit decodes the \uXXXX that text begins with.
func cutCodeUnit(text []byte) (r rune, rest []byte) {
	var unit [2]byte
	_, _ = hex.Decode(unit[:], text[2:6]) // The JSON is valid.
	return rune(unit[0])<<8 | rune(unit[1]), text[6:]
}
