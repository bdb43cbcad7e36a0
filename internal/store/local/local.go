// Package local is the store that belongs to one sidecar: a bbolt file, or memory.
package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// batch bounds the work of one transaction in a sweep or a handover.
const batch = 256

// Store implements [store.Store].
type Store struct {
	backend backend
	options store.Options
}

func read[T any](s *Store, get func(*tx) (T, error)) (result T, err error) {
	err = s.backend.view(func(t table) error {
		result, err = get(&tx{table: t})
		return err
	})
	return result, err
}

func (s *Store) write(apply func(*tx) error) error {
	return s.backend.update(func(table table) error {
		t := &tx{table: table, metrics: s.options.Telemetry.Metrics}
		t.size = t.number(sizeKey)
		err := apply(t)
		t.put(sizeKey, encodeInt(t.size))
		s.options.Telemetry.Metrics.StoreBytes.Set(float64(t.size))
		return err
	})
}

func (s *Store) Commit(_ context.Context, change store.Change) error {
	return s.write(func(t *tx) error {
		// Room is made first, so that a result is not evicted by its own commit.
		if err := s.makeRoom(t, change); err != nil {
			return err
		}
		for _, note := range change.Notes {
			if old, _ := t.note(note.Key, 0); note.Version != 0 && note.Version != old.Version+1 {
				return store.ErrConflict
			}
		}
		if change.Task != nil {
			if err := t.advance(change.Task); err != nil {
				return err
			}
		}
		for _, note := range change.Notes {
			old, _ := t.note(note.Key, 0)
			note.Version = old.Version + 1
			t.putNote(note)
		}
		return nil
	})
}

func (s *Store) makeRoom(t *tx, change store.Change) error {
	var needed int64
	if change.Task != nil {
		needed = int64(len(change.Task.Body))
	}
	ceiling := change.Ceiling(s.options.MaxBytes)
	if needed > ceiling {
		return store.ErrFull // Before evicting anything in vain.
	}
	if err := t.shrink(s.options.MaxBytes - needed); err != nil {
		return err
	}
	if t.size+needed > ceiling {
		return store.ErrFull
	}
	return nil
}

func (t *tx) advance(task *store.Task) error {
	old, err := t.header(task.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if task.Version != old.Version+1 || slices.ContainsFunc(task.Receipts, t.heldByOther(task.ID)) {
		return store.ErrConflict
	}
	return t.putTask(task, &old)
}

func (t *tx) heldByOther(id a2a.TaskID) func(message string) bool {
	return func(message string) bool {
		holder, held := t.get(receiptPrefix + message)
		return held && string(holder) != string(id)
	}
}

func (s *Store) Task(_ context.Context, id a2a.TaskID, maxBytes int) (store.Task, error) {
	return read(s, func(t *tx) (store.Task, error) { return t.task(id, maxBytes) })
}

func (s *Store) Receipt(_ context.Context, key string) (a2a.TaskID, error) {
	return read(s, func(t *tx) (a2a.TaskID, error) {
		id, ok := t.get(receiptPrefix + key)
		if !ok {
			return "", store.ErrNotFound
		}
		return a2a.TaskID(id), nil
	})
}

func (s *Store) Note(_ context.Context, key string, maxBytes int) (store.Note, error) {
	return read(s, func(t *tx) (store.Note, error) { return t.note(key, maxBytes) })
}

// List merges the newest entries of each state's index.
func (s *Store) List(_ context.Context, query store.Query) (store.Page, error) {
	states := allStates
	if query.State != a2a.TaskStateUnspecified {
		states = []a2a.TaskState{query.State}
	}
	since, before := timeKey(query.Since.Add(time.Millisecond-1)), timeKey(endOfTime)
	if query.After.ID != "" {
		before = placeKey(query.After.Updated, query.After.ID)
	}

	return read(s, func(t *tx) (page store.Page, err error) {
		var places []string
		for _, state := range states {
			index := scope(query.Principal, query.ContextID) + stateClass[state]
			if query.Since.IsZero() {
				page.Total += int(t.number(listPrefix + index))
			} else {
				for range keysAfter(t, listPrefix+index, since) {
					page.Total++
				}
			}
			enough := len(places) + query.Limit + 1
			for place := range within(listPrefix+index, t.descend(listPrefix+index+before)) {
				if place < since || len(places) == enough {
					break
				}
				places = append(places, place)
			}
		}
		slices.Sort(places)
		slices.Reverse(places)
		for _, place := range places {
			if page.More = page.Full(query.Limit); page.More {
				break
			}
			task, err := t.task(a2a.TaskID(place[intBytes:]), 0)
			if err != nil {
				return page, err
			}
			page.Tasks = append(page.Tasks, task)
		}
		if page.Size() > query.MaxBytes {
			return page, nil
		}
		for i := range page.Tasks {
			if page.Tasks[i], err = t.task(page.Tasks[i].ID, store.AnySize); err != nil {
				break
			}
		}
		return page, err
	})
}

func (s *Store) Unattended(context.Context) (map[a2a.TaskID]int64, error) {
	return read(s, func(t *tx) (map[a2a.TaskID]int64, error) {
		versions := map[a2a.TaskID]int64{}
		for key := range keysAfter(t, busyPrefix, "") {
			versions[a2a.TaskID(key[intBytes:])] = decodeInt([]byte(key))
		}
		return versions, nil
	})
}

func (s *Store) PausedBefore(_ context.Context, cutoff time.Time) ([]a2a.TaskID, error) {
	return read(s, func(t *tx) (ids []a2a.TaskID, _ error) {
		for _, state := range store.PausedStates {
			for _, paused := range t.older(stateClass[state], cutoff, batch) {
				ids = append(ids, a2a.TaskID(paused.name()))
			}
		}
		return ids, nil
	})
}

func (s *Store) Sweep(ctx context.Context, cutoffs store.Cutoffs) error {
	for ctx.Err() == nil {
		// Looking first spares an idle disk a sync on every sweep.
		due, err := read(s, func(t *tx) (bool, error) {
			s.options.Telemetry.Metrics.StoreBytes.Set(float64(t.number(sizeKey)))
			return len(t.disposable(cutoffs, 1)) > 0, nil
		})
		if !due || err != nil {
			return err
		}
		err = s.write(func(t *tx) (err error) {
			for _, expired := range t.disposable(cutoffs, batch) {
				err = errors.Join(err, t.dispose(expired))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// NodeID returns the id that this store was first given, which is fresh if it has none yet.
func (s *Store) NodeID(fresh string) (string, error) {
	id := fresh
	err := s.write(func(t *tx) error {
		if kept, ok := t.get(nodeKey); ok {
			id = string(kept)
		}
		t.put(nodeKey, []byte(id))
		return nil
	})
	return id, err
}

func (s *Store) Close() error { return s.backend.close() }
