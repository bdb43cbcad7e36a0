package local

import (
	"context"
	"slices"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	parcelBytes   = 4 << 20
	parcelRecords = 4 * batch
	// parcelTimeout is how long a handover waits for a stuck disk.
	parcelTimeout = 30 * time.Second
)

// Parcel is a part of one store on its way to another.
type Parcel struct {
	Tasks []store.Task `json:"tasks"`
	Notes []store.Note `json:"notes"`
	// Orphans are tasks that are gone, with no state or body, but still with their receipts.
	Orphans []store.Task `json:"orphans,omitempty"`
}

// Empty reports whether there is nothing to hand over.
func (p Parcel) Empty() bool { return p.count() == 0 }

func (p Parcel) count() int { return len(p.Tasks) + len(p.Notes) + len(p.Orphans) }

func (p *Parcel) add(r record) {
	switch r.class {
	case noteClass:
		p.Notes = append(p.Notes, r.note(r.body))
	case tombstoneClass:
		p.Orphans = append(p.Orphans, r.task(nil))
	default:
		p.Tasks = append(p.Tasks, r.task(r.body))
	}
}

func (p Parcel) records() []record {
	records := recordsOf(store.Change{Notes: p.Notes})
	for _, task := range p.Tasks {
		records = append(records, record{taskHeader(&task), task.Body})
	}
	for _, orphan := range p.Orphans {
		h := taskHeader(&orphan)
		h.class = tombstoneClass
		records = append(records, record{h, orphan.Body})
	}
	return records
}

// NextParcel returns what is most worth handing over: paused tasks, notes, orphan receipts
// and finished tasks, in that order and each newest first. [Store.Forget] makes way for the next one.
func (s *Store) NextParcel() (Parcel, error) {
	return read(s, func(from snapshot) (parcel Parcel, _ error) {
		var size int64
		for _, c := range slices.Concat(pausedClasses, []class{noteClass, tombstoneClass}, finishedClasses) {
			for place := range keysBefore(from, c.byAge(), timeKey(endOfTime)) {
				if size > parcelBytes || parcel.count() == parcelRecords {
					return parcel, nil
				}
				h, err := readIndexed(from, c, place)
				if err != nil {
					return Parcel{}, err
				}
				body, err := readBody(from, h, store.AnySize)
				if err != nil {
					return Parcel{}, err
				}
				parcel.add(record{h, body})
				size += h.holding().Bytes
			}
		}
		return parcel, nil
	})
}

// Adopt takes in a parcel. Where this store has a later copy of something, that stays.
func (s *Store) Adopt(parcel Parcel) error {
	ctx, cancel := context.WithTimeout(s.lifetime, parcelTimeout)
	defer cancel()
	records := parcel.records()
	err := s.update(ctx, write{urgency: newWork, bytes: sizeOf(records)}, func(l *ledger) error {
		for _, r := range records {
			adopt(l.table, r)
		}
		return nil
	})
	if err == nil {
		// The parcel is stored whatever comes of this, and the next commit evicts too.
		_ = s.update(ctx, write{urgency: cleanup}, func(l *ledger) error { return store.Shrink(l, s.maxBytes, s.maxBytes) })
	}
	return err
}

func adopt(t table, r record) {
	stored := readHeader(t, r.key())
	switch {
	case r.class == noteClass && !stored.updated.After(r.updated):
		// Each store counts a note's versions by itself, and they must not go back.
		r.version = max(r.version, stored.version+1)
		putRecord(t, r.header, r.body)
	case r.class != noteClass && r.exists() && r.version > stored.version:
		mergeRecord(t, r.header, r.body)
	}
}

// Forget deletes what a peer has adopted. What has changed since stays, to be sent again.
func (s *Store) Forget(parcel Parcel) error {
	ctx, cancel := context.WithTimeout(s.lifetime, parcelTimeout)
	defer cancel()
	records := parcel.records()
	return s.update(ctx, write{urgency: cleanup}, func(l *ledger) error {
		dropped := 0
		for _, r := range records {
			if dropped == l.limit {
				return errUnfinished
			}
			if stored := readHeader(l.table, r.key()); stored.exists() && stored.version == r.version {
				dropRecord(l.table, stored)
				dropped++
			}
		}
		return nil
	})
}

// Prefixes returns the distinct beginnings, of the given length, of the stored task ids.
// Those of orphan receipts count too.
func (s *Store) Prefixes(length int) ([]string, error) {
	return read(s, func(from snapshot) (prefixes []string, _ error) {
		for after := ""; ; {
			next := take(keysAfter(from, taskPrefix, after), 1)
			if len(next) == 0 {
				return prefixes, nil
			}
			prefixes = append(prefixes, next[0][:length])
			after = next[0][:length] + "\xff"
		}
	})
}
