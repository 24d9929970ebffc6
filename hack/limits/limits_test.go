// Package limits generates docs/limits.md from limits.md.tmpl and the code, and
// holds the test that the page is up to date.
//
// The template names each figure by where it is declared, and [source.figures]
// says how it is written:
//
//	{{size "internal/shared/link.maxMessage"}}    a constant
//	{{count "agent/tools.grepSearch.Total:max"}}  a tag of a struct's field
package limits

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"
)

var update = flag.Bool("update", false, "rewrite docs/limits.md")

func TestPageFollowsTheCode(t *testing.T) {
	const page, layout = "../../docs/limits.md", "limits.md.tmpl"
	parsed, err := template.New(layout).Funcs(newSource("../..").figures()).ParseFiles(layout)
	if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	if err := parsed.Execute(&want, nil); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(page); string(got) != want.String() {
		t.Error("docs/limits.md is out of date; run go test ./hack/limits -update")
	}
}
