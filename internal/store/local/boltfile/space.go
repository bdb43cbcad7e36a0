package boltfile

import (
	"errors"
	"os"
)

// ErrNoSpace means that a commit did not fit on the disk.
var ErrNoSpace = errors.New("the disk is full")

// The file grows by the first step, or by the last when the disk is nearly full.
const maxStep, minStep = 4 << 20, 64 << 10

func (db *DB) used() int64      { return int64(len(db.latest.image.data)) }
func (db *DB) allocated() int64 { return max(db.backed, db.used()) }

// Reserve grows the file, as far as the disk allows, until so many bytes lie unused at its
// end. It returns how many bytes commits can now use, there and in pages that are free.
func (db *DB) Reserve(bytes int64) int64 {
	for step := int64(maxStep); step >= minStep && db.allocated()-db.used() < bytes; {
		if err := db.grow(step); err != nil {
			step /= 8
		}
	}
	stats := db.bolt.Stats()
	free := int64(stats.FreePageN+stats.PendingPageN) * int64(db.latest.image.pageSize)
	return db.allocated() - db.used() + free
}

func (db *DB) grow(bytes int64) error {
	if err := allocate(db.file.file, db.allocated(), bytes); err != nil {
		return err
	}
	if !db.bolt.NoSync {
		if err := db.file.file.Sync(); err != nil {
			return err
		}
	}
	if err := db.file.refresh(); err != nil {
		return err
	}
	db.backed = db.allocated() + bytes
	return nil
}

func writeZeros(file *os.File, offset, length int64) error {
	_, err := file.WriteAt(make([]byte, length), offset)
	return err
}
