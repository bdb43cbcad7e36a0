package wire

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Scanner is the unread rest of JSON text that is known to be valid.
type Scanner []byte

// Next returns the next string, number, literal or punctuation mark, or nil at the end.
func (s *Scanner) Next() []byte {
	rest := *s
	for len(rest) > 0 && rest[0] <= ' ' {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return nil
	}
	end := 1
	switch rest[0] {
	case '{', '}', '[', ']', ',', ':':
	case '"':
		for ; rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		end++
	default:
		for end < len(rest) && rest[end] > ' ' && rest[end] != ',' && rest[end] != ']' && rest[end] != '}' {
			end++
		}
	}
	*s = rest[end:]
	return rest[:end]
}

func (s *Scanner) skipValue() {
	for depth := nesting(s.Next()); depth > 0; {
		depth += nesting(s.Next())
	}
}

// Tokens yields each token of valid JSON.
func Tokens(raw []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		scanner := Scanner(raw)
		for token := scanner.Next(); token != nil; token = scanner.Next() {
			if !yield(token) {
				return
			}
		}
	}
}

// Depth returns how many levels valid JSON nests.
func Depth(raw []byte) int {
	depth, deepest := 0, 0
	for token := range Tokens(raw) {
		depth += nesting(token)
		deepest = max(deepest, depth)
	}
	return deepest
}

// nesting returns by how much a token changes the depth.
func nesting(token []byte) int {
	switch token[0] {
	case '{', '[':
		return 1
	case '}', ']':
		return -1
	default:
		return 0
	}
}

// putCompact writes valid JSON without white space or needless escapes.
func putCompact(b *Buffer, raw []byte) {
	for token := range Tokens(raw) {
		putToken(b, token)
	}
}

func putToken(b *Buffer, token []byte) {
	if token[0] == '"' {
		putRequoted(b, token)
	} else {
		Put(b, token)
	}
}

// DigestsLikeMaps reports whether valid JSON has the same [Digest] as the maps that it decodes
// to. A map holds a name once, and sorts names by their UTF-8. Raw JSON sorts them by their
// UTF-16, which gives another order only beyond U+FFFF.
func DigestsLikeMaps(raw []byte) bool {
	for _, name := range names(raw) {
		if bytes.ContainsFunc(name, func(r rune) bool { return r > 0xFFFF }) {
			return false
		}
	}
	return !mayRepeatNames(raw)
}

// mayRepeatNames reports whether two names in one object have the same hash. It takes eight
// bytes for each name, where the JSON library takes over a hundred.
func mayRepeatNames(raw []byte) bool {
	count := countNames(raw)
	seed := maphash.MakeSeed()
	hashes := make([]uint64, 0, count)
	for object, name := range names(raw) {
		hashes = append(hashes, maphash.Bytes(seed, name)+uint64(object))
	}
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) < count
}

func countNames(raw []byte) (count int) {
	for token := range Tokens(raw) {
		if token[0] == ':' {
			count++
		}
	}
	return count
}

// names yields each member's name in valid JSON, with a number that identifies its object.
// A name is overwritten by the next.
func names(raw []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		var objects []int
		var previous, name []byte
		opened := 0
		for token := range Tokens(raw) {
			switch token[0] {
			case '{':
				opened++
				objects = append(objects, opened)
			case '}':
				objects = objects[:len(objects)-1]
			case ':':
				name, _ = jsontext.AppendUnquote(name[:0], previous) // It mends invalid UTF-8.
				if !yield(objects[len(objects)-1], name) {
					return
				}
			}
			previous = token
		}
	}
}
