package local

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Format 1 is one ordered table. Times are big-endian Unix milliseconds.
//
//	t id                    the task without its body, as JSON
//	a state time id         its body; so bodies are written at one end and expire at the other
//	l scope state time id   nothing; a scope is the hash of a principal, or of a principal and a context
//	l scope state           how many such keys follow; next to them, it costs a commit no further page
//	m message               the id of the task that took the message
//	b version id            nothing; the task is busy
//	n key                   the time of a note
//	a N time key            the note's value
//	size, node              the bytes in use, and this replica's node id
const (
	taskPrefix    = "t"
	agePrefix     = "a"
	listPrefix    = "l"
	receiptPrefix = "m"
	busyPrefix    = "b"
	notePrefix    = "n"
	noteClass     = "N"
	orphanClass   = "O"
	sizeKey       = "size"
	nodeKey       = "node"

	intBytes   = 8
	scopeBytes = 16
)

var stateClass = map[a2a.TaskState]string{
	a2a.TaskStateSubmitted: "S", a2a.TaskStateWorking: "W",
	a2a.TaskStateInputRequired: "I", a2a.TaskStateAuthRequired: "A",
	a2a.TaskStateCompleted: "C", a2a.TaskStateFailed: "F", a2a.TaskStateCanceled: "X", a2a.TaskStateRejected: "R",
}

var allStates = slices.Concat(store.RunningStates, store.PausedStates, store.FinishedStates)

func encodeInt(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func decodeInt(encoded []byte) int64 {
	if len(encoded) == 0 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(encoded))
}

func timeKey(t time.Time) string { return string(encodeInt(max(t.UnixMilli(), 0))) }

// placeKey orders entries by time, and then by name.
func placeKey[Name ~string](t time.Time, name Name) string { return timeKey(t) + string(name) }

func bodyKey(task *store.Task) string {
	return agePrefix + stateClass[task.State] + placeKey(task.Updated, task.ID)
}

func scope(principal, contextID string) string {
	hash := sha256.Sum256([]byte(string(encodeInt(int64(len(principal)))) + principal + contextID))
	return string(hash[:scopeBytes])
}

// entry is one key of the table, with its value.
type entry struct {
	key   string
	value []byte
}

// indexEntries are a task's entries apart from its header and body.
func indexEntries(task *store.Task) []entry {
	var entries []entry
	for _, contextID := range []string{"", task.ContextID} {
		entries = append(entries, entry{key: listPrefix + scope(task.Principal, contextID) + stateClass[task.State] + placeKey(task.Updated, task.ID)})
	}
	for _, message := range task.Receipts {
		entries = append(entries, entry{receiptPrefix + message, []byte(task.ID)})
	}
	if task.Busy {
		entries = append(entries, entry{key: busyPrefix + string(encodeInt(task.Version)) + string(task.ID)})
	}
	return entries
}

// counterOf returns the key that counts a list entry.
func counterOf(key string) (string, bool) {
	if !strings.HasPrefix(key, listPrefix) {
		return "", false
	}
	return key[:len(listPrefix)+scopeBytes+1], true
}
