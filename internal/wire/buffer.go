package wire

import (
	"bytes"
	"encoding/binary"
	"hash"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Buffer takes output into memory of a fixed size, and only counts what does not fit.
// Its writes never fail.
type Buffer struct {
	data []byte
	size int
	// peak is the largest that size has been.
	peak int
	// drain, if set, takes the contents whenever the memory is full.
	drain hash.Hash
}

// scratches hold output whose size is not yet known. They never grow.
var scratches = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Build returns the output of write, which it allocates once. To learn the size of a large
// output, it calls write twice.
func Build(write func(*Buffer) error) ([]byte, error) {
	scratch := scratches.Get().(*[64 << 10]byte) //nolint:forcetypeassert // Nothing else is pooled.
	defer scratches.Put(scratch)
	b := &Buffer{data: scratch[:]}
	if err := write(b); err != nil {
		return nil, err
	}
	if b.fits() {
		return bytes.Clone(b.data[:b.size]), nil
	}
	for !b.fits() {
		*b = Buffer{data: make([]byte, b.peak)}
		if err := write(b); err != nil {
			return nil, err
		}
	}
	return b.data[:b.size], nil
}

func (b *Buffer) fits() bool { return b.peak <= len(b.data) }

func (b *Buffer) Write(data []byte) (int, error) {
	Put(b, data)
	return len(data), nil
}

// Put writes bytes as they are.
func Put[T string | []byte](b *Buffer, data T) {
	for b.drain != nil && b.size+len(data) > len(b.data) {
		data = data[copy(b.data[b.size:], data):]
		b.drain.Write(b.data)
		b.size = 0
	}
	if b.size < len(b.data) {
		copy(b.data[b.size:], data)
	}
	b.size += len(data)
	b.peak = max(b.peak, b.size)
}

func (b *Buffer) putRune(r rune) {
	var encoded [utf8.UTFMax]byte
	Put(b, utf8.AppendRune(encoded[:0], r))
}

// lengthRoom is the longest that a length in protobuf can be.
const lengthRoom = binary.MaxVarintLen32

// BeginDelimited leaves room for a protobuf length, and returns where the contents start.
func (b *Buffer) BeginDelimited() (start int) {
	var room [lengthRoom]byte
	Put(b, room[:])
	return b.size
}

// EndDelimited fills in the length of what was written since start. Short contents move up to
// close the gap. Long ones would move once for each level of nesting, so their length is
// padded instead, as protobuf allows.
func (b *Buffer) EndDelimited(start int) {
	length := b.size - start
	width := lengthRoom
	if length < large {
		width = protowire.SizeVarint(uint64(length))
	}
	if b.fits() {
		field := b.data[start-lengthRoom : b.size]
		for i := range width {
			field[i] = byte(length>>(7*i)) | 0x80
		}
		field[width-1] &^= 0x80
		if width < lengthRoom {
			copy(field[width:], field[lengthRoom:])
		}
	}
	b.size -= lengthRoom - width
}
