package boltfile

import (
	"bytes"
	"encoding/binary"
)

// The layout of a page, from bbolt's internal/common: a header, the elements, and then each
// element's key and value with no gaps. A page that is too small runs on into the next ones.
const (
	headerBytes  = 16
	elementBytes = 16
	// bucketBytes begin a bucket's value: its root page, or zero if that follows inline.
	bucketBytes = 16

	branchPage    = 1
	leafPage      = 2
	bucketElement = 1
)

var native = binary.NativeEndian

// page reaches from a header to the end of whatever holds it. It is trusted in nothing.
type page []byte

func (p page) id() uint64     { return native.Uint64(p) }
func (p page) kind() uint16   { return native.Uint16(p[8:]) }
func (p page) count() int     { return int(native.Uint16(p[10:])) }
func (p page) overflow() int  { return int(native.Uint32(p[12:])) }
func (p page) isBranch() bool { return p.kind() == branchPage }

func elementAt(i int) int { return headerBytes + i*elementBytes }

// bounds returns where an element's key starts, where its value starts, and where that ends.
func (p page) bounds(i int) (key, value, end int) {
	at := elementAt(i)
	if p.isBranch() {
		key = at + int(native.Uint32(p[at:]))
		end = key + int(native.Uint32(p[at+4:]))
		return key, end, end
	}
	key = at + int(native.Uint32(p[at+4:]))
	value = key + int(native.Uint32(p[at+8:]))
	return key, value, value + int(native.Uint32(p[at+12:]))
}

func (p page) key(i int) []byte {
	key, value, _ := p.bounds(i)
	return p[key:value]
}

func (p page) value(i int) []byte {
	_, value, end := p.bounds(i)
	return p[value:end:end]
}

func (p page) child(i int) uint64  { return native.Uint64(p[elementAt(i)+8:]) }
func (p page) flags(i int) uint32  { return native.Uint32(p[elementAt(i):]) }
func (p page) isBucket(i int) bool { return p.flags(i) == bucketElement }

// search returns the last element whose key is at most the given one, or else the first.
func (p page) search(key string) int {
	low, high := 0, p.count()
	for high-low > 1 {
		if middle := (low + high) / 2; string(p.key(middle)) <= key {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// measure returns the page's length, if it is laid out and ordered as bbolt would have it.
func (p page) measure() (length int, ok bool) {
	if len(p) < headerBytes || p.kind() != branchPage && p.kind() != leafPage || elementAt(p.count()) > len(p) {
		return 0, false
	}
	length = elementAt(p.count())
	var previous []byte
	for i := range p.count() {
		key, value, end := p.bounds(i)
		if key != length || end > len(p) || bytes.Compare(previous, p[key:value]) >= 0 || !p.isBranch() && p.flags(i) > bucketElement {
			return 0, false
		}
		length, previous = end, p[key:value]
	}
	return length, true
}
