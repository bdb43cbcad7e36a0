package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const (
	storeTimeout = 5 * time.Second
	// largeWork is the memory past which a turn's commits wait for those of other large turns.
	largeWork = 2 << 20
)

// storage reads and writes tasks. Beside the store's refusals, its only error for trouble
// with the store is errStoreAway.
type storage struct {
	*Options
	// large lets one large task at a time be encoded and written, which takes two more copies of it.
	large sync.Mutex
}

// storeContext is never a caller's: hanging up must not interrupt a write.
func storeContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), storeTimeout)
}

// read leaves the task empty if it is larger than maxBytes. Its size includes its overhead.
func (s *storage) read(id a2a.TaskID, maxBytes int) (store.Task, task.Task, error) {
	ctx, cancel := storeContext()
	defer cancel()
	stored, err := s.Store.Task(ctx, id, maxBytes)
	stored.Size += task.StoredOverhead(stored.Body)
	if err != nil || stored.Size > maxBytes {
		return stored, task.Task{}, s.storeFailure(err)
	}
	loaded, err := task.Decode(stored.Body, stored.Principal)
	return stored, loaded, err
}

func (s *storage) write(t *task.Task, version int64, c change) (size int, err error) {
	if c.share.Size() > largeWork {
		s.large.Lock()
		defer s.large.Unlock()
	}
	body, err := t.Encode()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errUnencodable, err)
	}
	stored := &store.Task{
		ID: t.ID(), Principal: t.Principal, ContextID: t.Public.ContextID, State: t.State(), Updated: t.Updated(),
		Version: version, Busy: t.Running() || t.Undelivered, Body: body,
	}
	for _, receipt := range t.Receipts {
		stored.Receipts = append(stored.Receipts, receipt.Key)
	}
	return len(body), s.commit(store.Change{Task: stored, Notes: c.notes, NewWork: c.isNewWork})
}

func (s *storage) commit(c store.Change) error {
	ctx, cancel := storeContext()
	defer cancel()
	began := time.Now()
	err := s.Store.Commit(ctx, c)
	s.Metrics.StoreCommit.Observe(time.Since(began).Seconds())
	return s.storeFailure(err)
}

// storeFailure passes on the store's refusals. Its trouble is logged, and becomes a retryable error.
func (o *Options) storeFailure(err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrFull) {
		return err
	}
	o.Metrics.StoreErrors.Inc()
	o.Log.Error("the store failed", "error", err)
	return errStoreAway
}
