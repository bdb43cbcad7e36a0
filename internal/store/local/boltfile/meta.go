package boltfile

import (
	"hash/fnv"
	"os"
)

// The first two pages are meta pages, which commits overwrite in turn.
const (
	metaPages   = 2
	metaBytes   = 64
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	minPageSize, maxPageSize = 1 << 10, 1 << 16
)

// meta is one commit, as a meta page has it.
type meta struct {
	pageSize int
	root     uint64
	// pages is the high-water mark: the commit uses no page from there on.
	pages  uint64
	commit uint64

	hasMagic, valid bool
}

func readMeta(data []byte, offset int) meta {
	if offset+headerBytes+metaBytes > len(data) {
		return meta{}
	}
	fields := data[offset+headerBytes:]
	hash := fnv.New64a()
	hash.Write(fields[:56])
	m := meta{
		hasMagic: native.Uint32(fields) == boltMagic,
		pageSize: int(native.Uint32(fields[8:])),
		root:     native.Uint64(fields[16:]),
		pages:    native.Uint64(fields[40:]),
		commit:   native.Uint64(fields[48:]),
	}
	m.valid = m.hasMagic && native.Uint32(fields[4:]) == boltVersion && native.Uint64(fields[56:]) == hash.Sum64()
	return m
}

// readMetas returns first the meta page that bbolt would use.
func readMetas(data []byte) (im image, chosen, other meta) {
	chosen = readMeta(data, 0)
	im = image{data: data, pageSize: chosen.pageSize}
	if !chosen.valid {
		im.pageSize = findPageSize(data)
	}
	other = readMeta(data, im.pageSize)
	if other.valid && (!chosen.valid || other.commit > chosen.commit) {
		return im, other, chosen
	}
	return im, chosen, other
}

// findPageSize looks for the second meta page.
func findPageSize(data []byte) int {
	for size := minPageSize; size <= maxPageSize; size *= 2 {
		if readMeta(data, size).valid {
			return size
		}
	}
	return os.Getpagesize()
}
