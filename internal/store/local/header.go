package local

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// entryOverhead is about what a backend spends on an entry beside its name and value.
const entryOverhead = 48

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header is all of a task, a note or a tombstone but its body. The indexes follow from it.
type header struct {
	class                class
	name                 string
	principal, contextID string
	updated              time.Time
	version              int64
	busy, mayBeStale     bool
	receipts             []string

	// size and sum tell the body from that of another version.
	size int
	sum  uint32
	// commit wrote the header. It lets a salvage recognize the latest one.
	commit uint64
}

func taskHeader(task *store.Task) header {
	return header{
		class: stateClass[task.State], name: string(task.ID), principal: task.Principal, contextID: task.ContextID,
		updated: task.Updated, version: task.Version, busy: task.Busy, receipts: task.Receipts,
	}.describing(task.Body)
}

func noteHeader(note store.Note) header {
	return header{class: noteClass, name: note.Key, principal: note.Principal, updated: note.Updated, version: note.Version}.describing(note.Value)
}

func (h header) describing(body []byte) header {
	h.size, h.sum = len(body), crc32.Checksum(body, castagnoli)
	return h
}

func (h header) describes(body []byte) bool {
	return len(body) == h.size && crc32.Checksum(body, castagnoli) == h.sum
}

func (h header) task(body []byte) store.Task {
	return store.Task{
		ID: a2a.TaskID(h.name), Principal: h.principal, ContextID: h.contextID, State: h.class.state(),
		Updated: h.updated, Version: h.version, Busy: h.busy, Receipts: h.receipts, Body: body, Size: h.size, MayBeStale: h.mayBeStale,
	}
}

func (h header) note(value []byte) store.Note {
	return store.Note{Key: h.name, Principal: h.principal, Updated: h.updated, Version: h.version, Value: value, Size: h.size}
}

func (h header) tombstone() header {
	return header{class: tombstoneClass, name: h.name, principal: h.principal, updated: h.updated, version: h.version + 1, receipts: h.receipts}
}

func (h header) exists() bool    { return h.class != "" }
func (h header) isLive() bool    { return h.exists() && h.class != tombstoneClass }
func (h header) key() string     { return h.class.headerKey(h.name) }
func (h header) place() string   { return placeKey(h.updated, h.name) }
func (h header) bodyKey() string { return h.class.byAge() + h.place() }
func (h header) busyKey() string { return busyPrefix + string(encodeInts(h.version)) + h.name }

// lists returns the prefixes of the lists that have it, the principal's first.
func (h header) lists() []string {
	if !h.isLive() {
		return nil
	}
	lists := []string{h.class.byScope(scope(h.principal, ""))}
	if h.contextID != "" {
		lists = append(lists, h.class.byScope(scope(h.principal, h.contextID)))
	}
	return lists
}

// holding is what it counts toward the cap.
func (h header) holding() store.Holding {
	if !h.exists() {
		return store.Holding{}
	}
	entries := 4
	if h.class == tombstoneClass {
		entries = 2
	}
	bytes := h.size + len(h.principal) + len(h.contextID) + entries*(len(h.name)+entryOverhead)
	for _, receipt := range h.receipts {
		bytes += 2*len(receipt) + len(h.name) + entryOverhead
	}
	holding := store.Holding{Principal: h.principal, Bytes: int64(bytes)}
	if slices.Contains(evictableClasses, h.class) {
		holding.Evictable = holding.Bytes
	}
	return holding
}

// A header is stored as its class, these numbers, and then texts that begin with their length.
const (
	updatedField = iota
	versionField
	flagsField
	sizeField
	sumField
	commitField
	numberFields
)

const busyFlag, staleFlag = 1, 2

func (h header) encode() []byte {
	numbers := [numberFields]int64{
		updatedField: h.updated.UnixMilli(), versionField: h.version, sizeField: int64(h.size), sumField: int64(h.sum), commitField: int64(h.commit),
	}
	if h.busy {
		numbers[flagsField] |= busyFlag
	}
	if h.mayBeStale {
		numbers[flagsField] |= staleFlag
	}
	encoded := append([]byte(h.class), encodeInts(numbers[:]...)...)
	for _, text := range append([]string{h.principal, h.contextID}, h.receipts...) {
		encoded = binary.AppendUvarint(encoded, uint64(len(text)))
		encoded = append(encoded, text...)
	}
	return encoded
}

// decodeHeader panics for anything that encode did not write, which a file takes for damage.
func decodeHeader(key string, encoded []byte) header {
	numbers := encoded[1 : 1+numberFields*intBytes]
	var texts []string
	for rest := encoded[1+len(numbers):]; len(rest) > 0; {
		length, width := binary.Uvarint(rest)
		rest = rest[max(width, 1):]
		texts = append(texts, string(rest[:length]))
		rest = rest[length:]
	}
	return header{
		class: class(encoded[:1]), name: key[1:], principal: texts[0], contextID: texts[1], receipts: texts[2:],
		updated:    time.UnixMilli(decodeInt(numbers, updatedField)).UTC(),
		version:    decodeInt(numbers, versionField),
		busy:       decodeInt(numbers, flagsField)&busyFlag != 0,
		mayBeStale: decodeInt(numbers, flagsField)&staleFlag != 0,
		size:       int(decodeInt(numbers, sizeField)),
		sum:        uint32(decodeInt(numbers, sumField)),
		commit:     uint64(decodeInt(numbers, commitField)),
	}
}
