package task

import (
	"bytes"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Overhead is the memory that something takes when decoded, beyond its JSON. A part or a
// key of metadata can be ten bytes as JSON, and far more as a struct or in a map.

const (
	// ValueOverhead is that of one part, or of one element of a map or a list.
	ValueOverhead = 128
	mapOverhead   = 2 * ValueOverhead
	// usualOverhead is too little to be worth storing.
	usualOverhead = 8 << 10
)

// Overhead returns that of a message.
func Overhead(message *a2a.Message) int {
	lists := len(message.Extensions) + len(message.ReferenceTasks)
	return lists*ValueOverhead + overheadOfMap(message.Metadata) + overheadOfParts(message.Parts)
}

func overheadOfParts(parts a2a.ContentParts) (overhead int) {
	for _, part := range parts {
		overhead += ValueOverhead + overheadOfMap(part.Metadata)
	}
	return overhead
}

func overheadOfMap(metadata map[string]any) int {
	if len(metadata) == 0 {
		return 0
	}
	return mapOverhead + len(metadata)*ValueOverhead
}

// unusualOverhead returns the task's overhead, or zero if that is small.
func (t *Task) unusualOverhead() (overhead int) {
	for _, message := range t.Public.History {
		overhead += Overhead(message)
	}
	for _, artifact := range t.Public.Artifacts {
		overhead += overheadOfParts(artifact.Parts)
	}
	if overhead <= usualOverhead {
		return 0
	}
	return overhead
}

// StoredOverhead returns an encoded task's overhead without decoding it, so that it can be paid for first.
func StoredOverhead(body []byte) int {
	rest, ok := bytes.CutPrefix(body, []byte(`{"overhead":`))
	if !ok {
		return 0
	}
	digits, _, _ := bytes.Cut(rest, []byte(","))
	overhead, _ := strconv.Atoi(string(digits))
	return overhead
}
