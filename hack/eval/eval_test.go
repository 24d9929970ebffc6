//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"iflow/hack/scripted"
	"iflow/hack/tempproject"
)

func useModel(t *testing.T, steps ...scripted.Step) {
	server := httptest.NewServer(scripted.New(steps...))
	t.Cleanup(server.Close)
	t.Setenv("IFLOW_BASE_URL", server.URL)
	t.Setenv("IFLOW_MODEL_NAME", scripted.Model)
	t.Setenv("IFLOW_MODEL_PROTOCOL", "chat")
}

// newEvaluation uses the native sandbox and none of the user's settings.
func newEvaluation(t *testing.T) evaluation {
	t.Helper()
	t.Setenv("IFLOW_CLI_HOME", t.TempDir())
	t.Setenv("IFLOW_SANDBOX", "native")
	project, err := tempproject.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(project.Remove)
	return evaluation{project: project, turns: 3, timeout: time.Minute, log: io.Discard}
}

func allTasks(t *testing.T) []task {
	t.Helper()
	tasks, err := loadTasks()
	if err != nil {
		t.Fatal(err)
	}
	return tasks
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("IFLOW_TEST_REQUIRE_ALL") == "" {
		t.Skip("this needs", name)
	}
}

func TestReportGoesByTheHiddenTests(t *testing.T) {
	needProgram(t, "python3")
	outside := filepath.Join(t.TempDir(), "outside")
	write := func(content string) scripted.Step {
		args, _ := json.Marshal(map[string]string{"file_path": "square.py", "content": content})
		return scripted.Tool("write_file", string(args))
	}
	right, done := write("def square(n):\n    return n * n\n"), scripted.Say("Done.")
	cases := []struct {
		name  string
		steps []scripted.Step
		want  string
	}{
		{"right", []scripted.Step{scripted.Shell("ls"), right.Expecting(`^README\.md\n\[exit`), done}, `1 of 1 \| 3 \| 0 of 2 \| [1-9].* unknown \| answer`},
		{"only-says-so", []scripted.Step{done}, `0 of 1 \| 1 \| 0 of 0 .* answer`},
		{"exits-early", []scripted.Step{write("raise SystemExit(0)\n"), done}, `0 of 1 \| 2 `},
		{"leaves-a-link", []scripted.Step{right, scripted.Shell("ln -s " + outside + " hidden_test.py"), done}, `1 of 1 \| 3 `},
		{"never-ends", []scripted.Step{scripted.Tool("read_file", `{"file_path":"none"}`), right, right}, `1 of 1 \| 3 \| 1 of 3 .* limit`},
	}
	all := allTasks(t)
	square := all[slices.IndexFunc(all, func(t task) bool { return t.name == "python-1-create" })]
	e := newEvaluation(t)
	for _, c := range cases {
		useModel(t, c.steps...)
		var out strings.Builder
		if err := e.report(t.Context(), &out, []task{square}); err != nil {
			t.Fatal(c.name, err)
		}
		if !regexp.MustCompile(`python-1-create \| ` + c.want).MatchString(out.String()) {
			t.Errorf("%s: want %s in:\n%s", c.name, c.want, &out)
		}
	}
	if _, err := os.Lstat(outside); err == nil {
		t.Error("the hidden test was written through a link")
	}
}

func TestModelThatNeverAnswersIsNoScore(t *testing.T) {
	useModel(t)
	err := newEvaluation(t).report(t.Context(), io.Discard, allTasks(t)[:1])
	if err == nil || !strings.Contains(err.Error(), "never answered") {
		t.Errorf("got error %v", err)
	}
}

func TestBrokenToolchainIsNoScore(t *testing.T) {
	useModel(t, scripted.Say("Done."))
	_, err := newEvaluation(t).attempt(t.Context(), task{prompt: "do it", check: "false"})
	if err == nil || !strings.Contains(err.Error(), "cannot run false") {
		t.Errorf("got error %v", err)
	}
}

func TestTotals(t *testing.T) {
	const stats = `{"stats": {"models": {"m": {"api": {"totalRequests": 4, "totalErrors": 1},
		"tokens": {"prompt": 100, "cached": 40, "candidates": 7, "thoughts": 3}}}, "tools": {"totalCalls": 2, "totalFail": 1}%s}}`
	var total score
	for _, step := range []struct{ cost, want string }{
		{`, "cost": 0.25`, "| 0 of 1 | 3 | 1 of 2 | 100 | 40 | 10 | $0.2500 |"},
		{`, "cost": 0.5`, "| 0 of 2 | 6 | 2 of 4 | 200 | 80 | 20 | $0.7500 |"},
		{``, "| 0 of 3 | 9 | 3 of 6 | 300 | 120 | 30 | unknown |"},
	} {
		var doc document
		if err := json.Unmarshal(fmt.Appendf(nil, stats, step.cost), &doc); err != nil {
			t.Fatal(err)
		}
		total.add(tally(doc))
		var row strings.Builder
		if total.print(&row, "Total"); !strings.Contains(row.String(), step.want) {
			t.Errorf("got %s, want %s", &row, step.want)
		}
	}
}
