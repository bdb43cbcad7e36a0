package boltfile

import (
	"iter"

	"github.com/tidwall/btree"
	bolt "go.etcd.io/bbolt"
)

// Draft is the next commit, as changes on top of the latest. It panics like a [Tree].
type Draft struct {
	base   *Tree
	commit uint64
	// digest is that of the base.
	digest  uint32
	changes btree.Map[string, change]
}

type change struct {
	value   []byte
	deleted bool
}

// Commit is the number that the commit will have.
func (d *Draft) Commit() uint64 { return d.commit }

// Digest is the sum of the checksums of the entries that the commit will leave.
func (d *Draft) Digest() uint32 {
	digest := d.digest
	for _, e := range d.edits() {
		digest += e.after.sum - e.before.sum
	}
	return digest
}

// Get returns a value that is valid only as long as the draft.
func (d *Draft) Get(key string) ([]byte, bool) {
	if changed, ok := d.changes.Get(key); ok {
		return changed.value, !changed.deleted
	}
	return d.base.Get(key)
}

// Put keeps the value, which must not change.
func (d *Draft) Put(key string, value []byte) { d.changes.Set(key, change{value: value}) }

// Delete does nothing for a missing key.
func (d *Draft) Delete(key string) { d.changes.Set(key, change{deleted: true}) }

// Ascend yields the keys from the given one upward. The draft must not change meanwhile.
func (d *Draft) Ascend(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		changes := d.changes.Iter()
		more := changes.Seek(from)
		for stored := range d.base.Ascend(from) {
			replaced := false
			for ; more && changes.Key() <= stored; more = changes.Next() {
				replaced = changes.Key() == stored
				if !changes.Value().deleted && !yield(changes.Key()) {
					return
				}
			}
			if !replaced && !yield(stored) {
				return
			}
		}
		for ; more; more = changes.Next() {
			if !changes.Value().deleted && !yield(changes.Key()) {
				return
			}
		}
	}
}

// edit is one change, with the entry that it replaces. An entry without a key is absent.
type edit struct{ before, after entry }

// edits checks every page that bbolt will read for the changes, since it trusts them all.
func (d *Draft) edits() []edit {
	edits := make([]edit, 0, d.changes.Len())
	d.changes.Scan(func(key string, changed change) bool {
		var e edit
		if stored, ok := d.base.find(key); ok {
			e.before = stored
		}
		if !changed.deleted {
			e.after = newEntry(key, changed.value)
		}
		if e.deletes() {
			d.base.checkSiblings(key)
		}
		if e.before.key != nil || e.after.key != nil {
			edits = append(edits, e)
		}
		return true
	})
	return edits
}

// deletes is true unless a plain put can replace what was there.
func (e edit) deletes() bool {
	return e.before.key != nil && (e.after.key == nil || e.before.large || e.after.large)
}

func (e edit) apply(table *bolt.Bucket) error {
	if e.deletes() {
		if err := e.before.deleteFrom(table); err != nil {
			return err
		}
	}
	if e.after.key == nil {
		return nil
	}
	return e.after.putIn(table)
}
