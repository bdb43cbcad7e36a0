package inject

import (
	"maps"
	"slices"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// OwnAnnotations lists the annotations that are not settings.
func OwnAnnotations() []string {
	readers := new(choices).readers()
	for _, s := range config.Settings() {
		delete(readers, s.Flag)
	}
	return slices.Collect(maps.Keys(readers))
}
