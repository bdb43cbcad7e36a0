package keylock

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAKeyHasOneHolderAndKeepsNoOtherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		var holders sync.WaitGroup
		began := time.Now()
		for _, key := range []string{"a", "a", "a", "b", "b"} {
			holders.Go(func() {
				unlock, _ := locks.Lock(t.Context(), key)
				defer unlock()
				time.Sleep(time.Second) // The clock is the test's own.
			})
		}
		holders.Wait()
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("the holders took %v together", took)
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	var locks Locks
	unlock, _ := locks.Lock(t.Context(), "key")
	defer unlock()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(ended, "key"); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}
