package boltfile

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// format covers this package's layout, the keys in its table and the bodies that the
// engine stores. Every later release must open every earlier format.
const format = 2

// The root holds two buckets. The label has the format and the seal.
const (
	labelBucket = "a2a-sidecar"
	tableBucket = "data"
	formatKey   = "format"
	sealKey     = "seal"
	sealBytes   = 12
)

// spellFormat adds a checksum, so that a flipped bit cannot pass for a newer format.
func spellFormat(number int) string {
	digits := strconv.Itoa(number)
	return fmt.Sprintf("%s %08x", digits, checksum(nil, []byte(digits)))
}

var spelledFormat = []byte(spellFormat(format))

// seal ties a table to the commit that wrote it. Format 1 has none.
type seal struct {
	commit uint64
	// digest shows a stale page in place of the right one, which no single checksum can.
	digest uint32
}

func (s seal) putIn(label *bolt.Bucket) error {
	encoded := binary.BigEndian.AppendUint64(make([]byte, 0, sealBytes), s.commit)
	return label.Put([]byte(sealKey), binary.BigEndian.AppendUint32(encoded, s.digest))
}

// root is what one commit left.
type root struct {
	image  image
	format int
	seal   seal
	table  page
}

func (r root) tree() *Tree { return &Tree{image: r.image, root: r.table, loaded: map[uint64]page{}} }

// readRoot fails for a newer format, and panics at damage.
func (im image) readRoot(id uint64) (root, error) {
	buckets := im.load(id)
	if buckets.isBranch() || string(buckets.key(0)) != labelBucket {
		panic(damage("it has no label"))
	}
	label := im.bucket(buckets, 0)
	if label.isBranch() || label.count() == 0 || string(label.key(0)) != formatKey {
		panic(damage("it has no format"))
	}
	r := root{image: im}
	spelled := string(label.value(0))
	digits, _, hasChecksum := strings.Cut(spelled, " ")
	r.format, _ = strconv.Atoi(digits)
	switch {
	case r.format < 1 || hasChecksum && spelled != spellFormat(r.format):
		panic(damage("its format is garbled"))
	case r.format > format:
		return r, fmt.Errorf("it has format %d and this release reads format %d; run a newer release", r.format, format)
	case r.format > 1:
		r.seal = readSeal(label)
	}
	if buckets.count() != 2 || string(buckets.key(1)) != tableBucket {
		panic(damage("it has no table"))
	}
	r.table = im.bucket(buckets, 1)
	return r, nil
}

func readSeal(label page) seal {
	if label.count() != 2 || string(label.key(1)) != sealKey || len(label.value(1)) != sealBytes || label.isBucket(0) || label.isBucket(1) {
		panic(damage("it has no seal"))
	}
	return seal{commit: binary.BigEndian.Uint64(label.value(1)), digest: binary.BigEndian.Uint32(label.value(1)[8:])}
}

// readLatest returns the latest commit. Where bbolt would silently go back to the one before, it panics.
func readLatest(data []byte) (root, meta, error) {
	im, latest, other := readMetas(data)
	if !latest.valid {
		panic(damage("its meta pages are invalid"))
	}
	whole := latest.pages <= im.pages()
	if whole {
		im.data = data[:int(latest.pages)*im.pageSize]
	}
	r, err := im.readRoot(latest.root)
	switch {
	case err != nil:
	case !other.valid:
		panic(damage("a meta page is invalid"))
	case !whole:
		panic(errCutShort)
	case r.format > 1 && r.seal.commit < latest.commit:
		panic(ErrStale)
	}
	return r, latest, err
}

// verify reads the latest commit whole, and returns its digest.
func verify(data []byte) (digest uint32, err error) {
	err = Guard(func() error {
		r, _, err := readLatest(data)
		if err != nil {
			return err
		}
		digest = r.tree().digest()
		if r.format > 1 && digest != r.seal.digest {
			return ErrStale
		}
		return nil
	})
	return digest, err
}
