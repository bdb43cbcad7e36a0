package task

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	// MaxTextBytes bounds the text that one turn streams.
	MaxTextBytes = 16 << 20

	maxHistory      = 100
	maxHistoryBytes = 16 << 20

	maxMilestones    = 64
	maxMilestoneName = 256
)

// withMessage drops the oldest history to stay within the bounds. The two newest messages
// always stay, since withdrawing a follow-up needs its question.
func withMessage(history []*a2a.Message, message *a2a.Message) []*a2a.Message {
	history = append(slices.Clip(history), message)
	if len(history) <= 2 {
		return history
	}
	kept, size := 0, 0
	for _, older := range slices.Backward(history) {
		size += bytesOf(older)
		if kept == maxHistory || kept >= 2 && size > maxHistoryBytes {
			return slices.Clone(history[len(history)-kept:])
		}
		kept++
	}
	return history
}

// bytesOf is about the size of a message's JSON. It encodes nothing that is known to be large.
func bytesOf(message *a2a.Message) int {
	size := bytesOfValues(slices.Collect(maps.Values(message.Metadata))...)
	for _, part := range message.Parts {
		size += len(part.Text()) + len(part.Raw())*4/3 + len(part.URL()) + len(part.Filename) + len(part.MediaType)
		size += bytesOfValues(append(slices.Collect(maps.Values(part.Metadata)), part.Data())...)
	}
	return size
}

func bytesOfValues(values ...any) (size int) {
	for _, value := range values {
		raw, isRaw := value.(json.RawMessage)
		if !isRaw {
			raw, _ = wire.Marshal(value) // What cannot be encoded fails its commit anyway.
		}
		size += len(raw)
	}
	return size
}

// keep notes a milestone. Its name is cloned because it may be a slice of a large event.
func (t *Task) keep(milestone Milestone) {
	short := milestone.Name[:min(len(milestone.Name), maxMilestoneName)]
	t.step = strings.Clone(strings.ToValidUTF8(short, "")) // The cut may split a character.
	newest := t.Milestones[max(len(t.Milestones)-maxMilestones+1, 0):]
	t.Milestones = append(slices.Clip(newest), PastMilestone{Generation: t.Generation, At: milestone.At, Name: t.step})
}

// DraftBytes returns the length of the text that the running turn has streamed.
func (t *Task) DraftBytes() int { return t.draft.len() }
