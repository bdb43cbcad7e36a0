package inject

import (
	"maps"
	"slices"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// advise says what to write in place of an annotation that does not exist.
func advise(key string, known map[string]func(string) error) string {
	key = strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(key, "_", "-")), "a2a-")
	if instead := managed[key]; instead != "" {
		return instead
	}
	variable := "A2A_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
	if known[key] == nil && slices.ContainsFunc(config.Settings(), func(s config.Setting) bool { return s.Variable == variable }) {
		return "put " + variable + " in a Secret, and name that in " + prefix + "settings-secret"
	}
	nearest := slices.MinFunc(slices.Sorted(maps.Keys(known)), func(a, b string) int { return distance(key, a) - distance(key, b) })
	if distance(key, nearest) > len(nearest)/2 {
		return "docs/kubernetes.md lists them all"
	}
	return "did you mean " + prefix + nearest + "?"
}

// misspeltPrefix catches keys such as a2a-sidecar.io/adapter, which would be ignored.
func misspeltPrefix(key string) (name string, near bool) {
	domain, name, _ := strings.Cut(strings.ToLower(key), "/")
	return name, distance(domain+"/", prefix) <= 3 && new(choices).readers()[name] != nil
}

// distance counts the edits that turn one word into another.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
