//go:build unix

package hooks

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/shared/link"
)

var write = &policy.Call{Tool: "write_file", Args: map[string]any{"file_path": "a", "content": "KEY"}}

func mustNew(t *testing.T, def Definition) Hook {
	t.Helper()
	h, err := New(def)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// fire runs hooks in a real shell, in a folder with an awkward name.
func fire(t *testing.T, in Input, defs ...Definition) (out Outcome, told string, err error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's $(a) folder")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	set := &Set{Dir: dir, Session: func() string { return "id" }, Redact: strings.NewReplacer("KEY", "[redacted]").Replace,
		Tell: func(text string) { told += text + "\n" },
		Exec: func(ctx context.Context, c link.Command, stdio link.Stdio) (int, error) {
			cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
			cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), c.Env...), stdio.In, stdio.Out, stdio.Err
			_ = cmd.Run()
			return cmd.ProcessState.ExitCode(), ctx.Err()
		}}
	for _, def := range defs {
		set.Hooks = append(set.Hooks, mustNew(t, def))
	}
	in.Event = set.Hooks[0].Event
	out, err = set.Fire(t.Context(), in)
	return out, told, err
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct{ on, command, denial, told string }{
		{"BeforeTool", "true", "", ""},
		{"BeforeTool", "echo no >&2; exit 2", ": no", ""},
		{"BeforeTool", "echo oops >&2; exit 1", "", "exit status 1: oops"},
		{"PreToolUse", "exit 1", "exit status 1", ""},
		{"PreToolUse", "no-such-program", "hooks run in the sandbox", ""},
		{"PostToolUse", "exit 2", "", "exit status 2"},
		{"AfterTool", "exit 2", "exit status 2", ""},
		{"PreCompress", `echo '{"decision":"deny"}'; exit 2`, "", "exit status 2"},
		{"BeforeTool", `echo '{"decision":"block","reason":"why"}'`, ": why", ""},
		{"BeforeTool", `echo '{"decision":"deny","reason":"why","systemMessage":3}'`, ": why", "print one JSON object"},
		{"PreToolUse", `echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"why"}}'`, ": why", ""},
		{"BeforeTool", `echo '{"decision":'`, "", "print one JSON object"},
		{"BeforeTool", "echo $((6*7))", "", ": 42"},
		{"BeforeTool", `cat >&2; exit 2`, `"tool_name":"write_file","tool_input":{"content":"[redacted]","file_path":"a"}`, ""},
		{"PreToolUse", `echo $IFLOW_TOOL_ARGS >&2; exit 1`, `{"content":"[redacted]"`, ""},
		{"PreToolUse", `test -d ${workspacePath} && test -d "$GEMINI_PROJECT_DIR/." && test -d $IFLOW_PROJECT_DIR/`, "", ""},
	} {
		out, told, err := fire(t, Input{Tool: write}, Definition{On: c.on, Name: "h", Command: c.command})
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if err != nil || !has(out.Denial, c.denial) || !has(told, c.told) {
			t.Errorf("%s %s: denial %q, told %q, error %v", c.on, c.command, out.Denial, told, err)
		}
	}
}

func TestStopAndTimeOut(t *testing.T) {
	_, told, err := fire(t, Input{}, Definition{On: "BeforeAgent", Command: "exec sleep 60", Timeout: 20},
		Definition{On: "BeforeAgent", Command: `echo '{"continue":false,"stopReason":"enough"}'`})
	if !errors.Is(err, ErrStopped) || !strings.HasSuffix(err.Error(), ": enough") || !strings.Contains(told, "more than 20ms") {
		t.Errorf("told %q, error %v", told, err)
	}
}

func TestWaitingIsNoPartOfAHooksTime(t *testing.T) {
	var ready time.Time
	hook := mustNew(t, Definition{On: "BeforeAgent", Command: "true"})
	set := &Set{Hooks: []Hook{hook}, Session: func() string { return "id" }, Redact: strings.Clone,
		Ready: func() error { ready = time.Now(); return nil },
		Exec: func(ctx context.Context, _ link.Command, _ link.Stdio) (int, error) {
			if deadline, _ := ctx.Deadline(); ready.IsZero() || deadline.Before(ready.Add(hook.Limit)) {
				t.Errorf("it was ready at %v, and has until %v", ready, deadline)
			}
			return 2, nil
		}}
	if out, err := set.Fire(t.Context(), Input{Event: BeforeAgent}); err != nil || out.Denial == "" {
		t.Errorf("outcome %+v, error %v", out, err)
	}
}

func TestUnits(t *testing.T) {
	for def, want := range map[Definition]time.Duration{
		{On: "BeforeTool", Timeout: 5}:                  5 * time.Millisecond,
		{On: "PreToolUse", Timeout: 5, Dialect: Gemini}: 5 * time.Second,
		{On: "SessionEnd", Timeout: 5, Dialect: Gemini}: 5 * time.Millisecond,
		{On: "SessionEnd", Timeout: 5, Dialect: IFlow}:  5 * time.Second,
		{On: "AfterTool"}:                               time.Minute,
	} {
		def.Command = "true"
		if got := mustNew(t, def).Limit; got != want {
			t.Errorf("%+v: %v, want %v", def, got, want)
		}
	}
}

func TestMatchers(t *testing.T) {
	issue := &policy.Call{Server: "github", Tool: "add_issue"}
	for _, c := range []struct {
		on, matcher string
		in          Input
		want        bool
	}{
		{"BeforeTool", "write", Input{Tool: &policy.Call{Tool: "write_todos"}}, true},
		{"PreToolUse", "write", Input{Tool: &policy.Call{Tool: "write_todos"}}, false},
		{"PreToolUse", "Edit|MultiEdit", Input{Tool: &policy.Call{Tool: "replace"}}, true},
		{"PreToolUse", "Edit|MultiEdit", Input{Tool: write}, false},
		{"PreToolUse", "Bash", Input{Tool: &policy.Call{Tool: policy.ShellTool}}, true},
		{"PreToolUse", "mcp__github__.*", Input{Tool: issue}, true},
		{"BeforeTool", "^mcp_github_add", Input{Tool: issue}, true},
		{"BeforeTool", "mcp_gitlab", Input{Tool: issue}, false},
		{"SessionStart", "startup|resume", Input{Source: "clear"}, false},
		{"Notification", ".*permission.*", Input{Message: "needs your permission"}, true},
		{"Stop", "anything", Input{}, true},
	} {
		h := mustNew(t, Definition{On: c.on, Matcher: c.matcher, Command: "true"})
		c.in.Event = h.Event
		if got := h.matches(c.in); got != c.want {
			t.Errorf("%s %q on %+v: %t", c.on, c.matcher, c.in, got)
		}
	}
	if _, err := New(Definition{On: "BeforeTool", Matcher: "(?!read)", Command: "true"}); err == nil {
		t.Error("a matcher with look-around is accepted")
	}
}
