package boltfile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// largeValue is the size past which a value gets a bucket of its own, under its key. bbolt
// rewrites a whole page for any change to it, so it would weigh on its neighbours' commits.
const largeValue = 8 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry is a key and its value, with the checksum that bbolt itself lacks. That is stored
// after the value. For a large one, since format 2, it follows the key, which spares a copy.
type entry struct {
	key, value []byte
	sum        uint32
	large      bool
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// Checksum is what an entry adds to its table's digest.
func Checksum(key string, value []byte) uint32 { return checksum([]byte(key), value) }

func (e entry) intact() bool { return len(e.key) > 0 && e.sum == checksum(e.key, e.value) }

func cutSum(stored []byte) (rest []byte, sum uint32) {
	end := len(stored) - crc32.Size
	if end < 0 {
		return nil, 0
	}
	return stored[:end:end], binary.BigEndian.Uint32(stored[end:])
}

func withSumAfterValue(leaf page, i int) entry {
	value, sum := cutSum(leaf.value(i))
	return entry{key: leaf.key(i), value: value, sum: sum}
}

func withSumAfterKey(leaf page, i int) entry {
	key, sum := cutSum(leaf.key(i))
	return entry{key: key, value: leaf.value(i), sum: sum}
}

// entry returns a leaf's element with its key checked. A large value is not read yet.
func (im image) entry(leaf page, i int) entry {
	if !leaf.isBucket(i) {
		return withSumAfterValue(leaf, i).checked()
	}
	if inner := im.bucket(leaf, i); !inner.isBranch() && inner.count() == 1 && !inner.isBucket(0) {
		for _, e := range []entry{withSumAfterKey(inner, 0), withSumAfterValue(inner, 0)} {
			if bytes.Equal(e.key, leaf.key(i)) {
				e.large = true
				return e
			}
		}
	}
	panic(damage("a large value is not where it should be"))
}

func (e entry) checked() entry {
	if !e.intact() {
		panic(damage("a checksum does not match"))
	}
	return e
}

// read returns the value, which is then known to be intact.
func (e entry) read() []byte {
	if e.large {
		return e.checked().value
	}
	return e.value
}

func newEntry(key string, value []byte) entry {
	e := entry{key: []byte(key), value: value, large: len(value) > largeValue}
	e.sum = checksum(e.key, value)
	return e
}

func (e entry) putIn(table *bolt.Bucket) error {
	sum := binary.BigEndian.AppendUint32(nil, e.sum)
	if !e.large {
		return table.Put(e.key, slices.Concat(e.value, sum))
	}
	inner, err := table.CreateBucket(e.key)
	if err != nil {
		return err
	}
	return inner.Put(slices.Concat(e.key, sum), e.value)
}

func (e entry) deleteFrom(table *bolt.Bucket) error {
	if e.large {
		return table.DeleteBucket(e.key)
	}
	return table.Delete(e.key)
}
