package boltfile

import "unsafe"

// A page that is read through two maps counts twice in the process's resident size, so
// readers borrow bbolt's map. They can do that only while the file is smaller than the
// map: after that, any commit may move it.

func (db *DB) mayBorrow() bool { return len(db.file.data) < db.file.boltMapBytes }

// pages returns the file's bytes, and whether they are in bbolt's map.
func (db *DB) pages() (data []byte, borrowed bool) {
	if !db.mayBorrow() {
		return db.file.data, false
	}
	start := (*byte)(unsafe.Add(nil, db.bolt.Info().Data))
	return unsafe.Slice(start, len(db.file.data)), true
}

// leaveOutgrownMap moves readers to our own map, if the next commit may move bbolt's.
func (db *DB) leaveOutgrownMap() error {
	if !db.latest.borrowed || db.mayBorrow() {
		return nil
	}
	if err := db.publish(); err != nil {
		return err
	}
	db.previous.readers.Wait()
	return nil
}
