package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
)

// Format 1 differs in its headers: a task's was JSON, and a note's was its time. It had no
// holdings and no lists of notes. Bodies and the other indexes stay where they are.

const (
	upgradeBatch       = 1024
	firstEntryOverhead = 32
)

// upgrade rewrites the headers in place, in batches. Each commit records how far it has come.
func upgrade(ctx context.Context, o *opened) error {
	if o.db.Format() == 1 {
		if err := o.db.View(checkFirstFormat); err != nil {
			return err
		}
	}
	for limit := upgradeBatch; ctx.Err() == nil; {
		done := false
		err := o.update(0, func(t table) (err error) {
			if o.db.Format() == 1 {
				t.Delete(usageKey)
				t.Put(upgradedKey, []byte(notePrefix))
			}
			done, err = upgradeSome(t, limit)
			return err
		})
		switch {
		case err == nil && done:
			return nil
		case err == nil:
			limit = min(2*limit, upgradeBatch)
		case errors.Is(err, boltfile.ErrNoSpace) && limit > 1:
			limit /= 2
		default:
			return fmt.Errorf("upgrading it from format 1: %w", err)
		}
	}
	return ctx.Err()
}

// checkFirstFormat stands in for the digest that format 1 lacks. The records must have
// all of their entries, there must be no others, and the counters and the usage must agree.
func checkFirstFormat(t *boltfile.Tree) error {
	var stored, claimed int64
	sound := true
	for key := range t.Ascend("") {
		value, _ := t.Get(key)
		switch {
		case key == usageKey || key == nodeKey:
		case key[:1] == listPrefix && len(key) == len(listPrefix)+scopeBytes+1:
			sound = sound && decodeInt(value, 0) == countList(t, key)
		case key[:1] == taskPrefix || key[:1] == notePrefix:
			bytes, complete := firstRecordBytes(t, key, value)
			sound = sound && complete
			claimed += bytes
			fallthrough
		default:
			stored += firstEntryBytes(key, value)
		}
	}
	_, hasUsage := t.Get(usageKey)
	isEmpty := len(take(t.Ascend(""), 1)) == 0
	if !sound || claimed != stored || stored != readUsage(t).Bytes || !hasUsage && !isEmpty {
		return fmt.Errorf("%w: its records and indexes disagree", boltfile.ErrStale)
	}
	return nil
}

func countList(s source, list string) (count int64) {
	for range keysAfter(s, list, "\x00") {
		count++
	}
	return count
}

// firstEntryBytes is what an entry added to the usage in format 1.
func firstEntryBytes(key string, value []byte) int64 {
	return int64(len(key) + len(value) + firstEntryOverhead)
}

// firstRecordBytes adds up the entries that a header of format 1 calls for.
func firstRecordBytes(s source, key string, encoded []byte) (bytes int64, complete bool) {
	h, ok := decodeFirstHeader(key, encoded)
	if !ok {
		return 0, false
	}
	keys := []string{key, h.bodyKey()}
	if h.class != noteClass {
		for _, list := range h.lists() {
			if readCounter(s, list) == 0 {
				return 0, false
			}
			keys = append(keys, list+h.place())
		}
	}
	for _, receipt := range h.receipts {
		keys = append(keys, receiptPrefix+receipt)
	}
	if h.busy {
		keys = append(keys, h.busyKey())
	}
	for _, key := range keys {
		value, ok := s.Get(key)
		if !ok {
			return 0, false
		}
		bytes += firstEntryBytes(key, value)
	}
	return bytes, true
}

// upgradeSome does the notes first, and then the tasks.
func upgradeSome(t table, limit int) (done bool, err error) {
	next, upgrading := t.Get(upgradedKey)
	if !upgrading {
		return true, nil
	}
	prefix, from := string(next[:1]), string(next[1:])
	names := take(keysAfter(t, prefix, from), limit)
	for _, name := range names {
		if err := upgradeRecord(t, prefix+name); err != nil {
			return false, err
		}
	}
	switch {
	case len(names) == limit:
		t.Put(upgradedKey, []byte(prefix+names[limit-1]+"\x00"))
	case prefix == notePrefix:
		t.Put(upgradedKey, []byte(taskPrefix))
	default:
		t.Delete(upgradedKey)
		return true, nil
	}
	return false, nil
}

func upgradeRecord(t table, key string) error {
	if key == nodeKey {
		return nil
	}
	encoded, _ := t.Get(key)
	h, ok := decodeFirstHeader(key, encoded)
	body, hasBody := t.Get(h.bodyKey())
	if !ok || !hasBody {
		return fmt.Errorf("%w: a record is incomplete", boltfile.ErrDamaged)
	}
	h = h.describing(body)
	putHeader(t, h)
	if h.class == noteClass {
		addToLists(t, h)
	}
	replaceHolding(t, store.Holding{}, h.holding())
	return nil
}

// decodeFirstHeader reads a header of format 1, which does not describe its body.
func decodeFirstHeader(key string, encoded []byte) (h header, ok bool) {
	if name, isNote := strings.CutPrefix(key, notePrefix); isNote {
		return noteHeader(store.Note{Key: name, Updated: time.UnixMilli(decodeInt(encoded, 0)).UTC()}), len(encoded) == intBytes
	}
	var task store.Task
	err := json.Unmarshal(encoded, &task)
	return taskHeader(&task), err == nil
}
