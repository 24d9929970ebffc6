package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference in docs and the JSON Schema")

// referenceTable lists the settings, as the end of docs/configuration.md.
func referenceTable() string {
	code := func(prefix string, items []string) (quoted []string) {
		for _, item := range items {
			name, _, _ := strings.Cut(item, "/")
			quoted = append(quoted, "`"+prefix+name+"`")
		}
		return quoted
	}
	table := "| Key | Default | Meaning | Also |\n|---|---|---|---|\n"
	for _, s := range declared().all {
		meaning := s.tag("doc") + map[string]string{"union": " Layers add up.", "lock": " A lock."}[s.tag("merge")]
		also := append(append(code("", s.keys[1:]), code("$", s.list("env"))...), code("--", s.list("flag"))...)
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", s.key(), s.tag("default"), meaning, strings.Join(also, ", "))
	}
	return table
}

func TestDocsFollowTheDeclaration(t *testing.T) {
	const page, heading = "../../../docs/configuration.md", "\n## Settings\n\n"
	text, _ := os.ReadFile(page)
	prose, _, _ := strings.Cut(string(text), heading)
	for path, want := range map[string]string{page: prose + heading + referenceTable(), "../../../docs/settings.schema.json": string(Schema())} {
		if *update {
			newMachine(t).must(os.WriteFile(path, []byte(want), 0o644))
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date; run go test ./internal/host/config -update", path)
		}
	}
}

func TestNoTwoSettingsShareAVariable(t *testing.T) {
	c := declared()
	for _, s := range c.all {
		for _, key := range s.keys {
			if other := c.byKey[c.folded[fold(key)]]; other != s {
				t.Errorf("the variable for %s belongs to %s", key, c.folded[fold(key)])
			}
		}
	}
}
