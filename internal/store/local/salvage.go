package local

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
)

// salvager copies the records of a damaged file into a new one, which builds its own indexes.
type salvager struct {
	ctx     context.Context
	remains *boltfile.Remains
	into    *opened

	pending      []record
	pendingBytes int64
	// lost holds header keys.
	lost       map[string]bool
	rolledBack bool
}

// salvage leaves the losses in the new file, so that they are logged even if this process ends first.
func salvage(ctx context.Context, remains *boltfile.Remains, into *opened, report losses) error {
	s := &salvager{ctx: ctx, remains: remains, into: into, lost: map[string]bool{}, rolledBack: remains.RolledBack}
	return into.db.Fill(func() error {
		for _, step := range []func() error{s.copyRecords, s.findLost, s.keepReceipts} {
			if err := step(); err != nil {
				return err
			}
		}
		return into.update(0, func(t table) error { return s.finish(t, report) })
	})
}

// copyRecords takes the surest first, since only one task can have a receipt.
func (s *salvager) copyRecords() error {
	for _, origin := range []boltfile.Origin{boltfile.Latest, boltfile.Previous, boltfile.Stray} {
		for _, prefix := range []string{taskPrefix, notePrefix} {
			for found := range s.remains.All(origin, prefix) {
				if found.Key == nodeKey || s.remains.Copies(found.Key)[0].Origin != origin {
					continue
				}
				if err := s.copyRecord(found.Key); err != nil {
					return err
				}
			}
		}
	}
	return s.flush()
}

func (s *salvager) copyRecord(key string) error {
	best := bestCandidate(s.remains, key)
	if best == nil {
		return nil
	}
	if body, ok := best.findBody(s.remains); ok && s.trusts(best) {
		return s.add(record{best.describing(body), body})
	}
	s.lost[key] = true
	if len(best.receipts) == 0 {
		return nil
	}
	return s.add(record{header: lostTask(best.header)})
}

// lostTask dates a tombstone now, since the task may have been updated after this copy.
func lostTask(h header) header {
	h.updated = time.Now()
	return h.tombstone()
}

func (s *salvager) trusts(c *candidate) bool {
	switch {
	case c.confirmed > 0:
		return c.confirmed > c.denied
	case c.isFinal() || !c.firstFormat && c.commit == s.remains.Commit:
		return true
	case c.origin == boltfile.Previous:
		s.rolledBack = true // The latest commit may have changed it.
		return true
	default:
		return false
	}
}

func (s *salvager) add(r record) error {
	s.pending = append(s.pending, r)
	s.pendingBytes += r.holding().Bytes
	if len(s.pending) < batch && s.pendingBytes < groupBytes {
		return s.ctx.Err()
	}
	return s.flush()
}

func (s *salvager) flush() error {
	err := s.into.update(2*s.pendingBytes+int64(len(s.pending))*indexBytes/2, func(t table) error {
		for _, r := range s.pending {
			mergeRecord(t, r.header, r.body)
		}
		return nil
	})
	s.pending, s.pendingBytes = nil, 0
	return err
}

// current yields the entries with a prefix that the latest commit has, or may have had.
func (s *salvager) current(prefix string) iter.Seq[boltfile.Copy] {
	return func(yield func(boltfile.Copy) bool) {
		for _, origin := range []boltfile.Origin{boltfile.Latest, boltfile.Previous} {
			for found := range s.remains.All(origin, prefix) {
				if _, present, known := s.remains.Lookup(found.Key); (present || !known) && !yield(found) {
					return
				}
			}
		}
	}
}

// findLost looks for the records that an entry still names, but whose header is gone.
func (s *salvager) findLost() error {
	return s.into.db.View(func(saved *boltfile.Tree) error {
		for found := range s.current("") {
			if key, ok := headerNamedBy(found); ok && !readHeader(saved, key).exists() {
				s.lost[key] = true
			}
		}
		return s.ctx.Err()
	})
}

func headerNamedBy(entry boltfile.Copy) (key string, ok bool) {
	prefix, rest := entry.Key[:1], entry.Key[1:]
	switch {
	case prefix == receiptPrefix:
		return taskPrefix + string(entry.Value), true
	case prefix == agePrefix:
		return class(rest[:1]).headerKeyAt(rest[1:]), true
	case prefix == listPrefix && len(rest) > scopeBytes+1:
		return class(rest[scopeBytes : scopeBytes+1]).headerKeyAt(rest[scopeBytes+1:]), true
	default:
		return "", false
	}
}

// keepReceipts gives tombstones to the receipts of lost tasks, so that no retry runs again.
func (s *salvager) keepReceipts() error {
	receipts := map[string][]string{}
	for found := range s.current(receiptPrefix) {
		if id := string(found.Value); s.lost[taskPrefix+id] {
			receipts[id] = append(receipts[id], found.Key[len(receiptPrefix):])
		}
	}
	for id, keys := range receipts {
		var known header
		err := s.into.db.View(func(saved *boltfile.Tree) error {
			known = readHeader(saved, taskPrefix+id)
			return nil
		})
		if err != nil {
			return err
		}
		known.name = id
		known.receipts = slices.Compact(slices.Sorted(slices.Values(append(keys, known.receipts...))))
		if err := s.add(record{header: lostTask(known)}); err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *salvager) finish(t table, report losses) error {
	if ids := s.remains.Copies(nodeKey); len(ids) > 0 {
		t.Put(nodeKey, ids[0].Value)
	}
	for _, key := range slices.Sorted(maps.Keys(s.lost)) {
		if id, isTask := strings.CutPrefix(key, taskPrefix); isTask {
			report.addTask(id)
		} else {
			report.Notes++
		}
	}
	// Only the same usage as before proves that no record has gone without a trace.
	usage, _, _ := s.remains.Lookup(usageKey)
	whole := decodeInt(usage, 0) == readUsage(t).Bytes && usage != nil
	report.Unknown = !whole && (s.remains.BadPages > 0 || len(s.lost) == 0)
	report.Commit = s.rolledBack
	encoded, err := json.Marshal(report)
	t.Put(lossesKey, encoded)
	return err
}
