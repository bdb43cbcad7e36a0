package wire

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// member is one member of a raw object, which it points into.
type member struct {
	name []byte
	// value is the length of the unread JSON at the member's value.
	value int
}

// putSorted is [putCompact] with the members of each object in the order of their names. The
// JSON library takes many times the size of raw to sort it.
func putSorted(b *Buffer, raw []byte) {
	scanner := Scanner(raw)
	putSortedValue(b, &scanner, scanner.Next(), make([]member, 0, countNames(raw)))
}

// putSortedValue writes the value that begins with the token first. It may overwrite the capacity of spare.
func putSortedValue(b *Buffer, scanner *Scanner, first []byte, spare []member) {
	switch first[0] {
	case '{':
		putSortedObject(b, scanner, spare)
	case '[':
		Put(b, "[")
		for token := scanner.Next(); token[0] != ']'; token = scanner.Next() {
			putSortedValue(b, scanner, token, spare) // A comma is written as it is.
		}
		Put(b, "]")
	default:
		putToken(b, first)
	}
}

func putSortedObject(b *Buffer, scanner *Scanner, members []member) {
	object := *scanner
	for quoted := scanner.Next(); quoted[0] != '}'; quoted = scanner.Next() {
		if quoted[0] == ',' {
			continue
		}
		name := quoted[1 : len(quoted)-1]
		if bytes.IndexByte(name, '\\') >= 0 || !utf8.Valid(name) {
			name = []byte(unquote(quoted))
		}
		scanner.Next() // The colon.
		members = append(members, member{name, len(*scanner)})
		scanner.skipValue()
	}
	slices.SortFunc(members, func(x, y member) int { return bytes.Compare(x.name, y.name) })

	Put(b, "{")
	for i, next := range members {
		if i > 0 {
			Put(b, ",")
		}
		PutQuoted(b, next.name)
		Put(b, ":")
		value := object[len(object)-next.value:]
		putSortedValue(b, &value, value.Next(), members[len(members):])
	}
	Put(b, "}")
}
