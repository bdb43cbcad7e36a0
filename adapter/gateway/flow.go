package gateway

import (
	"bytes"
	"encoding/json"

	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// flow picks one turn's events out of its conversation's stream. Earlier turns are replayed
// on that stream or still run, and most events carry no message id.
type flow struct {
	messageID []byte
	started   bool
	ended     bool
}

// owns reports whether the stream's next event belongs to the turn.
func (f *flow) owns(event native.Event) bool {
	if event.Type == "flow.start" {
		return f.start(event.Data)
	}
	if !f.started || event.Type == "" || f.namesAnother(event.Data) {
		return false
	}
	f.ended = event.Type == "flow.end"
	return true
}

// start accepts only the first start of the turn: a busy agent may see it start several times.
func (f *flow) start(data []byte) bool {
	if !bytes.Contains(data, f.messageID) {
		f.ended = f.started // Events with no id could now be either turn's.
		return false
	}
	first := !f.started
	f.started = true
	return first
}

// namesAnother reports whether data has another message id, at the top or in its metadata.
func (f *flow) namesAnother(data []byte) bool {
	// No other turn knows this one's id, so most events need no decoding.
	if bytes.Contains(data, f.messageID) || !bytes.Contains(data, []byte(`"message_id"`)) {
		return false
	}
	var event, metadata struct {
		MessageID looseText       `json:"message_id"`
		Metadata  json.RawMessage `json:"metadata"`
	}
	if wire.Unmarshal(data, &event) != nil {
		return true // The id in it may be anywhere, and is not ours.
	}
	_ = wire.Unmarshal(event.Metadata, &metadata) // Only an object has an id.
	return event.MessageID.value != "" || metadata.MessageID.value != ""
}
