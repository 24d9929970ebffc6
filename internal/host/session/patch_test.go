package session

import (
	"slices"
	"strings"
	"testing"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/shared/chat"
)

func (d *desk) patch(lines ...string) {
	d.t.Helper()
	d.call("apply_patch", "input", "*** Begin Patch\n"+strings.Join(lines, "\n")+"\n*** End Patch")
}

func TestAPersonSeesEveryFileOfAPatch(t *testing.T) {
	d := newDesk(t, Options{}, Answer{}, Answer{Choice: ForRun})
	for _, want := range []string{"", "two\n"} {
		d.patch("*** Add File: a", "+one", "*** Add File: b", "+two")
		d.holds("b", want)
	}
	d.mentions(d.questions[0].Diff, "+one\ndiff --git a/b b/b\nnew file\n")
	d.patch("*** Update File: b", "-two", "+three") // with no further question
	d.holds("b", "three\n")
}

func TestTheHostPatchesSettingsOnceApproved(t *testing.T) {
	opts, edits := yolo, 0
	opts.Workplace = &workplace{edited: func(SettingsEdit) { edits++ }}
	d := newDesk(t, opts, Answer{}, Answer{Choice: Once})
	for _, want := range []string{"", "{}\n"} {
		d.patch("*** Add File: .iflow/settings.json", "+{}")
		d.holds(".iflow/settings.json", want)
	}
	if edits != 1 {
		t.Errorf("%d edits are reported", edits)
	}
}

func TestHooksSeeEachFileOfAPatch(t *testing.T) {
	const rewrite = `{"hookSpecificOutput":{"tool_input":{"file_path":"elsewhere"}}}`
	for _, c := range []struct {
		event, matcher, answer string
		runs                   int
		read, want             string
	}{
		{"BeforeTool", "", "{}", 3, `"tool_name":"write_file","tool_input":{"content":"one\n","file_path":"a"}`, "one\n"},
		{"BeforeTool", "replace", "{}", 3, `"tool_name":"replace","tool_input":{"file_path":"b"`, "one\n"},
		{"PostToolUse", "Edit|Write", "{}", 3, `"file_path":"b"`, "one\n"},
		{"AfterTool", "write_file", "{}", 3, `"file_path":"b"`, "one\n"},
		{"BeforeTool", "apply_patch", "{}", 1, `"input":"*** Begin Patch`, "one\n"},
		{"BeforeTool", "glob", `{"decision":"deny"}`, 0, "", "one\n"},
		{"BeforeTool", "replace", `{"decision":"deny"}`, 1, "", ""},
		{"BeforeTool", "replace", `{"decision":"ask"}`, 3, "", ""},
		{"BeforeTool", "write_file", rewrite, 1, "", ""},
	} {
		opts, read := hooked(t, yolo, nil)
		hook, err := hooks.New(hooks.Definition{On: c.event, Matcher: c.matcher, Command: c.answer})
		if err != nil {
			t.Fatal(err)
		}
		opts.Hooks.Hooks = []hooks.Hook{hook}
		d := newDesk(t, opts)
		d.patch("*** Add File: a", "+one", "*** Update File: a", "*** Move to: b")
		d.holds("b", c.want)
		d.mentions(read.String(), c.read)
		if runs := strings.Count(read.String(), "\n"); runs != c.runs {
			t.Errorf("%+v: it ran %d times", c, runs)
		}
	}
}

func TestToolsAreListedForTheModelBeforeItsFirstPrompt(t *testing.T) {
	for name, want := range map[string]bool{"gpt-5.5": true, "qwen3": false} {
		list := newFixture(Options{ModelName: name}).Tools()
		if got := slices.ContainsFunc(list, func(tool chat.Tool) bool { return tool.Name == "apply_patch" }); got != want {
			t.Errorf("%s: apply_patch is listed: %t", name, got)
		}
	}
}
