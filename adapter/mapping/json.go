package mapping

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/itchyny/gojq"
)

func encode(value any) json.RawMessage {
	text, _ := gojq.Marshal(value) // It fails for none of gojq's values.
	return text
}

// decode reads JSON with its numbers exact. What is not JSON stays text, and nothing is null.
func decode(text string) (value any) {
	if text == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return text
	}
	if _, err := decoder.Token(); err != io.EOF {
		return text
	}
	return value
}

// roomAfter takes a value's rough size from room, and stops counting below zero. A value
// whose parts are shared may be far larger as JSON than it is in memory.
func roomAfter(value any, room int) int {
	if room -= 16; room < 0 {
		return room
	}
	switch value := value.(type) {
	case string:
		room -= len(value)
	case []any:
		for _, item := range value {
			room = roomAfter(item, room)
		}
	case map[string]any:
		for key, member := range value {
			room = roomAfter(member, room-len(key))
		}
	}
	return room
}
