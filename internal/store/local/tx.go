package local

import (
	"bytes"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// entryOverhead is about what a backend spends on an entry beside its key and value.
const entryOverhead = 32

// tx reads and writes tasks and notes, and keeps the indexes and the size in step.
type tx struct {
	table
	size    int64
	metrics *telemetry.Metrics
}

func (t *tx) number(key string) int64 {
	value, _ := t.get(key)
	return decodeInt(value)
}

// add writes an entry that does not exist.
func (t *tx) add(e entry) {
	t.put(e.key, e.value)
	t.account(e, 1)
}

func (t *tx) drop(key string) {
	if value, ok := t.get(key); ok {
		t.account(entry{key, value}, -1)
		t.delete(key)
	}
}

func (t *tx) account(e entry, sign int64) {
	t.size += sign * int64(len(e.key)+len(e.value)+entryOverhead)
	if counter, ok := counterOf(e.key); ok {
		if count := t.number(counter) + sign; count > 0 {
			t.put(counter, encodeInt(count))
		} else {
			t.delete(counter)
		}
	}
}

// header returns a task without its body.
func (t *tx) header(id a2a.TaskID) (task store.Task, err error) {
	encoded, ok := t.get(taskPrefix + string(id))
	if !ok {
		return task, store.ErrNotFound
	}
	return task, wire.Unmarshal(encoded, &task)
}

func (t *tx) task(id a2a.TaskID, maxBytes int) (store.Task, error) {
	task, err := t.header(id)
	if err == nil {
		body, _ := t.get(bodyKey(&task))
		task.Body, task.Size = cloneWithin(body, maxBytes), len(body)
	}
	return task, err
}

// putTask replaces old, which is zero for a new task. Entries that stay are not rewritten.
func (t *tx) putTask(task, old *store.Task) error {
	header := *task
	header.Body = nil
	encoded, err := wire.Marshal(&header)
	if err != nil {
		return err
	}
	stale := map[string]bool{}
	if old.ID != "" {
		t.drop(taskPrefix + string(old.ID))
		t.drop(bodyKey(old))
		for _, e := range indexEntries(old) {
			stale[e.key] = true
		}
	}
	t.add(entry{taskPrefix + string(task.ID), encoded})
	t.add(entry{bodyKey(task), task.Body})
	for _, e := range indexEntries(task) {
		if !stale[e.key] {
			t.add(e)
		}
		delete(stale, e.key)
	}
	for key := range stale {
		t.drop(key)
	}
	return nil
}

func (t *tx) dropTask(id a2a.TaskID) error {
	task, err := t.header(id)
	if err != nil {
		return err
	}
	t.drop(taskPrefix + string(id))
	t.drop(bodyKey(&task))
	for _, e := range indexEntries(&task) {
		t.drop(e.key)
	}
	return nil
}

func cloneWithin(value []byte, maxBytes int) []byte {
	if len(value) > maxBytes {
		return nil
	}
	return bytes.Clone(value)
}

func (t *tx) note(key string, maxBytes int) (store.Note, error) {
	updated, ok := t.get(notePrefix + key)
	if !ok {
		return store.Note{}, store.ErrNotFound
	}
	value, _ := t.get(agePrefix + noteClass + string(updated[:intBytes]) + key)
	note := store.Note{Key: key, Updated: time.UnixMilli(decodeInt(updated)).UTC(), Value: cloneWithin(value, maxBytes), Size: len(value)}
	if rest := updated[intBytes:]; len(rest) > 0 {
		note.Version, note.Principal = decodeInt(rest), string(rest[intBytes:])
	}
	return note, nil
}

func (t *tx) putNote(note store.Note) {
	t.dropNote(note.Key)
	t.add(entry{notePrefix + note.Key, []byte(timeKey(note.Updated) + string(encodeInt(note.Version)) + note.Principal)})
	t.add(entry{agePrefix + noteClass + placeKey(note.Updated, note.Key), note.Value})
}

func (t *tx) dropNote(key string) {
	if updated, ok := t.get(notePrefix + key); ok {
		t.drop(agePrefix + noteClass + string(updated[:intBytes]) + key)
		t.drop(notePrefix + key)
	}
}

// aged is a finished task or a note, as the age index has it.
type aged struct{ class, place string }

func (a aged) name() string { return a.place[intBytes:] }

// older returns up to limit of the oldest entries of a class, from before the cutoff.
func (t *tx) older(class string, cutoff time.Time, limit int) []aged {
	var found []aged
	for place := range keysAfter(t, agePrefix+class, "") {
		if len(found) == limit || place >= timeKey(cutoff) {
			break
		}
		found = append(found, aged{class, place})
	}
	return found
}

// disposable returns the oldest finished tasks of each state, and the oldest notes.
func (t *tx) disposable(cutoffs store.Cutoffs, limit int) []aged {
	found := append(t.older(noteClass, cutoffs.Notes, limit), t.older(orphanClass, cutoffs.Receipts, limit)...)
	for _, state := range store.FinishedStates {
		found = append(found, t.older(stateClass[state], cutoffs.Finished, limit)...)
	}
	return found
}

func (t *tx) dispose(a aged) error {
	if a.class == noteClass {
		t.dropNote(a.name())
		return nil
	}
	if a.class == orphanClass {
		t.drop(receiptPrefix + a.name())
		t.drop(agePrefix + orphanClass + a.place)
		return nil
	}
	task, err := t.header(a2a.TaskID(a.name()))
	if err == nil {
		err = t.dropTask(task.ID)
	}
	for _, key := range task.Receipts {
		t.add(entry{receiptPrefix + key, []byte(task.ID)})
		t.add(entry{key: agePrefix + orphanClass + placeKey(task.Updated, key)})
	}
	return err
}

var endOfTime = time.UnixMilli(1 << 60)

// shrink evicts the oldest finished tasks and notes until the size is at most target,
// or none is left.
func (t *tx) shrink(target int64) error {
	for t.size > target {
		candidates := t.disposable(store.Cutoffs{Finished: endOfTime, Notes: endOfTime}, 1)
		if len(candidates) == 0 {
			break
		}
		oldest := candidates[0]
		for _, candidate := range candidates {
			if candidate.place < oldest.place {
				oldest = candidate
			}
		}
		if err := t.dispose(oldest); err != nil {
			return err
		}
		if oldest.class != noteClass {
			t.metrics.Evictions.Inc()
		}
	}
	return nil
}
