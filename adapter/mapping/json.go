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
