package mapping

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v3"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

const (
	// reservedPrefix marks the keys of a conversation's memory that are not a mapping's.
	reservedPrefix = "a2a-sidecar/"
	historyKey     = reservedPrefix + "history"
	// maxHistoryBytes leaves half of a conversation's memory for other values.
	maxHistoryBytes = 2 << 20
)

// historyLimit bounds the transcript that is kept for agents that keep none.
type historyLimit struct{ messages, bytes int }

var defaultHistory = historyLimit{messages: 100, bytes: 256 << 10}

func (l *loader) readHistory(node *yaml.Node) {
	l.object(node, fields{
		"max_messages": func(node *yaml.Node) { l.history.messages = l.number(node, 0, 10_000) },
		"max_bytes":    func(node *yaml.Node) { l.history.bytes = l.number(node, 0, maxHistoryBytes) },
	})
}

// recordHistory adds a turn that succeeded, unless a rule gave the whole transcript.
func (r *run) recordHistory() {
	if r.uses["$history"] == nil {
		return
	}
	messages := r.transcript
	if messages == nil {
		said := slices.DeleteFunc(slices.Compact(append([]string{r.text.String()}, r.questions...)), func(text string) bool { return text == "" })
		earlier, _ := r.variables["$history"].([]any)
		messages = slices.Concat(earlier, []any{
			map[string]any{"id": r.turn.ID, "role": "user", "content": r.variables["$content"]},
			map[string]any{"id": uuid.NewString(), "role": "assistant", "content": strings.Join(said, "\n\n")},
		})
	}
	r.emit(adapter.Remember{Key: historyKey, Value: encode(r.history.newest(messages))})
}

// newest keeps whole exchanges: many agents refuse a transcript that opens with an answer.
func (limit historyLimit) newest(messages []any) []any {
	first, size := len(messages), 0
	for i, message := range slices.Backward(messages) {
		if size += len(encode(message)) + 1; size > limit.bytes || len(messages)-i > limit.messages {
			return messages[first:]
		}
		if fields, _ := message.(map[string]any); fields["role"] == "user" {
			first = i
		}
	}
	return messages
}
