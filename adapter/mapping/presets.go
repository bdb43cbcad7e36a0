package mapping

import (
	"embed"
	"strings"
)

//go:embed presets/*.yaml
var presets embed.FS

// Schema is the JSON Schema of mapping files, for editors.
//
//go:embed schema.json
var Schema string

// Presets lists the names of the built-in mappings.
func Presets() (names []string) {
	entries, _ := presets.ReadDir("presets")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Preset returns the YAML of a built-in mapping.
func Preset(name string) (source string, ok bool) {
	content, err := presets.ReadFile("presets/" + strings.ToLower(name) + ".yaml")
	return string(content), err == nil
}
