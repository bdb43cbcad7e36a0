package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzCheckJSON(f *testing.F) {
	f.Add(`{"a\"[[[":["\\",{}]}`, uint8(61))
	f.Add(`[[],["]]]"]]`, uint8(63))
	f.Add(`[true,1e-999,"1e999",-1.5E+999]`, uint8(0))
	f.Fuzz(func(t *testing.T, value string, wrappings uint8) {
		text := strings.Repeat("[", int(wrappings)) + value + strings.Repeat("]", int(wrappings))
		if !json.Valid([]byte(text)) {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		depth, deepest := 0, 0
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if delimiter, ok := token.(json.Delim); ok {
				depth += map[json.Delim]int{'[': 1, '{': 1, ']': -1, '}': -1}[delimiter]
				deepest = max(deepest, depth)
			}
		}
		if _, err := CheckJSON([]byte(text)); (err != nil) != (deepest > MaxDepth || json.Unmarshal([]byte(text), new(any)) != nil) {
			t.Errorf("%s is %d deep, and gives %v", text, deepest, err)
		}
	})
}
