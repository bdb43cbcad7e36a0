//go:build !linux

package boltfile

import "os"

// allocate gives an unused part of a file blocks on the disk.
func allocate(file *os.File, offset, length int64) error { return writeZeros(file, offset, length) }
