package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

func TestTheManualListsEverySetting(t *testing.T) {
	const path, marker = "../../docs/configuration.md", "<!-- The rest is written by: go test ./internal/config -update -->\n"
	var tables strings.Builder
	group := ""
	for _, s := range Settings() {
		if s.Group != group {
			group = s.Group
			fmt.Fprintf(&tables, "\n## %s\n\n| Variable | Default | Meaning |\n|---|---|---|\n", group)
		}
		if s.Default != "" {
			s.Default = "`" + s.Default + "`"
		}
		if s.Secret {
			s.Help += " Secret."
		}
		fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", s.Variable, s.Default, strings.ReplaceAll(s.Help, "*", `\*`))
	}

	page, err := ReadText(path)
	introduction, written, _ := strings.Cut(strings.ReplaceAll(page, "\r\n", "\n"), marker)
	if *update && err == nil {
		written, err = tables.String(), os.WriteFile(path, []byte(introduction+marker+tables.String()), 0o644)
	}
	if diff := cmp.Diff(tables.String(), written); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}
