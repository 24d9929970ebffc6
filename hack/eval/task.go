package main

import (
	"embed"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// Each task is an archive named LANGUAGE-LEVEL-TOPIC.txtar, where the level goes from
// 1, very easy, to 4, moderate. Its comment is the prompt, and its files are the
// project, but for those under hidden/ and solution/.
//
//go:embed tasks/*.txtar
var archives embed.FS

type task struct {
	name, prompt            string
	files, hidden, solution []txtar.File
	// check is a shell script that runs the hidden tests.
	check string
}

// passed is the last thing that a check prints. The exit status alone would not do,
// since the code under test could exit before the tests have run.
const passed = "hidden tests passed"

var checks = map[string]string{
	"go":         `go test -vet=off -count=1 -v -run '^TestHidden$' >/tmp/out; cat /tmp/out; grep -q '^--- PASS: TestHidden ' /tmp/out && echo ` + passed,
	"python":     `python3 hidden_test.py`,
	"javascript": `node hidden_test.js`,
	"rust":       `rustc --edition 2021 -A warnings -o /tmp/hidden hidden_test.rs && /tmp/hidden`,
	"java":       `javac -d /tmp/classes HiddenTest.java && java -ea -cp /tmp/classes HiddenTest`,
}

func loadTasks() ([]task, error) {
	entries, err := archives.ReadDir("tasks")
	if err != nil {
		return nil, err
	}
	var tasks []task
	for _, entry := range entries {
		data, err := archives.ReadFile("tasks/" + entry.Name())
		if err != nil {
			return nil, err
		}
		archive := txtar.Parse(data)
		language, _, _ := strings.Cut(entry.Name(), "-")
		t := task{name: strings.TrimSuffix(entry.Name(), ".txtar"), prompt: strings.TrimSpace(string(archive.Comment)), check: checks[language]}
		if t.check == "" {
			return nil, fmt.Errorf("task %s: there is no check for the language %q", t.name, language)
		}
		for _, f := range archive.Files {
			switch folder, name, _ := strings.Cut(f.Name, "/"); folder {
			case "hidden":
				t.hidden = append(t.hidden, txtar.File{Name: name, Data: f.Data})
			case "solution":
				t.solution = append(t.solution, txtar.File{Name: name, Data: f.Data})
			default:
				t.files = append(t.files, f)
			}
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// program is what the check needs first.
func (t task) program() string { return strings.Fields(t.check)[0] }

// trial is a command that shows that the program works. It may be there and not
// work, as a version manager's stand-in does when it has no toolchain.
func (t task) trial() string {
	if t.program() == "go" {
		return "go version"
	}
	return t.program() + " --version"
}
