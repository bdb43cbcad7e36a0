package local

import (
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const parcelBytes = 4 << 20

// Parcel is a part of one store on its way to another.
type Parcel struct {
	Tasks []store.Task `json:"tasks"`
	Notes []store.Note `json:"notes"`
}

// Empty reports whether there is nothing to hand over.
func (p Parcel) Empty() bool { return len(p.Tasks) == 0 && len(p.Notes) == 0 }

// NextParcel returns what is most worth handing over: paused tasks, then notes, then
// finished tasks, each newest first. [Store.Forget] makes way for the next one.
func (s *Store) NextParcel() (Parcel, error) {
	var classes []string
	for _, state := range slices.Concat(store.PausedStates, store.FinishedStates) {
		classes = append(classes, stateClass[state])
	}
	classes = slices.Insert(classes, len(store.PausedStates), noteClass)

	return read(s, func(t *tx) (parcel Parcel, _ error) {
		size := 0
		for _, class := range classes {
			for place := range within(agePrefix+class, t.descend(agePrefix+class+timeKey(endOfTime))) {
				if size > parcelBytes || len(parcel.Tasks)+len(parcel.Notes) == 4*batch {
					return parcel, nil
				}
				if name := place[intBytes:]; class == noteClass {
					note, err := t.note(name, store.AnySize)
					if err != nil {
						return parcel, err
					}
					parcel.Notes, size = append(parcel.Notes, note), size+len(note.Value)
				} else {
					task, err := t.task(a2a.TaskID(name), store.AnySize)
					if err != nil {
						return parcel, err
					}
					parcel.Tasks, size = append(parcel.Tasks, task), size+len(task.Body)
				}
			}
		}
		return parcel, nil
	})
}

// Adopt takes in a parcel. Where this store has a later copy of something, that stays.
func (s *Store) Adopt(parcel Parcel) error {
	return s.write(func(t *tx) error {
		for _, task := range parcel.Tasks {
			old, err := t.header(task.ID)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			if old.Version >= task.Version {
				continue
			}
			task.Receipts = slices.DeleteFunc(task.Receipts, t.heldByOther(task.ID))
			if err := t.putTask(&task, &old); err != nil {
				return err
			}
		}
		for _, note := range parcel.Notes {
			if old, _ := t.note(note.Key, 0); !old.Updated.After(note.Updated) {
				t.putNote(note)
			}
		}
		return s.makeRoom(t, store.Change{})
	})
}

// Forget deletes what a peer has adopted. A task that has changed since stays, to be sent again.
func (s *Store) Forget(parcel Parcel) error {
	return s.write(func(t *tx) error {
		for _, task := range parcel.Tasks {
			if kept, _ := t.header(task.ID); kept.Version != task.Version {
				continue
			}
			if err := t.dropTask(task.ID); err != nil {
				return err
			}
		}
		for _, note := range parcel.Notes {
			t.dropNote(note.Key)
		}
		return nil
	})
}

// Prefixes returns the distinct beginnings, of the given length, of the stored task ids.
func (s *Store) Prefixes(length int) ([]string, error) {
	return read(s, func(t *tx) (prefixes []string, _ error) {
		for from, found := "", true; found; {
			found = false
			for id := range keysAfter(t, taskPrefix, from) {
				prefixes = append(prefixes, id[:length])
				from, found = id[:length]+"\xff", true
				break
			}
		}
		return prefixes, nil
	})
}
