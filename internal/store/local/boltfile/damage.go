package boltfile

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrDamaged means that the file must be opened again, and salvaged if it is still so.
var ErrDamaged = errors.New("it is damaged")

// ErrStale is the damage of a table whose pages are each well formed, but do not belong together.
var ErrStale = damage("a page is stale or missing")

var errCutShort = damage("it was cut short")

func damage(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrDamaged}, args...)...)
}

// Guard turns a panic, or a fault in a memory map, into [ErrDamaged].
func Guard(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if known, ok := cause.(error); ok && errors.Is(known, ErrDamaged) {
			err = known
		} else if cause != nil {
			err = damage("%v", cause)
		}
	}()
	return run()
}

// survives reports whether a read met no damage.
func survives(read func()) bool {
	return Guard(func() error {
		read()
		return nil
	}) == nil
}
