package local

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Open returns the store in a file, which it creates if need be. A file that is damaged,
// in a newer format or in use is refused and left untouched.
func Open(path string, options store.Options) (*Store, error) {
	db, err := openFile(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("another process is using it; each sidecar needs a file of its own")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %s: %w", path, err)
	}
	return &Store{backend: &file{db: db}, options: options}, nil
}

const (
	lockWait = 2 * time.Second
	// gatherTime lets more writers share a commit's two syncs. A lone writer never waits.
	gatherTime = time.Millisecond
)

func openFile(path string) (*bolt.DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	// An unsynced free list is rebuilt on opening, rather than rewritten by every commit.
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, NoStatistics: true})
	if err != nil {
		return nil, err
	}
	if err := db.Update(initialize); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// file groups commits: whoever gets the turn to write takes along all that are waiting.
type file struct {
	db      *bolt.DB
	writing sync.Mutex
	// crowded is true if the last commit had several writers.
	crowded bool

	mu      sync.Mutex
	waiting []*write
}

type write struct {
	apply func(table) error
	done  chan error
}

func (f *file) view(read func(table) error) error {
	return f.db.View(func(tx *bolt.Tx) error { return read(&bucket{Bucket: tx.Bucket(dataBucket)}) })
}

func (f *file) update(apply func(table) error) error {
	mine := &write{apply: apply, done: make(chan error, 1)}
	f.mu.Lock()
	f.waiting = append(f.waiting, mine)
	leads := len(f.waiting) == 1
	f.mu.Unlock()
	if leads {
		f.commitWaiting()
	}
	return <-mine.done
}

func (f *file) commitWaiting() {
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.crowded {
		time.Sleep(gatherTime)
	}
	f.mu.Lock()
	group := f.waiting
	f.waiting, f.crowded = nil, len(group) > 1
	f.mu.Unlock()

	results := make([]error, len(group))
	err := f.db.Update(func(tx *bolt.Tx) error {
		data := &bucket{Bucket: tx.Bucket(dataBucket)}
		for i, w := range group {
			results[i] = w.apply(data)
		}
		return data.err
	})
	for i, w := range group {
		w.done <- cmp.Or(err, results[i])
	}
}

func (f *file) close() error { return f.db.Close() }

// largeValue is the size past which a value gets a bucket of its own, under its key. bbolt
// rewrites a whole page for any change to it, so it would weigh on its neighbours' commits.
const largeValue = 16 << 10

// bucket is a table whose values end with a checksum, which bbolt itself lacks.
type bucket struct {
	*bolt.Bucket
	err error
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func (b *bucket) get(key string) ([]byte, bool) {
	found, stored := b.Cursor().Seek([]byte(key))
	if string(found) != key {
		return nil, false
	} else if stored == nil {
		stored = b.Bucket.Bucket(found).Get(found)
	}
	return stored[:len(stored)-crc32.Size], true
}

func (b *bucket) put(key string, value []byte) {
	stored := append(make([]byte, 0, len(value)+crc32.Size), value...)
	stored = binary.BigEndian.AppendUint32(stored, checksum([]byte(key), value))
	parent, err := b.Bucket, error(nil)
	if len(value) > largeValue {
		parent, err = b.CreateBucket([]byte(key))
	}
	if err == nil {
		err = parent.Put([]byte(key), stored)
	}
	b.err = cmp.Or(b.err, err)
}

func (b *bucket) delete(key string) {
	err := b.Delete([]byte(key))
	if errors.Is(err, bolterrors.ErrIncompatibleValue) {
		err = b.DeleteBucket([]byte(key))
	}
	b.err = cmp.Or(b.err, err)
}

func (b *bucket) ascend(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		cursor := b.Cursor()
		key, _ := cursor.Seek([]byte(from))
		for key != nil && yield(string(key)) {
			key, _ = cursor.Next()
		}
	}
}

func (b *bucket) descend(below string) iter.Seq[string] {
	return func(yield func(string) bool) {
		cursor := b.Cursor()
		step := cursor.Prev
		if key, _ := cursor.Seek([]byte(below)); key == nil {
			step = cursor.Last
		}
		key, _ := step()
		for key != nil && yield(string(key)) {
			key, _ = cursor.Prev()
		}
	}
}
