package task

import (
	"encoding/json"
	"errors"
	"maps"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	maxMemoryBytes = 4 << 20
	// pausedKey stands in for a paused task when there are no tasks.
	pausedKey = "a2a-sidecar/paused"
)

// A conversation has two notes: the node that holds it, and what its adapter remembers.
func holderNote(session string) string { return "holder/" + session }
func memoryNote(session string) string { return "memory/" + session }

// recall gives a turn its conversation's memory, under what its own task knew when it paused.
func (e *Engine) recall(turn *turn) error {
	ctx, cancel := storeContext()
	defer cancel()
	note, err := e.Store.Note(ctx, memoryNote(turn.Session), store.AnySize)
	memory := map[string]json.RawMessage{}
	if err == nil {
		err = wire.Unmarshal(note.Value, &memory)
	} else {
		err = storeFailure(err)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	maps.Copy(memory, turn.remembered)
	turn.Memory, turn.remembered = memory, memory
	turn.Resumes = turn.Resumes || !e.TaskMode && memory[pausedKey] != nil
	return nil
}

// remember leaves the old map alone, since the adapter and paused records may hold it.
func (t *turn) remember(value adapter.Remember) {
	memory := map[string]json.RawMessage{}
	maps.Copy(memory, t.remembered)
	if memory[value.Key] = value.Value; len(value.Value) == 0 {
		delete(memory, value.Key)
	}
	size := 0
	for key, kept := range memory {
		size += len(key) + len(kept)
	}
	if size > maxMemoryBytes {
		t.cancel(errAnswerLimit)
		return
	}
	t.remembered = memory
}

func (t *turn) notePause(paused bool) {
	if paused {
		t.remember(adapter.Remember{Key: pausedKey, Value: json.RawMessage("true")})
	} else {
		t.remember(adapter.Remember{Key: pausedKey})
	}
}

// memoryNotes rewrites even an unchanged memory, which keeps it from expiring while in use.
func memoryNotes(turn *turn) []store.Note {
	if !turn.launched || len(turn.Memory)+len(turn.remembered) == 0 {
		return nil
	}
	value, err := wire.Marshal(turn.remembered)
	if err != nil {
		return nil
	}
	return []store.Note{{Key: memoryNote(turn.Session), Principal: turn.owner, Updated: now(), Value: value}}
}
