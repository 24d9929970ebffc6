//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

func readManual(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", name))
	must(t, err)
	return string(text)
}

var codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

// The walk is typed as it is printed, from the making of the project on, and each
// line that it shows must come.
func TestTheFirstTaskOfTheManual(t *testing.T) {
	each(t, []target{local.asUser()}, func(t *testing.T, w *world) {
		var replies []scripted.Step
		must(t, json.Unmarshal([]byte(readManual(t, "first-task.json")), &replies))
		w.model(replies...)
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))

		_, walk, _ := strings.Cut(readManual(t, "first-task.md"), "## 3. ")
		walk, _, _ = strings.Cut(walk, "## Where to go next")
		for _, block := range codeBlock.FindAllStringSubmatch(walk, -1) {
			if block[1] == "sh" {
				w.host(block[2])
				w.project = filepath.Join(w.home, "practice")
				continue
			}
			var last result
			for line := range strings.Lines(block[2]) {
				if command, typed := strings.CutPrefix(line, "$ "); typed {
					last = w.launch(w.command("sh", "-c", "exec 2>&1; "+command)).wait()
					last.stdout = progress.ReplaceAllString(last.stdout, "")
				} else {
					last.prints("^" + regexp.QuoteMeta(line))
				}
			}
		}
		if got := w.read("greet.sh") + w.read("notes.txt"); !matches(`Helo.*\nMy only copy`, got) {
			t.Errorf("the walk has left %q", got)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	var (
		link     = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
		heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
		unspoken = regexp.MustCompile(`[^\w -]`)
	)
	anchors := func(page string) (all []string) {
		for _, h := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(readManual(t, page), ""), -1) {
			all = append(all, strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
		}
		return all
	}
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	index := readManual(t, "../README.md")
	for _, page := range append(pages, "../../README.md") {
		page, _ = filepath.Rel("../../docs", page)
		if page != "../README.md" && !strings.Contains(index, "(docs/"+page+")") {
			t.Errorf("the README does not lead to %s", page)
		}
		for _, l := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(readManual(t, page), ""), -1) {
			target := page
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(page), l[1])
			}
			if _, err := os.Stat(filepath.Join("../../docs", target)); err != nil || l[2] != "" && !slices.Contains(anchors(target), l[2]) {
				t.Errorf("%s: %s leads nowhere", page, l[0][1:])
			}
		}
	}
}
