package tools_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"iflow/agent/tools"
	"iflow/internal/shared/chat"
)

// files maps names to contents.
type files map[string]string

// args is a call's arguments, as loosely typed as a model's.
type args map[string]any

// project is a workspace and the tools that work in it.
type project struct {
	testing.TB
	*tools.Set
	dir string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range contents {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, []byte(content), 0o666))
	}
	return dir
}

func newProject(t testing.TB, contents files) project {
	return openProject(t, chat.Setting{Dir: plant(t, contents)})
}

func openProject(t testing.TB, setting chat.Setting) project {
	set := tools.New(setting, []string{"PATH=" + os.Getenv("PATH"), "GIVEN=yes"})
	t.Cleanup(set.Close)
	return project{t, set, setting.Dir}
}

func (p project) callWith(ctx context.Context, tool string, a args) chat.Result {
	data, _ := json.Marshal(a)
	job, refusal := p.Prepare(chat.Call{ID: "id", Name: tool, Args: string(data)})
	if job == nil {
		return refusal
	}
	return job.Run(ctx)
}

// ok returns the result of a call that must succeed.
func (p project) ok(tool string, a args) chat.Result {
	p.Helper()
	result := p.callWith(p.Context(), tool, a)
	if result.Failure != "" || result.CallID != "id" {
		p.Fatalf("%s %.200v: %+v", tool, a, result)
	}
	return result
}

func (p project) gives(tool string, a args, want string) {
	p.Helper()
	if got := p.ok(tool, a).Text; got != want {
		p.Errorf("%s %v:\n got %q\nwant %q", tool, a, got, want)
	}
}

func (p project) fails(tool string, a args, why ...string) chat.Result {
	p.Helper()
	result := p.callWith(p.Context(), tool, a)
	if result.Failure == "" {
		p.Errorf("%s %.200v succeeded: %q", tool, a, result.Text)
	}
	p.mentions(result.Text, why...)
	return result
}

func (p project) mentions(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%q is not in %.500q", part, text)
		}
	}
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

// holds also checks that no temporary file lies beside the named one.
func (p project) holds(name, want string) {
	p.Helper()
	got, err := os.ReadFile(p.path(name))
	if err != nil || string(got) != want {
		p.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
	if litter, _ := filepath.Glob(filepath.Join(filepath.Dir(p.path(name)), ".iflow-*")); litter != nil {
		p.Errorf("left behind: %v", litter)
	}
}

func TestDeclarations(t *testing.T) {
	var names []string
	for _, d := range newProject(t, nil).Declarations() {
		names = append(names, d.Name)
		var schema struct {
			Type       string
			Properties map[string]struct{ Type, Description string }
		}
		must(t, json.Unmarshal(d.Parameters, &schema))
		if d.Description == "" || schema.Type != "object" || schema.Properties == nil {
			t.Errorf("%s is incomplete: %s", d.Name, d.Parameters)
		}
		for name, property := range schema.Properties {
			if property.Type == "" || property.Description == "" {
				t.Errorf("%s: %s is incomplete", d.Name, name)
			}
		}
	}
	const want = "read_file write_file replace list_directory glob grep_search read_many_files " +
		"run_shell_command list_background_processes read_background_output web_fetch write_todos save_memory enter_plan_mode exit_plan_mode ask_user"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("declared: %s", got)
	}
}

func TestPrepareUnderstandsWithoutActing(t *testing.T) {
	p := newProject(t, files{"a": "old"})
	for _, c := range []struct {
		name, args string
		want       chat.Action
	}{
		{"ReadFileTool", `{"absolute_path":"a","offset":"1"}`, chat.Action{Tool: "read_file", Effect: chat.Reads, Subject: "a"}},
		{"search_file_content", `{"pattern":"x","path":"d"}`, chat.Action{Tool: "grep_search", Effect: chat.Reads, Subject: "x in d"}},
		{"read_many_files", `{"paths":"[\"a\"]","include":"b"}`, chat.Action{Tool: "read_many_files", Effect: chat.Reads, Subject: "a, b"}},
		{"list_directory", ``, chat.Action{Tool: "list_directory", Effect: chat.Reads, Subject: "."}},
		{"write_file", `"{\"file_path\":\"a\",\"content\":1}"`, chat.Action{Tool: "write_file", Effect: chat.Edits, Subject: "a"}},
		{"Edit", `{"file_path":"a","old_string":"old","new_string":"","allow_multiple":"True"}`, chat.Action{Tool: "replace", Effect: chat.Edits, Subject: "a"}},
		{"Bash", `{"command":"rm a","directory":null,"timeout_ms":0,"delay_ms":"","additional_permissions":{}}`,
			chat.Action{Tool: "run_shell_command", Effect: chat.Executes, Subject: "rm a"}},
	} {
		if job, refusal := p.Prepare(chat.Call{Name: c.name, Args: c.args}); job == nil || job.Action != c.want {
			t.Errorf("%s %s: %+v, %s", c.name, c.args, job, refusal.Text)
		}
	}
	p.holds("a", "old")
}

func TestBadCalls(t *testing.T) {
	p := newProject(t, nil)
	for _, c := range []struct{ name, args, why string }{
		{"write_file", `{"file_path":"a","content":"cut o`, "not valid JSON"},
		{"write_file", `{"file_path":"a"}`, "content: this parameter is required"},
		{"write_file", `{"file_path":{},"content":""}`, "expected a string"},
		{"read_file", `[1]`, "expected a JSON object"},
		{"read_file", `{"file_path":"a","start_line":1.5}`, "expected an integer"},
		{"read_file", `{"file_path":"a","start_line":-1}`, "at least 1"},
		{"read_file", `{"file_path":"a","start_line":3,"end_line":2}`, "before start_line"},
		{"replace", `{"file_path":"a","old_string":"x","new_string":"x"}`, "the same"},
		{"grep_search", `{"pattern":"f("}`, "fixed_strings"},
		{"grep_search", `{"pattern":"f","context":999}`, "at most 200"},
		{"glob", `{"pattern":"[a"}`, "not a valid glob"},
		{"run_shell_command", `{"command":" "}`, "empty"},
		{"write_todos", `{"todos":[{"description":"a","status":"soon"}]}`, "item 1: status: expected one of pending"},
	} {
		job, refusal := p.Prepare(chat.Call{ID: "id", Name: c.name, Args: c.args})
		if job != nil || refusal.Failure != chat.BadArgs || refusal.CallID != "id" {
			t.Errorf("%s %s: %+v", c.name, c.args, refusal)
		}
		p.mentions(refusal.Text, c.why)
	}
	if result := p.fails("nosuch", nil, `"nosuch"`, "read_file, write_file"); result.Failure != chat.UnknownTool {
		t.Errorf("failure is %s", result.Failure)
	}
}

func TestCancelledJobDoesNothing(t *testing.T) {
	p := newProject(t, files{"a": "old"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if result := p.callWith(ctx, "write_file", args{"file_path": "a", "content": "new"}); result.Failure != chat.Cancelled {
		t.Errorf("%+v", result)
	}
	p.holds("a", "old")
}

func TestWriteTodos(t *testing.T) {
	p := newProject(t, nil)
	p.gives("write_todos", args{"todos": []args{{"description": "a", "status": "completed"}, {"content": "b", "status": "pending"}}},
		"1. [completed] a\n2. [pending] b\n")
	p.gives("write_todos", args{"todos": []args{}}, "The list is now empty.")
}
