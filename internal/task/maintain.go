package task

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const maintenanceInterval = time.Second

func (e *Engine) maintainUntilClosed() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			e.maintain()
		case <-e.alive.Done():
			return
		}
	}
}

// maintain does what no call asks for. What it fails to do, it tries again next time.
func (e *Engine) maintain() {
	ctx, cancel := storeContext()
	defer cancel()
	unattended, err := e.Store.Unattended(ctx)
	if err != nil {
		slog.Debug("the store is away; maintenance waits", "error", err)
		return
	}
	maps.DeleteFunc(e.postponed, func(id a2a.TaskID, p postponement) bool { return unattended[id] != p.version })
	e.visit(e.worthLoading(unattended), func(t *live) error {
		if t.turn != nil || t.record.version != unattended[t.id] {
			return nil
		}
		return e.recoverTask(t)
	})

	if e.SharedStore {
		e.stopOvertaken(unattended)
	}

	cutoff := time.Now().Add(-e.PausedRetention)
	unanswered, err := e.Store.PausedBefore(ctx, cutoff)
	_ = storeFailure(err)
	e.visit(slices.Values(unanswered), func(t *live) error {
		if !t.record.paused() || !t.record.Task.Status.Timestamp.Before(cutoff) {
			return nil
		}
		err := e.terminate(t, a2a.TaskStateFailed, errUnanswered)
		if err == nil {
			reportUnanswered(t.record)
		}
		return err
	})

	if e.SharedStore || e.HasPeers {
		e.refreshWatched()
	}
	notes := time.Now().Add(-max(e.Retention, e.PausedRetention))
	if err := e.Store.Sweep(ctx, store.Cutoffs{Finished: time.Now().Add(-e.Retention), Notes: notes, Receipts: time.Now().Add(-e.Dedupe)}); ctx.Err() == nil {
		_ = storeFailure(err)
	}
}

// worthLoading leaves out the tasks whose notification would only be postponed again.
func (e *Engine) worthLoading(unattended map[a2a.TaskID]int64) iter.Seq[a2a.TaskID] {
	return func(yield func(a2a.TaskID) bool) {
		for id := range unattended {
			if p, isPostponed := e.postponed[id]; (!isPostponed || e.outboxes.hasRoom(p.hooks)) && !yield(id) {
				return
			}
		}
	}
}

func (e *Engine) visit(ids iter.Seq[a2a.TaskID], use func(*live) error) {
	for id := range ids {
		if e.alive.Err() != nil || errors.Is(e.locked(id, use), errStoreAway) {
			return
		}
	}
}

// recoverTask takes up what a dead process left. It never runs a turn again.
func (e *Engine) recoverTask(t *live) error {
	switch {
	case t.record.running():
		if err := e.terminate(t, a2a.TaskStateFailed, errRestart); err != nil {
			return err
		}
		reportInterrupted(t.record)
	case t.record.Undelivered && len(t.outboxes) == 0:
		if !e.outboxes.hasRoom(t.record.Hooks) {
			e.postponed[t.id] = postponement{t.record.version, t.record.Hooks}
			return nil
		}
		// Committing first claims the delivery among the replicas that share a store.
		if err := e.setUndelivered(t, len(t.record.Hooks) > 0); err != nil {
			return err
		}
		e.notify(t, t.record.Hooks)
	}
	return nil
}

// stopOvertaken ends the turns whose tasks another replica has canceled, or has failed for
// a lapsed lease. Only a task that the store no longer counts as ours can be one.
func (e *Engine) stopOvertaken(ours map[a2a.TaskID]int64) {
	for _, t := range e.liveTasks() {
		if _, isOurs := ours[t.id]; isOurs {
			continue
		}
		var err error
		t.mu.Lock()
		if t.turn != nil {
			if err = e.load(t); !t.record.running() {
				t.turn.cancel(context.Canceled)
				t.turn = nil
			}
		}
		t.mu.Unlock()
		if errors.Is(err, errStoreAway) {
			return
		}
	}
}

func (e *Engine) liveTasks() []*live {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.tasks))
}

// refreshWatched serves the watchers of tasks that change, or leave, without this process.
func (e *Engine) refreshWatched() {
	for _, t := range e.liveTasks() {
		var err error
		t.mu.Lock()
		if t.turn == nil && len(t.watchers) > 0 {
			if err = e.load(t); errors.Is(err, store.ErrNotFound) {
				for w := range t.watchers {
					t.drop(w, "the task has moved to another replica")
				}
			}
		}
		t.mu.Unlock()
		if errors.Is(err, errStoreAway) {
			return
		}
	}
}
