// Package keylock is a lock for each key, which costs nothing while a key is free.
package keylock

import (
	"context"
	"sync"
)

// Locks is ready to use as its zero value.
type Locks struct {
	// held maps a key to a channel that closes when the key is unlocked.
	held sync.Map
}

// Lock waits until the key is free or the context ends.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		holder, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(mine)
			}, nil
		}
		unlocked, _ := holder.(chan struct{})
		select {
		case <-unlocked:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
