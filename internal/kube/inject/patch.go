package inject

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Operation is one step of a JSON patch. It sets the value at a path, or with no value
// removes what is there. A last step of "-" is the end of a list.
type Operation struct {
	Path  []string
	Value any
}

// MarshalJSON writes the operation as RFC 6902 has it.
func (o Operation) MarshalJSON() ([]byte, error) {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var pointer strings.Builder
	for _, step := range o.Path {
		pointer.WriteString("/" + escape.Replace(step))
	}
	if o.Value == nil {
		return json.Marshal(map[string]string{"op": "remove", "path": pointer.String()})
	}
	return json.Marshal(map[string]any{"op": "add", "path": pointer.String(), "value": o.Value})
}

// at returns the path of a field of the Pod.
func (w *Workload) at(steps ...any) []string {
	path := slices.Clone(w.podPath)
	for _, step := range steps {
		path = append(path, fmt.Sprint(step))
	}
	return path
}

// appendItems makes the list if need be, which a JSON patch does not do by itself.
func appendItems[T any](path []string, existing []T, items ...T) (patch []Operation) {
	if len(existing) == 0 && len(items) > 0 {
		return []Operation{{path, items}}
	}
	for _, item := range items {
		patch = append(patch, Operation{append(slices.Clone(path), "-"), item})
	}
	return patch
}

// removeItems takes the list away with its last item.
func removeItems[T any](path []string, existing []T, unwanted func(T) bool) (patch []Operation) {
	for i, item := range slices.Backward(existing) {
		if unwanted(item) {
			patch = append(patch, Operation{Path: append(slices.Clone(path), fmt.Sprint(i))})
		}
	}
	if len(patch) > 0 && len(patch) == len(existing) {
		return []Operation{{Path: path}}
	}
	return patch
}

// setKey makes the map if it is absent.
func setKey[T any](path []string, absent bool, key string, value T) Operation {
	if absent {
		return Operation{path, map[string]T{key: value}}
	}
	return Operation{append(path, key), value}
}

// removeKey takes the map away with its last key.
func removeKey(path []string, last bool, key string) Operation {
	if last {
		return Operation{Path: path}
	}
	return Operation{Path: append(path, key)}
}
