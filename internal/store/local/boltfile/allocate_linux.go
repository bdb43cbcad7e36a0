package boltfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives an unused part of a file blocks on the disk.
func allocate(file *os.File, offset, length int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, offset, length)
	if errors.Is(err, errors.ErrUnsupported) {
		return writeZeros(file, offset, length)
	}
	return err
}
