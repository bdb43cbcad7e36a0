package local

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format covers the layout in keys.go and the bodies that the engine stores. Every
// later release must open every earlier format.
const format = 1

var (
	metaBucket = []byte("a2a-sidecar")
	formatKey  = []byte("format")
	dataBucket = []byte("data")
)

func initialize(tx *bolt.Tx) error {
	if tx.Bucket(metaBucket) != nil {
		return nil
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(dataBucket)
	return errors.Join(err, meta.Put(formatKey, []byte(strconv.Itoa(format))))
}

// verify reads an existing file whole, without the right to change it.
func verify(path string) (err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a folder; name a file inside it")
	case info.Size() == 0:
		return nil
	}

	// bbolt meets a bad page with a panic, or with a fault in its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return damaged(err)
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return damaged("it was cut short")
		}
		return verifyContents(tx)
	})
}

func verifyContents(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // Created, but stopped before its first commit.
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return errors.New("it is another program's database")
	}
	if found := string(meta.Get(formatKey)); found != strconv.Itoa(format) {
		return fmt.Errorf("it has format %q and this release reads format %d; run a newer release", found, format)
	}
	return tx.Bucket(dataBucket).ForEach(func(key, stored []byte) error {
		if stored == nil {
			stored = tx.Bucket(dataBucket).Bucket(key).Get(key)
		}
		end := len(stored) - crc32.Size
		if end < 0 || binary.BigEndian.Uint32(stored[end:]) != checksum(key, stored[:end]) {
			return damaged("a checksum does not match")
		}
		return nil
	})
}

func damaged(cause any) error {
	return fmt.Errorf("it is damaged or is not a store (%v); restore it, or move it away to start empty", cause)
}
