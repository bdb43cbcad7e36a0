// Package boltfile keeps one ordered table in a bbolt file, on a disk that may be full or
// return anything. bbolt meets a bad page with a panic, an endless loop or a wrong answer,
// so it only writes. This package reads the pages itself, and checks them before bbolt does.
package boltfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lockWait is for a process that is just ending.
const lockWait = 2 * time.Second

// Mistakes in the path, which no waiting mends.
var (
	ErrInUse  = errors.New("another process is using it; each sidecar needs a file of its own")
	ErrFolder = errors.New("it is a folder; name a file inside it")
)

// What may become of a file's path while it is open.
var (
	ErrDeleted  = errors.New("it was deleted while in use")
	ErrReplaced = errors.New("it was replaced while in use")
)

// File is a file that this process has to itself. Holding it changes nothing in it.
type File struct {
	mapping
	// boltMapBytes is the size of the map that bbolt begins with.
	boltMapBytes int
}

// Lock creates the file if need be.
func Lock(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, unix.EISDIR) {
		return nil, ErrFolder
	} else if err != nil {
		return nil, err
	}
	f := &File{mapping: mapping{file: file}, boltMapBytes: minMapBytes}
	err = f.lock()
	if err == nil {
		err = f.refresh()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) lock() error {
	for began := time.Now(); time.Since(began) < lockWait; time.Sleep(lockWait / 40) {
		err := unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f.checkName()
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return fmt.Errorf("locking it: %w", err)
		}
	}
	return ErrInUse
}

// checkName finds out if the lock came free only because its holder set the file aside.
func (f *File) checkName() error {
	if f.CheckPath(f.file.Name()) != nil {
		return ErrInUse
	}
	return nil
}

// CheckPath fails unless the path leads to this file.
func (f *File) CheckPath(path string) error {
	held, err := f.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return ErrDeleted
	case err != nil:
		return err
	case !os.SameFile(held, named):
		return ErrReplaced
	case held.Size() < int64(len(f.data)):
		return errCutShort
	default:
		return nil
	}
}

// CopyTo never overwrites a file, and leaves none if it fails. No commit may run meanwhile.
func (f *File) CopyTo(path string) error {
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Another process must not take half a copy for a damaged store.
	err = unix.Flock(int(target.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		_, err = io.Copy(target, io.NewSectionReader(f.file, 0, int64(len(f.data))))
	}
	if err = errors.Join(err, target.Sync(), target.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Close must follow that of the file's [DB] or the last use of its [Remains].
func (f *File) Close() error {
	_ = unix.Flock(int(f.file.Fd()), unix.LOCK_UN) // A map that bbolt leaked would keep the lock.
	return errors.Join(f.close(), f.file.Close())
}

// isBlank reports whether nothing was ever committed. bbolt may have been stopped
// even while it wrote its first four pages.
func (f *File) isBlank() bool {
	blank := len(f.data) == 0
	survives(func() {
		im, latest, other := readMetas(f.data)
		blank = blank || latest.valid && latest.commit <= 1 && (other.valid || im.pages() < metaPages)
	})
	return blank
}
