package mapping

import (
	"maps"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

// change updates a copy of $run or $memory, since an earlier value may hold the original.
func (r *run) change(variable string, update func(map[string]any)) {
	before, _ := r.variables[variable].(map[string]any)
	after := maps.Clone(before)
	update(after)
	r.variables[variable] = after
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *run) set(value any) error {
	values, _ := value.(map[string]any)
	r.change("$run", func(scratch map[string]any) { maps.Copy(scratch, values) })
	return nil
}

func (r *run) remember(value any) error {
	values, _ := value.(map[string]any)
	r.change("$memory", func(memory map[string]any) {
		for key, value := range values {
			if text := encode(value); string(text) != string(encode(memory[key])) {
				memory[key] = value
				r.remembered = append(r.remembered, adapter.Remember{Key: key, Value: text})
			}
		}
	})
	return nil
}

func (r *run) forget(value any) error {
	keys, _ := value.([]any)
	r.change("$memory", func(memory map[string]any) {
		for _, key := range keys {
			if key, _ := key.(string); memory[key] != nil {
				delete(memory, key)
				r.remembered = append(r.remembered, adapter.Remember{Key: key})
			}
		}
	})
	return nil
}

// recalls reports whether the conversation's memory has all of the keys.
func (r *run) recalls(keys []string) bool {
	memory, _ := r.variables["$memory"].(map[string]any)
	for _, key := range keys {
		if memory[key] == nil {
			return false
		}
	}
	return true
}
