package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// minMapBytes is only address space. Starting large makes it rare to map a file again.
const minMapBytes = 1 << 30

// mapping is a growing file in memory. Maps that it outgrows stay valid until it is closed.
type mapping struct {
	file *os.File
	maps [][]byte
	data []byte
}

// refresh makes data the whole file.
func (m *mapping) refresh() error {
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	size := int(info.Size())
	if len(m.maps) == 0 || size > cap(m.data) {
		m.data, err = unix.Mmap(int(m.file.Fd()), 0, max(2*size, minMapBytes), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return fmt.Errorf("mapping it: %w", err)
		}
		m.maps = append(m.maps, m.data)
	}
	m.data = m.data[:size]
	return nil
}

// release takes the pages that were read out of the process's resident size.
func (m *mapping) release() {
	_ = unix.Madvise(m.data, unix.MADV_DONTNEED) // Only advice.
}

func (m *mapping) close() (err error) {
	for _, mapped := range m.maps {
		err = errors.Join(err, unix.Munmap(mapped))
	}
	return err
}

// image is a file's bytes, as pages.
type image struct {
	data     []byte
	pageSize int
}

func (im image) pages() uint64 { return uint64(len(im.data) / im.pageSize) }

// at returns whatever is where a page should be, or nil if that is outside the file.
func (im image) at(id uint64) page {
	if id < metaPages || id >= im.pages() {
		return nil
	}
	return im.data[int(id)*im.pageSize : len(im.data) : len(im.data)]
}

// load returns a page of a tree, and panics with damage unless it is well formed.
func (im image) load(id uint64) page {
	p := im.at(id)
	length, ok := p.measure()
	if !ok || p.id() != id || p.count() == 0 || p.overflow() != (length-1)/im.pageSize {
		panic(damage("page %d is malformed", id))
	}
	return p[:length]
}

// bucket returns the root of the bucket that a leaf's element holds.
func (im image) bucket(leaf page, i int) page {
	value := leaf.value(i)
	if !leaf.isBucket(i) || len(value) < bucketBytes {
		panic(damage("a bucket is malformed"))
	}
	if root := native.Uint64(value); root != 0 {
		return im.load(root)
	}
	inline := page(value[bucketBytes:])
	if length, ok := inline.measure(); !ok || length != len(inline) || inline.isBranch() {
		panic(damage("an inline bucket is malformed"))
	}
	return inline
}

func (im image) isZero() bool { return len(bytes.TrimLeft(im.data, "\x00")) == 0 }
