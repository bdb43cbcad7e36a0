package local

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
)

// record is a task, a note or a tombstone.
type record struct {
	header
	body []byte
}

func recordsOf(change store.Change) []record {
	var records []record
	if change.Task != nil {
		records = append(records, record{taskHeader(change.Task), change.Task.Body})
	}
	for _, note := range change.Notes {
		records = append(records, record{noteHeader(note), note.Value})
	}
	return records
}

func sizeOf(records []record) (bytes int64) {
	for _, r := range records {
		bytes += r.holding().Bytes
	}
	return bytes
}

// readHeader returns zero if there is none.
func readHeader(s source, key string) header {
	encoded, ok := s.Get(key)
	if !ok {
		return header{}
	}
	return decodeHeader(key, encoded)
}

// readIndexed returns the header that an index names.
func readIndexed(s source, c class, place string) (header, error) {
	h := readHeader(s, c.headerKeyAt(place))
	if h.class != c || h.place() != place {
		return header{}, fmt.Errorf("%w: an index is out of date", boltfile.ErrDamaged)
	}
	return h, nil
}

// readBody returns a copy, or nil if the body is larger than maxBytes.
func readBody(s source, h header, maxBytes int) ([]byte, error) {
	if h.size > maxBytes {
		return nil, nil
	}
	stored, _ := s.Get(h.bodyKey())
	body := bytes.Clone(stored)
	if !h.describes(body) {
		return nil, fmt.Errorf("%w: a body does not match its header", boltfile.ErrDamaged)
	}
	return body, nil
}

// olderThan returns the places of the oldest records of a class, from before the cutoff.
func olderThan(s source, c class, cutoff time.Time, limit int) (places []string) {
	end := timeKey(cutoff)
	for place := range keysAfter(s, c.byAge(), "") {
		if place >= end || len(places) == limit {
			break
		}
		places = append(places, place)
	}
	return places
}

// heldByOther reports whether a receipt belongs to a task other than the named one.
func heldByOther(s source, name string) func(receipt string) bool {
	return func(receipt string) bool {
		holder, held := s.Get(receiptPrefix + receipt)
		return held && string(holder) != name
	}
}

// putRecord replaces the record with the same key.
func putRecord(t table, h header, body []byte) {
	replaceRecord(t, readHeader(t, h.key()), h)
	t.Put(h.bodyKey(), body)
}

// mergeRecord is for a record from elsewhere. It gives up receipts that are taken here.
func mergeRecord(t table, h header, body []byte) {
	h.receipts = slices.DeleteFunc(slices.Clone(h.receipts), heldByOther(t, h.name))
	putRecord(t, h, body)
}

func dropRecord(t table, h header) { replaceRecord(t, h, header{}) }

// retire deletes a task or a note, but not its receipts.
func retire(t table, h header) {
	if len(h.receipts) == 0 {
		dropRecord(t, h)
	} else {
		putRecord(t, h.tombstone(), nil)
	}
}

// replaceRecord does all but store the new body. Either header may be zero.
func replaceRecord(t table, before, after header) {
	if before.exists() {
		t.Delete(before.key())
		t.Delete(before.bodyKey())
	}
	if before.busy {
		t.Delete(before.busyKey())
	}
	for _, list := range before.lists() {
		t.Delete(list + before.place())
		addToCounter(t, list, -1)
	}

	if after.exists() {
		putHeader(t, after)
	}
	if after.busy {
		t.Put(after.busyKey(), nil)
	}
	addToLists(t, after)
	replaceReceipts(t, before, after)
	replaceHolding(t, before.holding(), after.holding())
}

func putHeader(t table, h header) {
	h.commit = t.Commit()
	t.Put(h.key(), h.encode())
}

func addToLists(t table, h header) {
	for _, list := range h.lists() {
		t.Put(list+h.place(), nil)
		addToCounter(t, list, 1)
	}
}

// replaceReceipts does not rewrite those that stay.
func replaceReceipts(t table, before, after header) {
	if slices.Equal(before.receipts, after.receipts) {
		return
	}
	freed := make(map[string]bool, len(before.receipts))
	for _, receipt := range before.receipts {
		freed[receipt] = true
	}
	for _, receipt := range after.receipts {
		if !freed[receipt] {
			t.Put(receiptPrefix+receipt, []byte(after.name))
		}
		delete(freed, receipt)
	}
	for receipt := range freed {
		t.Delete(receiptPrefix + receipt)
	}
}

func readCounter(s source, key string) int64 {
	encoded, _ := s.Get(key)
	return decodeInt(encoded, 0)
}

func addToCounter(t table, key string, change int64) {
	if count := readCounter(t, key) + change; count > 0 {
		t.Put(key, encodeInts(count))
	} else {
		t.Delete(key)
	}
}

// checkVersions gives [store.ErrConflict] if a change was made from a stale reading.
// Otherwise it returns how many bytes the change's records add.
func checkVersions(s source, records []record) (added int64, err error) {
	for _, r := range records {
		stored := readHeader(s, r.key())
		var version int64
		if stored.isLive() {
			version = stored.version
		}
		unconditional := r.class == noteClass && r.version == 0
		if !unconditional && r.version != version+1 {
			return 0, store.ErrConflict
		}
		if !slices.Equal(r.receipts, stored.receipts) && slices.ContainsFunc(r.receipts, heldByOther(s, r.name)) {
			return 0, store.ErrConflict
		}
		added += r.holding().Bytes - stored.holding().Bytes
	}
	return added, nil
}
