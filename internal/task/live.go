package task

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const storeTimeout = 5 * time.Second

// live is a task that something is using: a turn, a watcher, a delivery or a call.
// Its lock is held across each commit, so callers see states in the stored order.
type live struct {
	id    a2a.TaskID
	users int // Guarded by Engine.mu.

	mu       sync.Mutex
	record   *record
	turn     *turn // Nil unless a turn is queued or running in this process.
	watchers map[*watcher]struct{}
	outboxes map[string]*outbox
}

func (e *Engine) acquire(id a2a.TaskID) *live {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.tasks[id]
	if t == nil {
		t = &live{id: id}
		e.tasks[id] = t
	}
	t.users++
	return t
}

func (e *Engine) release(t *live) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.users--; t.users == 0 {
		delete(e.tasks, t.id)
	}
}

// locked runs use with the task locked and its record current.
func (e *Engine) locked(id a2a.TaskID, use func(*live) error) error {
	t := e.acquire(id)
	defer e.release(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.turn == nil {
		if err := e.load(t); err != nil {
			return err
		}
		if before, wasRefused := e.refused.Peek(t.record.Turn); wasRefused {
			if err := e.transition(t, t.record.undone(before)); err != nil {
				return err
			}
		}
	}
	return use(t)
}

// owned is locked for a caller. Someone else's task looks exactly like a missing one.
func (e *Engine) owned(ctx context.Context, id a2a.TaskID, use func(*live) error) error {
	if id == "" {
		return invalid("the task id is required")
	}
	err := store.ErrNotFound
	if e.TaskMode && node.Of(id) != "" {
		err = e.locked(id, func(t *live) error {
			if t.record.owner != call.From(ctx).Owner {
				return store.ErrNotFound
			}
			return use(t)
		})
	}
	return forCaller(err)
}

// load reads the record, and tells watchers if another replica has moved the task on.
func (e *Engine) load(t *live) error {
	ctx, cancel := storeContext()
	defer cancel()
	stored, err := e.Store.Task(ctx, t.id, store.AnySize)
	if err != nil {
		return storeFailure(err)
	}
	if t.record != nil && t.record.version == stored.Version {
		return nil
	}
	loaded, err := decodeRecord(stored)
	if err != nil {
		return err
	}
	previous := t.record
	t.record = loaded
	if previous != nil && (previous.state() != stored.State || !previous.Task.Status.Timestamp.Equal(stored.Updated)) {
		t.announce("")
	}
	return nil
}

// commit stores next, which then is the task's record.
func (e *Engine) commit(t *live, next *record, change store.Change) error {
	next.version++
	stored, err := next.encode()
	if err != nil {
		return err
	}
	change.Task = stored
	if err := e.write(change); err != nil {
		return err
	}
	countFinished(t.record, next)
	t.record = next
	return nil
}

func (e *Engine) write(change store.Change) error {
	ctx, cancel := storeContext()
	defer cancel()
	began := time.Now()
	err := e.Store.Commit(ctx, change)
	telemetry.StoreCommit.Observe(time.Since(began).Seconds())
	return storeFailure(err)
}

// transition commits a new state, and only then tells watchers and hooks.
func (e *Engine) transition(t *live, next *record) error {
	if err := e.commit(t, next, store.Change{}); err != nil {
		return err
	}
	t.announce("")
	e.notify(t, t.record.Hooks)
	return nil
}

// storeContext is never a caller's: hanging up must not interrupt a write.
func storeContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), storeTimeout)
}

var errStoreAway = call.Errorf(call.ErrUnavailable, "the task store is unavailable; try again shortly")

// storeFailure passes on the store's refusals, and logs its trouble.
func storeFailure(err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrFull) {
		return err
	}
	telemetry.StoreErrors.Inc()
	slog.Error("the store failed", "error", err)
	return errStoreAway
}

func forCaller(err error) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return call.Errorf(a2a.ErrTaskNotFound, "task not found")
	case errors.Is(err, store.ErrConflict):
		return call.Errorf(call.ErrUnavailable, "another replica changed the task; try again")
	case errors.Is(err, store.ErrFull):
		return overloaded("store_full", "there is no room beside the unfinished tasks (A2A_STORE_MAX_BYTES)")
	default:
		return err
	}
}

func overloaded(reason, format string, args ...any) error {
	telemetry.Refusals.WithLabelValues(reason).Inc()
	return call.Errorf(call.ErrOverloaded, format, args...)
}

func invalid(format string, args ...any) error {
	return call.Errorf(a2a.ErrInvalidParams, format, args...)
}
